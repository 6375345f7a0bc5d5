"""One story's text: its update log, its records, and synchronisation with its file."""
