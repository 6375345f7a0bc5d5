"""Playtesting: one runner for both a player's moves and the automatic exploration of every branch."""
