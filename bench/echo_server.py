"""The bare SDK server that ours is compared with. It serves stdio or, given a port, stateless HTTP."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="WARNING")


@server.tool(structured_output=False)
async def echo(text: str) -> str:
    return text


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]), stateless_http=True)
else:
    server.run()
