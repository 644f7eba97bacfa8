"""Files and frames to chunks whose rows keep an identity, and back. Knows no model."""
