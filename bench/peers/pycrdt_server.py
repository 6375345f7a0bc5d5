"""pycrdt-websocket as its own documentation runs it, under the same uvicorn as our relay."""

import os

import uvicorn
import uvloop
from pycrdt.websocket import ASGIServer, WebsocketServer


async def main() -> None:
    rooms = WebsocketServer()
    config = uvicorn.Config(
        ASGIServer(rooms), port=int(os.environ["PORT"]), log_level="critical", ws_per_message_deflate=False
    )
    async with rooms:
        await uvicorn.Server(config).serve()


uvloop.run(main())
