"""One open document: its rules, log, presence and file."""
