"""The SDK's stateless Streamable HTTP server, with the bounds that apply to each agent's calls."""

import time

import anyio
import mcp_types as types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from troperoom_mcp.server.core import CallHandler, CallResult, Context, build_server
from troperoom_mcp.tools.common.definition import ToolCall
from troperoom_protocol.errors import AppError
from troperoom_relay.extensions.web_agents.registry import Agent
from troperoom_relay.rates import KeyedRateLimiter
from troperoom_relay.room.hub import Hub
from troperoom_relay.transports.mcp_http.connector import EngineSlots, WebAgentConnector

MAX_OPEN_CALLS = 64


def create_session_manager(hub: Hub) -> StreamableHTTPSessionManager:
    engine_slots, calls = EngineSlots(), _OpenCalls(hub.services.settings.limits.agent_calls_per_minute)
    server = build_server(
        "web", lambda context: WebAgentConnector(hub, _get_agent(context), engine_slots), [calls.limit_call]
    )
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, calls.cancel_call
    )
    # Event streams, since only they carry progress and notice a client that has gone.
    # The relay's own guard has checked Host and Origin.
    return StreamableHTTPSessionManager(server, stateless=True)


class _OpenCalls:
    def __init__(self, per_minute: int) -> None:
        self._rates = KeyedRateLimiter(per_minute)
        self._open: dict[str, dict[anyio.CancelScope, ToolCall]] = {}

    async def limit_call(self, call: ToolCall, call_next: CallHandler) -> CallResult:
        agent = _get_agent(call.context).id
        if not self._rates[agent].try_take(time.monotonic()):
            raise AppError("rate_limited")
        agent_calls = self._open.setdefault(agent, {})
        if len(agent_calls) >= MAX_OPEN_CALLS:
            raise AppError(
                "rate_limited", f"{MAX_OPEN_CALLS} of your calls are open. Wait for one to finish."
            )
        with anyio.CancelScope() as scope:
            agent_calls[scope] = call
            try:
                return await call_next(call)
            finally:
                del agent_calls[scope]
                if not agent_calls:
                    del self._open[agent]
        raise AppError("cancelled", "The client cancelled this call.")

    async def cancel_call(self, context: Context, params: types.CancelledNotificationParams) -> None:
        """Before MCP 2026-07-28, a cancellation is a separate POST, which a stateless server cannot link to
        its call. Conversations reuse request ids, so cancel only a unique match that is read-only."""
        agent_calls = self._open.get(_get_agent(context).id, {})
        matches = [
            scope for scope, call in agent_calls.items() if call.context.request_id == params.request_id
        ]
        if len(matches) == 1 and agent_calls[matches[0]].tool.permission == "read":
            matches[0].cancel()


def _get_agent(context: Context) -> Agent:
    assert context.request is not None
    agent: Agent = context.request.state.agent
    return agent
