"""Everything that runs only at fit. JAX is imported when a network is trained, and not before."""
