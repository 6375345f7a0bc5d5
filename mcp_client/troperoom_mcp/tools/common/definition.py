"""The definition of a tool, and of one call to it."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict

from troperoom_mcp.connectors.base import Caller, RoomClient, RoomConnector
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.schemas import build_portable_schema
from troperoom_protocol.messages import Access, Json

if TYPE_CHECKING:
    from mcp.server.context import ServerRequestContext

# stdio: by invite link or Drive id; web: a web agent's URL; local: the private channel to a running app.
Transport = Literal["stdio", "web", "local"]
ALL_TRANSPORTS: tuple[Transport, ...] = get_args(Transport)
# These transports can access several stories, and may have write access.
AGENT_TRANSPORTS: tuple[Transport, ...] = ("web", "local")

_DOCUMENT_ARGUMENT = {
    "type": "string",
    "description": "The story's name or id, from trl_sessions. Default: the current story.",
}


class Arguments(BaseModel):
    """The base of every tool's arguments. Schemas are built on first use, to keep start-up short."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    arguments: type[BaseModel]
    handler: Callable[[ToolCall, Any], Awaitable[str | Json]]
    group: str
    effect: Effect
    permission: Access = "read"
    """The least access that the tool needs. The room enforces it."""
    transports: Collection[Transport] = ALL_TRANSPORTS
    is_story_scoped: bool = True
    """If true, the tool takes a `document` argument on the transports in AGENT_TRANSPORTS."""

    def takes_document(self, transport: Transport) -> bool:
        return self.is_story_scoped and transport in AGENT_TRANSPORTS

    @cached_property
    def _base_schema(self) -> Json:
        return build_portable_schema(self.arguments)

    def get_schema(self, transport: Transport) -> Json:
        extra_properties = {"document": _DOCUMENT_ARGUMENT} if self.takes_document(transport) else {}
        return self._base_schema | {"properties": self._base_schema["properties"] | extra_properties}


@dataclass
class ToolCall:
    """One call of a tool, with its arguments normalised."""

    tool: Tool
    arguments: Json
    transport: Transport
    connector: RoomConnector
    caller: Caller
    context: ServerRequestContext[Any]

    async def connect(self) -> RoomClient:
        """Return a client for the call's story. Call it once: the current story can change at any time."""
        document = self.arguments.get("document") if self.tool.takes_document(self.transport) else None
        return await self.connector.connect(self.caller, document)


def define_tool(
    group: str,
    permission: Access = "read",
    transports: Collection[Transport] = ALL_TRANSPORTS,
    is_story_scoped: bool = True,
    *,
    title: str,
    effect: Effect,
) -> Callable[[Callable[[ToolCall, Any], Awaitable[str | Json]]], Tool]:
    """Decorate `async def name(call: ToolCall, args: SomeArguments)`. Its docstring is the description."""

    def create_tool(handler: Callable[[ToolCall, Any], Awaitable[str | Json]]) -> Tool:
        description = " ".join((inspect.getdoc(handler) or "").split())
        arguments = get_type_hints(handler)["args"]
        name = handler.__name__
        return Tool(
            name,
            title,
            description,
            arguments,
            handler,
            group,
            effect,
            permission,
            transports,
            is_story_scoped,
        )

    return create_tool
