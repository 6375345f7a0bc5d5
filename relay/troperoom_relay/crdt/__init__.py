"""The relay's replica of the shared text. Nothing here has a socket, a clock or storage."""
