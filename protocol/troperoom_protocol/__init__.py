"""Wire models, error codes, limits and RPC, shared by the relay, Studio and the MCP client."""
