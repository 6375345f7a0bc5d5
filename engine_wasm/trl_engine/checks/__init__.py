"""Semantic checks, which produce all diagnostics other than syntax errors."""
