"""The public plots."""
