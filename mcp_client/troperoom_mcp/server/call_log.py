"""Logs one line for each tool call, resource read and prompt. Argument values are never logged."""

import json
import logging
import re
from collections.abc import Callable, Collection, Mapping
from time import perf_counter
from typing import Any, Literal

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

from troperoom_mcp.connectors.base import RoomConnector
from troperoom_mcp.server.prompts import PROMPTS, get_resource_name
from troperoom_mcp.tools.common.definition import Tool, Transport
from troperoom_protocol.local import CallRecord

# The logger's name appears in the relay's JSON log, where operators filter by it.
logger = logging.getLogger("troperoom_mcp.call_log")

_KINDS: dict[str, Literal["tool call", "resource read", "prompt"]] = {
    "tools/call": "tool call",
    "resources/read": "resource read",
    "prompts/get": "prompt",
}
# Replaces any name that this server did not define, since that is arbitrary text from the client.
_UNKNOWN_NAME = "?"
_MAX_LOGGED_ARGUMENTS = 32
_ERROR_CODE_PATTERN = re.compile(r"[a-z_]{1,40}(?=: )")


class CallLog:
    """The outermost middleware, so that it also logs calls that are rejected before a tool runs."""

    def __init__(
        self,
        transport: Transport,
        tools: Mapping[str, Tool],
        get_connector: Callable[[ServerRequestContext[Any]], RoomConnector],
    ) -> None:
        self._transport, self._tools, self._get_connector = transport, tools, get_connector

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        if ctx.method not in _KINDS:
            return await call_next(ctx)
        start_time, outcome = perf_counter(), "cancelled"
        try:
            result = await call_next(ctx)
            outcome = _get_outcome(result)
            return result
        except Exception as error:
            outcome = _parse_error_code(error.message if isinstance(error, MCPError) else "")
            raise
        finally:
            self._write_record(ctx, outcome, perf_counter() - start_time)

    def _write_record(self, context: ServerRequestContext[Any], outcome: str, seconds: float) -> None:
        params, connector, client = (
            context.params or {},
            self._get_connector(context),
            context.session.client_params,
        )
        name, known_arguments = self._get_call_signature(context.method, params, outcome)
        arguments = params.get("arguments")
        names = [
            n if n in known_arguments else _UNKNOWN_NAME
            for n in (arguments if isinstance(arguments, dict) else ())
        ]
        record = CallRecord(
            kind=_KINDS[context.method],
            client=(connector.client_name or (client.client_info.name if client else _UNKNOWN_NAME))[:100],
            tool=name[:100],
            arguments=names[:_MAX_LOGGED_ARGUMENTS],
            ms=round(seconds * 1000, 1),
            outcome=outcome,
        )
        logger.info(record.kind, extra=record.model_dump(exclude={"kind"}) | {"transport": self._transport})
        connector.log_call(record)

    def _get_call_signature(
        self, method: str, params: Mapping[str, Any], outcome: str
    ) -> tuple[str, Collection[str]]:
        """Return the name of the tool, prompt or resource, and the names of the arguments that it takes."""
        name = str(params.get("name"))
        if method == "resources/read":
            return get_resource_name(str(params.get("uri"))) or _UNKNOWN_NAME, ()
        if method == "prompts/get":
            return (name, ("scene", "direction", "document")) if name in PROMPTS else (_UNKNOWN_NAME, ())
        if tool := self._tools.get(name):
            return name, tool.get_schema(self._transport)["properties"]
        # The tool policy adds tools of its own.
        return (name, params.get("arguments") or ()) if outcome == "ok" else (_UNKNOWN_NAME, ())


def log_to_stderr() -> None:
    """Write the call log to stderr, which an MCP client saves as the log of a stdio server."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLineFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


class _JsonLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {name: value for name, value in vars(record).items() if name in CallRecord.model_fields}
        return json.dumps({"time": self.formatTime(record), "message": record.msg} | fields)


def _get_outcome(result: HandlerResult) -> str:
    fields = result.model_dump(by_alias=True) if isinstance(result, BaseModel) else result or {}
    if fields.get("isError"):
        return _parse_error_code(fields["content"][0]["text"])
    return "input_required" if fields.get("inputRequests") else "ok"


def _parse_error_code(message: str) -> str:
    return match[0] if (match := _ERROR_CODE_PATTERN.match(message)) else "error"
