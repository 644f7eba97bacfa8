"""Judging a row by the rows before it.

Windows turn rows into measures, in order, with a state that is kept outside the model. Habits, which are fitted,
turn measures into signals: how unusual each is for that entity, and among its peers.
"""
