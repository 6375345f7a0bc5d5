"""Connects to a room over a WebSocket, by invite link or with a socket factory from `drive`."""
