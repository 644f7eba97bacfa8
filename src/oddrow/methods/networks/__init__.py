"""What the neural methods share. Only `loop` imports JAX, and only training imports `loop`."""
