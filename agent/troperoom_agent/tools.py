"""Applies the user's tool policy to every call, whether the agent or its model makes it."""

from dataclasses import dataclass
from uuid import uuid4

from troperoom_agent.connection import Connection
from troperoom_agent.terminal import Terminal
from troperoom_mcp.policy.toolbox import Toolbox, needs_write_access
from troperoom_mcp.server.policy import build_not_approved_error
from troperoom_mcp.settings.schema import SEARCH_TOOLS, ToolPolicy
from troperoom_mcp.tools.common.arguments import normalize_arguments
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

WAIT_TOOL, REPLY_TOOL, VALIDATE_TOOL = "trl_wait_for_request", "trl_reply", "trl_validate"


@dataclass(frozen=True)
class PreparedCall:
    """A call that the policy allows, possibly after approval."""

    name: str
    arguments: Json
    writes: bool
    needs_approval: bool


class ToolRunner:
    def __init__(self, connection: Connection, policy: ToolPolicy, terminal: Terminal) -> None:
        self._connection, self._terminal = connection, terminal
        self.instructions = connection.instructions
        self.set_policy(policy)

    def set_policy(self, policy: ToolPolicy) -> None:
        self._all_tools = Toolbox(policy, self._connection.tools)
        # The agent itself receives and answers tasks, so those tools are hidden from the model.
        self._model_tools = Toolbox(
            policy, (t for t in self._connection.tools if t.name not in (WAIT_TOOL, REPLY_TOOL))
        )
        self._always_approved: set[str] = set()

    def list_model_tools(self) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
            }
            for t in self._model_tools.list_visible_tools()
        ]

    def prepare_call(self, name: str, arguments: Json, defaults: Json | None = None) -> PreparedCall:
        """Check the policy and normalise `arguments`. `defaults` supply omitted arguments that the tool
        takes."""
        name, arguments, approval = self._all_tools.resolve_call(name, arguments)
        tool = self._all_tools.tools.get(name)
        if not tool:
            known = ", ".join(tool.name for tool in self._model_tools.list_visible_tools())
            raise AppError("unknown_tool", f"There is no tool {name[:100]!r}. Yours are: {known}.")
        properties = tool.input_schema.get("properties", {})
        present = {key: value for key, value in arguments.items() if key in properties or value is not None}
        normalized = normalize_arguments(tool.input_schema, present)
        completed = {key: value for key, value in (defaults or {}).items() if key in properties} | normalized
        if "request_key" in properties:
            # A key makes a retry safe. A model could reuse its key, and a new edit would then be skipped.
            completed["request_key"] = uuid4().hex
        writes = needs_write_access(tool)
        return PreparedCall(name, completed, writes, approval == "ask" if approval else writes)

    async def run_call(self, call: PreparedCall) -> str:
        if call.needs_approval and call.name not in self._always_approved:
            decision = await self._terminal.request_approval(call.name, call.arguments)
            if decision == "no":
                raise build_not_approved_error(call.name)
            if decision == "always":
                self._always_approved.add(call.name)
        if call.name == SEARCH_TOOLS:
            return await self._model_tools.search_tools(call.arguments)
        # Some tools that change no file still advance a playthrough.
        is_idempotent = "request_key" in call.arguments or not (
            call.writes or call.name.startswith("trl_play_")
        )
        return await self._connection.call_tool(call.name, call.arguments, is_idempotent)

    async def call_tool(self, name: str, **arguments: object) -> str:
        return await self.run_call(self.prepare_call(name, arguments))
