"""The methods that analyse a story or a corpus. Each takes a Story and returns JSON-compatible data."""
