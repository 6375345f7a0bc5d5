"""Selects one of the stories that an assistant may access."""

from collections.abc import Sequence

from troperoom_mcp.connectors.base import RoomConnector
from troperoom_protocol.agents import ListStories, Story
from troperoom_protocol.errors import AppError, ErrorCode


async def list_stories(connector: RoomConnector) -> list[Story]:
    return (await connector.request(ListStories())).stories


def choose_story(stories: Sequence[Story], document: str | None) -> Story:
    """Return the one story with the id or name `document`, or the current story if None. Else raise."""
    if not stories:
        raise AppError(
            "not_connected",
            "You are not connected to any story, or your access was revoked. "
            "Ask the host to start the live session and press Connect beside your name in the Live panel.",
            403,
        )
    if document is None:
        matches = [story for story in stories if story.current]
        cause = "Your access to the current story was revoked."
    else:
        matches = [story for story in stories if story.document == document] or [
            story for story in stories if document in (story.name, story.name.removesuffix(".trl"))
        ]
        cause = f"{document[:200]!r} names {'several' if matches else 'none'} of your stories."
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(f"{story.name} (id {story.document})" for story in matches or stories)
    code: ErrorCode = "ambiguous_document" if matches else "revoked" if document is None else "not_connected"
    raise AppError(code, f"{cause} Choose from: {choices}.", 403)
