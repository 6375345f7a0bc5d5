"""The MCP server: `core` builds it for every transport, and `stdio` and `local` run it as a process."""
