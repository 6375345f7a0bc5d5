"""Tools that receive and answer the tasks that the host sends with "Ask agent"."""

import asyncio
from time import monotonic

from pydantic import Field

from troperoom_mcp.connectors.stories import choose_story, list_stories
from troperoom_mcp.tools.common.definition import AGENT_TRANSPORTS, Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_protocol.agents import (
    AnswerAgentTask,
    DeliveredTask,
    Story,
    SwitchStory,
    TakeAgentTask,
    WaitForAgentTask,
)
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

# After each poll, `trl_wait_for_request` reports progress and refreshes its list of stories.
_POLL_SECONDS = 3
_MAX_SELECTION_LENGTH = 15_000


class WaitArguments(Arguments):
    timeout_seconds: float = Field(
        default=25, ge=0, le=3600, description="How long to wait. Stay under your own limit for a tool call."
    )


class ReplyArguments(Arguments):
    request_id: str = Field(min_length=1, description="The request's id, from trl_wait_for_request.")
    text: str = Field(
        min_length=1, max_length=20_000, description="What you did or found, or why you could not do it."
    )


@define_tool(
    "requests",
    transports=AGENT_TRANSPORTS,
    is_story_scoped=False,
    title="Wait for a request",
    effect=Effect.ADDS,
)
async def trl_wait_for_request(call: ToolCall, args: WaitArguments) -> Json:
    """Waits for the host to send you work with "Ask agent", from any of your live stories. Gives the
    instruction and the selected text as it stands now, and makes that story the current one. Do the work,
    answer with trl_reply, and wait again. A request comes back until it is answered."""
    deadline = monotonic() + args.timeout_seconds
    while True:
        seconds = min(_POLL_SECONDS, max(deadline - monotonic(), 0))
        if story := await _wait_for_story_with_task(call, seconds):
            room = await call.connector.connect(call.caller, story.document)
            if request := (await room.request(TakeAgentTask())).request:
                await call.connector.request(SwitchStory(document=story.document))
                return _describe_task(story, request)
        if monotonic() >= deadline:
            return {"request": None, "next": "No request yet. Call trl_wait_for_request again."}
        await call.caller.report_progress("Waiting for a request")


@define_tool(
    "requests",
    transports=AGENT_TRANSPORTS,
    is_story_scoped=False,
    title="Reply to a request",
    effect=Effect.SETS,
)
async def trl_reply(call: ToolCall, args: ReplyArguments) -> Json:
    """Answers a request from trl_wait_for_request. The host sees it as done, with your text. It does not
    change the story."""
    for story in await _list_live_stories(call):
        room = await call.connector.connect(call.caller, story.document)
        try:
            await room.request(AnswerAgentTask(id=args.request_id, text=args.text))
        except AppError as error:
            if error.code != "not_found":
                raise
        else:
            return {"status": "done", "next": "Call trl_wait_for_request for the next request."}
    raise AppError("not_found", "None of your live stories has that request. Use the id that came with it.")


async def _list_live_stories(call: ToolCall) -> list[Story]:
    """Return the live stories (on the local channel, all open stories), with the current one first."""
    stories = await list_stories(call.connector)
    if live := [story for story in stories if story.live or call.transport == "local"]:
        return sorted(live, key=lambda story: not story.current)
    if call.transport == "local":
        return []
    choose_story(stories, None)
    raise AppError("no_session")


async def _wait_for_story_with_task(call: ToolCall, seconds: float) -> Story | None:
    """Poll all live stories concurrently for up to `seconds`. Raise only if every poll fails."""

    async def poll_story(story: Story) -> float | AppError | None:
        try:
            room = await call.connector.connect(call.caller, story.document)
            asked_at = (await room.request(WaitForAgentTask(seconds=seconds))).asked_at
        except AppError as error:
            return error
        return asked_at

    polls = {asyncio.create_task(poll_story(story)): story for story in await _list_live_stories(call)}
    if not polls:
        await asyncio.sleep(seconds)
        return None
    pending, errors = set(polls), []
    try:
        while pending:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            results = [(task.result(), polls[task]) for task in done]
            if candidates := [
                (timestamp, story) for timestamp, story in results if isinstance(timestamp, float)
            ]:
                return min(candidates, key=lambda pair: pair[0])[1]
            errors += [outcome for outcome, _ in results if isinstance(outcome, AppError)]
    finally:
        for task in pending:
            task.cancel()
    if len(errors) == len(polls):
        raise errors[0]
    return None


def _describe_task(story: Story, request: DeliveredTask) -> Json:
    steps = []
    if request.delivered_before:
        steps.append("This request was handed out before and not answered: check what is already done.")
    if request.selection and len(request.selection.text) > _MAX_SELECTION_LENGTH:
        request.selection.text = request.selection.text[:_MAX_SELECTION_LENGTH]
        steps.append("The selection is cut short here: read its lines with trl_read_document.")
    if request.selection and not request.selection.text:
        steps.append("The selected text has been deleted since.")
    steps.append(
        "You may read this story but not change it, so put any new text in your reply."
        if story.access == "read"
        else "Pass this document and request_id with each edit."
    )
    if request.thread:
        steps.append("It is a comment: trl_comment with its thread gives the whole discussion.")
    if story.access == "suggest":
        steps.append("Your edits become proposals for the writers to accept, so give each a reason.")
    steps.append("When you are done, call trl_reply with this request_id.")
    return {
        "request": {"request_id": request.id, "document": story.document, "name": story.name}
        | request.model_dump(exclude={"id"}),
        "next": " ".join(steps),
    }
