"""Runs the agent as a worker for the host's "Ask agent" tasks."""

import asyncio
import json
from collections import defaultdict
from typing import NoReturn

from troperoom_agent.conversation import Conversation
from troperoom_agent.tools import REPLY_TOOL, WAIT_TOOL
from troperoom_agent.turn import Agent, Turn
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

_RETRY_SECONDS = 1
_MAX_REPLY_LENGTH = 20_000
# Any other error is retried, such as an unavailable relay or a story that is not live yet.
_FATAL_CODES = ("unauthorized", "unknown_tool", "tool_disabled", "tool_denied", "not_approved")


async def serve_tasks(agent: Agent) -> NoReturn:
    """Run tasks until a fatal error. The tasks of one story share a conversation."""
    for tool_name in (WAIT_TOOL, REPLY_TOOL):
        agent.tools.prepare_call(tool_name, {})
    conversations: defaultdict[str, Conversation] = defaultdict(agent.create_conversation)
    # The relay redelivers a task until its reply arrives, and the task must not run twice.
    unsent_replies: dict[str, str] = {}
    last_error_code = None
    agent.terminal.print_line(
        f'{agent.model.name} is listening for "Ask agent" requests. Ctrl-C stops.', "bold"
    )
    while True:
        try:
            result = json.loads(
                await agent.tools.call_tool(WAIT_TOOL, timeout_seconds=0 if last_error_code else 25)
            )
            if last_error_code:
                agent.terminal.print_line("Listening again.", "dim")
            last_error_code = None
            if request := result["request"]:
                request_id = request["request_id"]
                if request_id not in unsent_replies:
                    unsent_replies[request_id] = await _run_task(
                        agent, request, conversations[request["document"]]
                    )
                await _send_reply(agent, request_id, unsent_replies[request_id])
                del unsent_replies[request_id]
        except AppError as error:
            if error.code in _FATAL_CODES:
                raise
            if error.code != last_error_code:
                agent.terminal.print_notice(f"{error.message} Waiting.")
            last_error_code = error.code
            await asyncio.sleep(_RETRY_SECONDS)


async def _run_task(agent: Agent, request: Json, conversation: Conversation) -> str:
    agent.terminal.print_line(f"\n{request['name']}: {request['instruction']}", "bold")
    parts = [request["instruction"], f"The story is {request['name']}."]
    if selection := request["selection"]:
        line_range = f"lines {selection['line']} to {selection['end_line']}"
        parts.append(
            f"The writer selected this, in {line_range}:\n<selection>\n{selection['text']}\n</selection>"
        )
    if request["delivered_before"]:
        parts.append("Work on this request was interrupted before: check what is already done.")
    defaults = {"document": request["document"], "request_id": request["request_id"]}
    return await Turn(agent, conversation, defaults).run("\n\n".join(parts))


async def _send_reply(agent: Agent, request_id: str, text: str) -> None:
    try:
        await agent.tools.call_tool(REPLY_TOOL, request_id=request_id, text=text[:_MAX_REPLY_LENGTH])
    except AppError as error:
        if error.code != "cancelled":
            raise
        agent.terminal.print_line("The host cancelled the request.", "dim")
    else:
        agent.terminal.print_line("Replied.", "dim")
