"""Joins a story in Google Drive, as the account that is signed in on this computer."""
