"""Fetches the edits that the engine computes for a rename or a move."""

from troperoom_mcp.connectors.base import RoomClient
from troperoom_protocol.messages import Json


async def fetch_engine_edits(room: RoomClient, method: str, args: Json) -> Json:
    """Return the result of the engine's `method`, with the `edits` of all its pages."""
    result = await room.call_engine(method, args)
    for page in range(2, result.get("pages", 1) + 1):
        result["edits"] += (await room.call_engine(method, args, page))["edits"]
    return result
