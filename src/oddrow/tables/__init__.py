"""Files to chunks, and columns to numbers. Knows no model."""
