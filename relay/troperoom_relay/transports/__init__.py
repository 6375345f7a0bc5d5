"""The protocols by which clients reach rooms."""
