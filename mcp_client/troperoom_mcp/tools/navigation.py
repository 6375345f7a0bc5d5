"""Tools that outline and search the story."""

from typing import Literal

from pydantic import Field

from troperoom_mcp.tools.common.definition import Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.paging import PagedArguments, define_engine_tool


class OutlineArguments(Arguments):
    lines: int = Field(default=20, ge=8, le=200, description="The most lines to give.")


class FindArguments(PagedArguments):
    query: str = Field(
        min_length=1, max_length=200, description="A name, a part of one, or words to look for."
    )
    kind: str | None = Field(
        default=None, description="Only this kind, such as char, scene, evt, rule, tag, trope or text."
    )


class TraceArguments(PagedArguments):
    target: str = Field(min_length=1, description="The node at which the routes end.")
    source: str | None = Field(
        default=None, description="Where they start. Without it, you get what leads into the target."
    )
    direction: Literal["forward", "any"] | None = Field(
        default=None,
        description="`forward` follows each link's direction. Default: that or, failing that, `any`.",
    )
    max_steps: int = Field(default=6, ge=1, le=50, description="The most links in a route.")


@define_tool("document", title="Outline the story", effect=Effect.READS)
async def trl_outline(call: ToolCall, args: OutlineArguments) -> str:
    """The whole story in about twenty lines: its cast, and what happens in each scene, with line numbers.
    A good first call."""
    room = await call.connect()
    return str((await room.call_engine("outline", {"lines": args.lines}))["text"])


trl_find = define_engine_tool(
    "find",
    "Find a name or text",
    "document",
    FindArguments,
    "Looks for a name or some words, best match first: what the story and its imports declare, its tags, "
    "the lines that mention it, and the corpus's tropes. It ignores case and punctuation, and suggests "
    "near spellings.",
)
trl_trace = define_engine_tool(
    "trace",
    "Trace routes between nodes",
    "analysis",
    TraceArguments,
    "The routes between two nodes, or into one, shortest first. A step is an edge or a part in an event, "
    "written or derived, with its line. An event's agent leads to it, and it leads to its other parts.",
)
