"""What people do with scored rows: measure them, group them, and report them."""
