"""A fitted model: its scores, p-values, explanations and file. Needs only NumPy."""
