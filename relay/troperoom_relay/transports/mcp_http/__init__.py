"""MCP over Streamable HTTP, for web agents."""
