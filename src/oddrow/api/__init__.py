"""The Python face: it turns arguments into requests to the engine, and results into the caller's kind of table."""
