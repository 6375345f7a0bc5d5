"""The relay: rooms, access, file stores and the HTTP API."""
