"""Blocking access to files that other programs use too."""
