"""Mixtures, priors and layers as pure functions of arrays."""
