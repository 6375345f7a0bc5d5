"""Encoding, diffs, matching and merging of text."""
