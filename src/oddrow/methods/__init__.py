"""One file or folder for each method, with the two slots of `base`, and a line in `registry`."""
