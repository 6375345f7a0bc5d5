"""The declarations of parsed files, combined into a corpus and a story."""
