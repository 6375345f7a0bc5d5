"""Which document a file in a directory is, and which relay has it open."""
