"""The types and helpers that tool modules share."""
