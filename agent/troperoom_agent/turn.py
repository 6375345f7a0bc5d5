"""Handles one request: queries the model, runs its tool calls, and validates its edits."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from troperoom_agent.conversation import Conversation, truncate_text
from troperoom_agent.model import Model, ModelResponse, ToolCall
from troperoom_agent.terminal import Terminal
from troperoom_agent.tools import REPLY_TOOL, VALIDATE_TOOL, WAIT_TOOL, PreparedCall, ToolRunner
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

_SYSTEM_PROMPT = (
    "You help a writer with their story, through tools. Read before you edit, change only what was asked "
    "for, and copy `old` text exactly. Put changes that belong together in one trl_edit call, with `edits`. "
    "Never claim to have read or changed anything unless a tool's answer shows it. "
    "End with a short message to the writer."
)
_MAX_CONSECUTIVE_MALFORMED = 3
_MAX_LISTED_ERRORS = 10
_FATAL_CODES = ("cancelled", "ended", "removed", "declined", "revoked", "erased", "unauthorized", "lost")
_TRUNCATION_NOTE = "\n[Cut here, to fit your context. Ask for less, such as a range of lines or one scene.]"


@dataclass
class Agent:
    model: Model
    tools: ToolRunner
    terminal: Terminal
    max_steps: int

    def create_conversation(self) -> Conversation:
        return Conversation(f"{_SYSTEM_PROMPT}\n\n{self.tools.instructions}")


class Turn:
    def __init__(self, agent: Agent, conversation: Conversation, defaults: Json | None = None) -> None:
        self._agent, self._conversation, self._defaults = agent, conversation, defaults or {}
        self._terminal = agent.terminal
        self._change_count = self._malformed_count = self._byte_budget = 0
        self._introduced_errors: set[tuple[str, str]] = set()
        self._remaining_errors: dict[str | None, list[Json]] = {}
        self._reminded = False

    async def run(self, request: str) -> str:
        """Return the reply to `request`, which the terminal has already shown. It describes any failure."""
        self._conversation.begin_request(request)
        try:
            text, note = await self._run_steps(), self._describe_remaining_errors()
        except AppError as error:
            text, note = "", self.record_stop(error.message)
        if note:
            self._terminal.print_notice(note)
        return f"{text}\n\n{note}".strip()

    def record_stop(self, cause: str) -> str:
        """Return a report of why the turn ended early and what it changed, and add it to the conversation."""
        descriptions = {0: "No change was completed.", 1: "1 change was made before that."}
        changes = descriptions.get(self._change_count, f"{self._change_count} changes were made before that.")
        report = f"Stopped: {cause} {changes} {self._describe_remaining_errors()}".strip()
        self._conversation.add_step({"role": "assistant", "content": report})
        return report

    async def _run_steps(self) -> str:
        for _ in range(self._agent.max_steps):
            response = await self._query_model()
            if response.calls:
                if (reply := await self._handle_tool_calls(response)) is None:
                    continue
                self._terminal.print_chunk(reply)
                self._terminal.end_line()
                response = ModelResponse(reply)
            if not response.text.strip():
                self._count_malformed("The answer was empty.")
                continue
            self._conversation.add_step({"role": "assistant", "content": response.text})
            if self._reminded or not (errors := self._describe_remaining_errors()):
                return response.text + (" [Cut short by the model's limit.]" if response.is_truncated else "")
            self._reminded = True
            self._conversation.add_step(
                {"role": "user", "content": f"{errors} Fix that, or say why it stays."}
            )
        raise AppError("step_limit", f"The limit of {self._agent.max_steps} steps was reached (--max-steps).")

    async def _query_model(self) -> ModelResponse:
        model, tools = self._agent.model, self._agent.tools.list_model_tools()
        self._byte_budget = self._conversation.get_byte_budget(model, tools)
        await self._summarise_history()
        try:
            return await self._stream_response(tools)
        except AppError as error:
            if error.code != "context_full" or not await self._summarise_history(force=True):
                raise
        return await self._stream_response(tools)

    async def _summarise_history(self, force: bool = False) -> bool:
        if summarised := await self._conversation.summarise_to_fit(
            self._agent.model, self._byte_budget, force
        ):
            self._terminal.print_notice("Older turns were summarised, to fit the context window.")
        return summarised

    async def _stream_response(self, tools: list[Json]) -> ModelResponse:
        try:
            return await self._agent.model.generate_response(
                self._conversation.build_messages(), tools, self._terminal.print_chunk
            )
        finally:
            self._terminal.end_line()

    async def _handle_tool_calls(self, response: ModelResponse) -> str | None:
        """Run the calls of `response`, or none if one is malformed. Return the text of any trl_reply call."""
        results = ["Not run, or interrupted. Read the story to see how it stands."] * len(response.calls)
        try:
            try:
                calls = [self._prepare_call(call, response) for call in response.calls]
            except AppError as error:
                results = [f"{error.code}: {error.message} None of this message's calls ran."] * len(results)
                self._count_malformed(error.message)
                return None
            self._malformed_count = 0
            return await self._run_calls(calls, results)
        finally:
            self._conversation.add_step(*_build_step_messages(response, results))

    def _prepare_call(self, call: ToolCall, response: ModelResponse) -> PreparedCall:
        if response.is_truncated:
            raise AppError("cut_short", "The answer reached its length limit. Send a smaller call.")
        arguments = _parse_object(call.arguments)
        if arguments is None:
            raise AppError(
                "bad_arguments", f"The arguments of {call.name[:100]} are not one valid JSON object."
            )
        prepared = self._agent.tools.prepare_call(call.name, arguments, self._defaults)
        if prepared.name == WAIT_TOOL:
            raise AppError("unknown_tool", "Requests come to you as messages. Answer this one in plain text.")
        return prepared

    async def _run_calls(self, calls: list[PreparedCall], results: list[str]) -> str | None:
        reply, write_failed = None, False
        for index, call in enumerate(calls):
            if write_failed and (call.writes or call.name == REPLY_TOOL):
                results[index] = "Not run, because an earlier change in this message failed."
            elif call.name == REPLY_TOOL:
                reply, results[index] = str(call.arguments.get("text", "")), "Noted."
            else:
                self._terminal.print_call(call.name, call.arguments)
                try:
                    result = await self._agent.tools.run_call(call)
                except AppError as error:
                    results[index] = truncate_text(f"{error.code}: {error.message}", self._byte_budget // 2)
                    if error.code in _FATAL_CODES:
                        raise
                    self._terminal.print_notice(error.message)
                    write_failed |= call.writes
                    continue
                results[index] = truncate_text(
                    result, self._byte_budget // (1 + len(calls)), _TRUNCATION_NOTE
                )
                if call.writes:
                    self._change_count += 1
                    results[index] += await self._validate_story(call, _parse_object(result) or {})
        return reply

    async def _validate_story(self, call: PreparedCall, result: Json) -> str:
        """Validate the story after a change, and return the result as text for the model."""
        self._introduced_errors |= set(map(_get_error_signature, result.get("new_errors") or ()))
        document = call.arguments.get("document")
        try:
            diagnostics = json.loads(await self._agent.tools.call_tool(VALIDATE_TOOL, document=document))[
                "diagnostics"
            ]
        except AppError as error:
            self._terminal.print_notice(f"The change could not be checked. {error.message}")
            return f"\n{VALIDATE_TOOL} could not check this change: {error.message}"
        errors = [item for item in diagnostics if item["severity"] == "error"]
        self._remaining_errors[document] = [
            error for error in errors if _get_error_signature(error) in self._introduced_errors
        ]
        summary = _format_errors(errors) if errors else "no errors"
        self._terminal.print_call(VALIDATE_TOOL, {}, summary)
        return f"\n{VALIDATE_TOOL} after this change: {summary}"

    def _describe_remaining_errors(self) -> str:
        errors = [error for errors in self._remaining_errors.values() for error in errors]
        return f"The edits left errors in the story: {_format_errors(errors)}" if errors else ""

    def _count_malformed(self, cause: str) -> None:
        self._malformed_count += 1
        if self._malformed_count >= _MAX_CONSECUTIVE_MALFORMED:
            raise AppError(
                "model_failed", f"The model gave {self._malformed_count} unusable answers in a row. {cause}"
            )
        self._terminal.print_notice(f"Asking the model again. {cause}")


def _parse_object(text: str) -> Json | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(text.strip() or "{}")
        # A lone surrogate is valid JSON, but cannot be encoded as UTF-8.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        return value if isinstance(value, dict) else None
    return None


def _build_step_messages(response: ModelResponse, results: list[str]) -> Iterator[Json]:
    calls = [
        # Servers parse the calls in a conversation, and reject the request if one is not JSON.
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": call.name or "unnamed",
                "arguments": call.arguments if _parse_object(call.arguments) else "{}",
            },
        }
        for call in response.calls
    ]
    yield {"role": "assistant", "content": response.text, "tool_calls": calls}
    for call, result in zip(response.calls, results, strict=True):
        yield {"role": "tool", "tool_call_id": call.id, "content": result}


def _get_error_signature(error: Json) -> tuple[str, str]:
    return error["code"], "".join(char for char in error["message"] if not char.isdigit())


def _format_errors(errors: list[Json]) -> str:
    more = f" (and {len(errors) - _MAX_LISTED_ERRORS} more)" if len(errors) > _MAX_LISTED_ERRORS else ""
    return (
        " ".join(f"Line {error['line']}: {error['message']}" for error in errors[:_MAX_LISTED_ERRORS]) + more
    )
