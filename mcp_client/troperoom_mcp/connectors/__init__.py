"""Connections to rooms: the interface that tools use, and one implementation for each kind of connection."""
