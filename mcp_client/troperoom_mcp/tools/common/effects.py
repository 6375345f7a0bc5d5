"""What a tool changes, and the MCP annotations that follow from it."""

from enum import Enum
from typing import NamedTuple


class Hints(NamedTuple):
    read_only: bool
    destructive: bool
    idempotent: bool


class Effect(Enum):
    """Clients run read-only tools in parallel and without approval. Any state counts, not only the story's
    text: the current story, a playthrough, or a request's status."""

    READS = Hints(read_only=True, destructive=False, idempotent=True)
    SETS = Hints(read_only=False, destructive=False, idempotent=True)
    """Changes state and loses nothing. Repeating the call changes nothing more."""
    ADDS = Hints(read_only=False, destructive=False, idempotent=False)
    """Changes state and loses nothing. Repeating the call changes it again."""
    REMOVES = Hints(read_only=False, destructive=True, idempotent=True)
    REWRITES = Hints(read_only=False, destructive=True, idempotent=False)
