"""Connects to the running apps on this computer, for `troperoom mcp` with no options."""
