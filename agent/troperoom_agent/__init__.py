"""The built-in agent: an OpenAI-compatible model as an ordinary MCP client."""
