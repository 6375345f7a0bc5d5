"""Writes the tool calls that assistants' own MCP processes report to the relay's log."""

import logging
import time

from troperoom_protocol.errors import AppError
from troperoom_protocol.local import LogCalls
from troperoom_relay.extension import Extension
from troperoom_relay.rates import TokenBucket
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room

logger = logging.getLogger(__name__)


def log_calls(report: LogCalls, transport: str, client: str) -> None:
    for call in report.calls:
        fields = call.model_dump(exclude={"kind"}) | {"client": client, "transport": transport}
        logger.info(call.kind, extra=fields)


@room_method(LogCalls, "read")
async def log_reported_calls(room: Room, caller: Caller, params: LogCalls) -> None:
    if caller.member.kind != "mcp":
        raise AppError("forbidden")
    bucket, now = room.get_extension_state(_create_log_bucket), time.monotonic()
    params.calls = [call for call in params.calls if bucket.try_take(now)]
    log_calls(params, "stdio", caller.member.name)


def _create_log_bucket(_room: Room) -> TokenBucket:
    """Rate-limit reports: anyone with a viewing link can send them, and could otherwise flood the log."""
    return TokenBucket(per_second=50, burst=1000)


class CallLogExtension(Extension):
    methods = (log_reported_calls,)
