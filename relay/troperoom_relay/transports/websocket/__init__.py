"""The WebSocket transport for browsers and other Yjs clients."""
