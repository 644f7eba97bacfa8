"""Logs: what each entity has done lately, against its own habit and its peers."""
