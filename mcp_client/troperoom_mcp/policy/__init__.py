"""Which tools an assistant sees, and which calls need approval."""
