"""Converts a tool's definition to its entry in MCP's `tools/list`."""

import mcp_types as types

from troperoom_mcp.tools.common.definition import Tool, Transport
from troperoom_mcp.tools.common.effects import Effect


def describe_tool(tool: Tool, transport: Transport) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.get_schema(transport),
        annotations=build_annotations(tool.title, tool.effect),
    )


def build_annotations(title: str, effect: Effect) -> types.ToolAnnotations:
    """`title` is repeated here for clients of protocol 2025-03-26, whose tools have none of their own."""
    return types.ToolAnnotations(
        title=title,
        read_only_hint=effect.value.read_only,
        destructive_hint=effect.value.destructive,
        idempotent_hint=effect.value.idempotent,
        open_world_hint=False,
    )
