"""A fitted model: scores, p-values and explanations of features, and its file. It knows no tables."""
