"""Storage for an assistant's playthroughs between its calls. Only a playthrough's owner can access it."""

from pydantic import BaseModel, Field

from troperoom_protocol.messages import Json
from troperoom_protocol.requests import Request


class Playthrough(BaseModel):
    """`seen` is the last question shown to the player, and `cursor` the read position in the trace."""

    id: str
    moves: list[Json] = []
    seen: str = ""
    cursor: str = ""


class SavePlaythrough(Request[Playthrough]):
    """Update a playthrough, or create one if `id` is None. Omitted fields are unchanged.

    `moves` is rejected unless the stored moves equal `previous`.
    """

    method = "keep_playthrough"
    id: str | None = None
    moves: list[Json] | None = None
    previous: list[Json] = Field(default=[])
    seen: str | None = None
    cursor: str | None = Field(default=None, max_length=64)


class GetPlaythrough(Request[Playthrough]):
    method = "recall_playthrough"
    id: str


class EndPlaythrough(Request[Playthrough]):
    """Delete a playthrough, and return its last state."""

    method = "end_playthrough"
    id: str
