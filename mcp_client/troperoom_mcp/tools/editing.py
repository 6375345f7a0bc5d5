"""Tools that edit the story."""

import asyncio
from contextlib import suppress
from uuid import uuid4

from pydantic import Field, ValidationError

from troperoom_mcp.connectors.base import RoomClient
from troperoom_mcp.tools.common.definition import AGENT_TRANSPORTS, Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.edit_check import CHECK_TIMEOUT_SECONDS, EditCheck, build_engine_edits
from troperoom_mcp.tools.common.effects import Effect
from troperoom_protocol.edits import MAX_CHANGES, Change, Edit, Proposed
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

_MAX_LISTED_ERRORS = 20


class ReplacementArguments(Arguments):
    """What to change: one replacement, or several edits."""

    old: str | None = Field(default=None, description="The exact text to replace. It must match once.")
    new: str | None = Field(default=None, description="What takes its place. Empty deletes it.")
    all: bool = Field(default=False, description="Replace every match.")
    edits: list[Change] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_CHANGES,
        description="In place of old and new: several replacements (old, new, all) and insertions (text, "
        "after, before). Each applies to the result of those before it. If one fails, nothing changes.",
    )

    def get_changes(self) -> list[Change]:
        if not self.edits:
            return [_build_change(old=self.old, new=self.new, all=self.all)]
        if self.old is not None or self.new is not None or self.all:
            raise AppError("bad_request", "Give either old and new, or edits.")
        return self.edits


class EditMetadata(Arguments):
    reason: str | None = Field(
        default=None, max_length=2000, description="Why, in a sentence, for the story's writers."
    )
    request_id: str | None = Field(
        default=None, max_length=64, description="The request from trl_wait_for_request that this serves."
    )
    request_key: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        description="A string of your choice, new for each edit. A retry with the same key is applied once.",
    )


class EditArguments(EditMetadata, ReplacementArguments):
    pass


class InsertionArguments(Arguments):
    text: str = Field(min_length=1, description="The text to insert, with its own line breaks.")
    after: str | None = Field(default=None, description="Insert right after this text. It must match once.")
    before: str | None = Field(default=None, description="Insert right before this text. It must match once.")


class InsertArguments(EditMetadata, InsertionArguments):
    pass


@define_tool("editing", "suggest", AGENT_TRANSPORTS, title="Edit the story", effect=Effect.REWRITES)
async def trl_edit(call: ToolCall, args: EditArguments) -> Json:
    """Replaces exact text in the live story, merging with what people are typing. Gives the changed lines
    and any errors that the edit introduced. If the text matches nowhere, or in several places, nothing
    changes and the answer says where to look. With suggest access it makes a proposal for the writers to
    accept or reject, so give a reason."""
    return await _submit_edit(call, args.get_changes(), args)


@define_tool("editing", "suggest", AGENT_TRANSPORTS, title="Insert text", effect=Effect.ADDS)
async def trl_insert(call: ToolCall, args: InsertArguments) -> Json:
    """Inserts text into the live story, right after or before some exact text or, with neither, on a new
    line at the end. Gives the changed lines and any errors that the edit introduced. With suggest access
    it makes a proposal for the writers to accept or reject, so give a reason."""
    return await _submit_edit(
        call, [_build_change(text=args.text, after=args.after, before=args.before)], args
    )


def _build_change(**fields: str | bool | None) -> Change:
    try:
        return Change.model_validate(fields)
    except ValidationError as error:
        raise AppError.from_validation(error) from None


async def _submit_edit(call: ToolCall, changes: list[Change], metadata: EditMetadata) -> Json:
    room = await call.connect()
    edit = Edit(
        changes=changes,
        key=metadata.request_key or uuid4().hex,
        reason=metadata.reason,
        request=metadata.request_id,
    )
    check = EditCheck(room)
    await check.record_baseline(changes)
    result = await room.request(edit)
    if isinstance(result, Proposed):
        return result.model_dump() | await _describe_proposal(room, changes, result.status)
    return result.model_dump() | await check.collect_new_errors(result.repeated)


async def preview_changes(room: RoomClient, changes: list[Change]) -> Json:
    """Return the engine's preview of `changes`, which must already be known to match the text."""
    return await room.call_engine("preview", {"edits": build_engine_edits(changes)})


async def _describe_proposal(room: RoomClient, changes: list[Change], status: str) -> Json:
    if status != "open":
        return {"note": "This key was used before: nothing new was proposed."}
    fields: Json = {
        "note": "The story is unchanged until a writer accepts this. trl_proposals says what became of it."
    }
    with suppress(AppError, TimeoutError):
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            diff = await preview_changes(room, changes)
        fields |= {"effect": diff["summary"], "new_errors": diff["errors_added"][:_MAX_LISTED_ERRORS]}
    return fields
