"""Tools that preview an edit, list proposals and comment."""

import json
from typing import Self

from pydantic import Field, ValidationError, model_validator

from troperoom_mcp.tools.common.definition import AGENT_TRANSPORTS, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.paging import PagedArguments, get_text_page
from troperoom_mcp.tools.editing import EditArguments, preview_changes
from troperoom_protocol import review
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json


class ProposalsArguments(PagedArguments):
    withdraw: str | None = Field(
        default=None,
        max_length=64,
        description="The id of an undecided proposal of yours to take back first.",
    )


class CommentArguments(PagedArguments):
    text: str | None = Field(
        default=None, min_length=1, max_length=review.MAX_COMMENT_LENGTH, description="What you have to say."
    )
    quote: str | None = Field(
        default=None, min_length=1, description="Starts a thread on this exact text. It must match once."
    )
    thread: str | None = Field(default=None, max_length=64, description="The thread to reply in or resolve.")
    resolve: bool | None = Field(default=None, description="True resolves the thread; false reopens it.")

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.resolve is not None and not self.thread:
            raise ValueError("resolve needs a thread")
        if self.quote and not self.text:
            raise ValueError("quote needs text")
        return self


@define_tool("review", title="Preview an edit", effect=Effect.READS)
async def trl_preview(call: ToolCall, args: EditArguments) -> Json:
    """Says what an edit would do to the story, without making it: errors added or fixed, tropes gained,
    lost or left without their pay-off, facts changed, and the change in coverage. It takes what trl_edit
    takes, and needs only read access."""
    # Imported here because rapidfuzz would slow start-up.
    from troperoom_protocol.matching import find_regions

    changes, room = args.get_changes(), await call.connect()
    find_regions((await room.read_document()).text, changes)
    result = await preview_changes(room, changes)
    return {key: value for key, value in result.items() if key not in ("page", "pages")}


@define_tool("review", "suggest", AGENT_TRANSPORTS, title="List or withdraw proposals", effect=Effect.REMOVES)
async def trl_proposals(call: ToolCall, args: ProposalsArguments) -> str:
    """What became of each of your proposals, newest first: open, stale (its text has changed since: propose
    it again), accepted, reverted, rejected (with the writer's note, if any) or withdrawn."""
    room = await call.connect()
    if args.withdraw:
        await room.request(review.WithdrawProposal(id=args.withdraw))
    response = await room.request(review.ListProposals(own=True))
    included_fields = {"id", "status", "reason", "excerpt", "request", "decided_by", "note"}
    entries = [
        proposal.model_dump(include=included_fields, exclude_none=True)
        for proposal in reversed(response.proposals)
    ]
    return _format_entries("proposals", entries, args.page)


@define_tool("review", "suggest", AGENT_TRANSPORTS, title="Comment on the story", effect=Effect.ADDS)
async def trl_comment(call: ToolCall, args: CommentArguments) -> str | Json:
    """Comments on the story without changing it. Give text and quote to start a thread, text and thread to
    reply, or thread and resolve. With only a thread it gives that thread; with nothing, the open ones."""
    room = await call.connect()
    if args.text is None and args.resolve is None:
        threads = (await room.request(review.ListComments(with_lines=True))).threads
        selected = [
            thread for thread in threads if (thread.id == args.thread if args.thread else not thread.resolved)
        ]
        return _format_entries("threads", list(map(_describe_thread, selected)), args.page)
    result: Json = {"thread": args.thread}
    if args.text is not None:
        try:
            comment = review.AddComment(text=args.text, quote=args.quote, thread=args.thread)
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        thread = await room.request(comment)
        result = {"thread": thread.id, "line": thread.line, "resolved": thread.resolved}
    if args.thread and args.resolve is not None:
        await room.request(review.ResolveThread(thread=args.thread, resolved=args.resolve))
        result["resolved"] = args.resolve
    return result


def _describe_thread(thread: review.Thread) -> Json:
    remarks = [
        {"author": remark.author.name, "kind": remark.author.kind, "text": remark.text}
        for remark in thread.remarks
    ]
    return {
        "thread": thread.id,
        **thread.model_dump(include={"line", "quote", "resolved"}),
        "comments": remarks,
    }


def _format_entries(key: str, entries: list[Json], page: int) -> str:
    """Return a page of JSON with one entry on each line, so that pages end between entries."""
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    return get_text_page(f'{{"{key}": [\n{lines}\n]}}', page)
