"""An assistant's edits: text to match, and text to replace it with or to insert."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from troperoom_protocol.requests import Request

MAX_CHANGES = 200

ProposalStatus = Literal["open", "stale", "accepted", "reverted", "rejected", "withdrawn"]


def _normalize_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("a story cannot hold a NUL character")
    return re.sub(r"\r\n?", "\n", text)


StoryText = Annotated[str, AfterValidator(_normalize_text)]
SearchText = Annotated[str, Field(min_length=1), AfterValidator(_normalize_text)]


class Change(BaseModel):
    """Either a replacement (old, new, all) or an insertion (text, and after or before)."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    old: SearchText | None = Field(default=None, description="The exact text to replace.")
    new: StoryText | None = Field(default=None, description="What takes its place. Empty deletes it.")
    all: bool = Field(default=False, description="Replace every match, where otherwise one is required.")
    text: SearchText | None = Field(default=None, description="The text to insert, with its own line breaks.")
    after: SearchText | None = Field(default=None, description="Insert right after this exact text.")
    before: SearchText | None = Field(default=None, description="Insert right before this exact text.")

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        replaces = self.old is not None or self.new is not None or self.all
        if replaces == bool(self.text or self.after or self.before):
            raise ValueError("give old and new to replace, or text to insert")
        if replaces and (self.old is None or self.new is None):
            raise ValueError("a replacement needs both old and new")
        if not replaces and (not self.text or (self.after and self.before)):
            raise ValueError("an insertion needs text, and at most one of after and before")
        return self

    def as_replacement(self) -> Change:
        """Convert an insertion into a replacement of its `after` or `before` text. Others are unchanged."""
        if self.after:
            return Change(old=self.after, new=f"{self.after}{self.text}")
        return Change(old=self.before, new=f"{self.text}{self.before}") if self.before else self


class Proposed(BaseModel):
    """The result of Edit for a caller with "suggest" access."""

    name: str
    proposal: str
    status: ProposalStatus
    repeated: bool = False


class ChangedLines(BaseModel):
    line: int
    end_line: int
    text: str


class Edited(BaseModel):
    name: str = Field(description="The story's name.")
    position: int
    repeated: bool = Field(default=False, description="`key` was reused: this is the earlier result.")
    changed: list[ChangedLines] = Field(description="The changed lines, after the edit.")
    omitted: int = Field(default=0, description="The number of line ranges left out of `changed`.")


class Edit(Request[Edited | Proposed]):
    """Apply `changes` atomically and in order, each to the result of the previous ones."""

    method = "edit"
    changes: list[Change] = Field(min_length=1, max_length=MAX_CHANGES)
    key: str = Field(min_length=1, max_length=200, description="An edit that repeats a key is applied once.")
    reason: str | None = Field(default=None, max_length=2000)
    request: str | None = Field(
        default=None, max_length=64, description="The id of the agent task that the edit belongs to."
    )
