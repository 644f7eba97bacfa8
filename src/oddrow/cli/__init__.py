"""The `oddrow` command: it parses arguments and prints. Each command imports only what it needs."""
