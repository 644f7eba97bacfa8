"""The papers' data sets and experiments."""
