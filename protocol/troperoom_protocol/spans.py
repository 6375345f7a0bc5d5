"""Positions in a story, in the form in which they are sent and stored."""

from typing import Literal

from pydantic import BaseModel, Field


class ItemId(BaseModel):
    client: int = Field(ge=0, lt=2**53)
    clock: int = Field(ge=0, lt=2**31)


class Anchor(BaseModel):
    """A Y.RelativePosition as JSON.

    With `assoc` 0 it stays immediately before `item`; with -1, immediately after. Without `item` it is the
    end (0) or the start (-1) of the story.
    """

    type: None = None
    tname: Literal["text"] | None = "text"
    item: ItemId | None = None
    assoc: Literal[0, -1] = 0


class Span(BaseModel):
    start: Anchor
    end: Anchor
