"""Renders results for a terminal."""
