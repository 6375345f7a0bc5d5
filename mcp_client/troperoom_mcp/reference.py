"""Prints docs/tools.md from the catalogue: `python -m troperoom_mcp.reference > docs/tools.md`."""

import json
from itertools import groupby

from troperoom_mcp.catalogue import Tool, catalogue
from troperoom_protocol.messages import Json

_INTRODUCTION = """\
# Tool reference

Every MCP tool, with its arguments, the access that it needs and the transports that offer it.
[Assistants](assistants.md) and [Local agents](local-agents.md) say how to connect a client.
This page is generated from the tool catalogue by `python -m troperoom_mcp.reference > docs/tools.md`.

A tool answers with one text block of under 50,000 characters, which is JSON for an analysis. A longer answer
comes in pages, and says how to get the next. A failure sets `isError` and reads `code: cause and what to do`.
Lines and columns count from 1, in code points.

Where an assistant can reach several stories, each tool that is about a story also takes `document`: that
story's name or id. The default is the current story.

An optional argument that is `null`, `""`, `[]` or `{}` counts as left out, at any depth; only `new` beside
`old` keeps `""`, which deletes the text. An array or an object may be sent as JSON text, and a number or a
boolean as a string.

The hints are MCP's annotations. A tool is read-only if it changes no state at all. One that needs only read
access is not read-only if it changes the current story, a playthrough or a request.
"""
_TRANSPORTS = {"stdio": "invite link", "web": "web agent", "local": "local channel"}


def reference() -> str:
    parts = [_INTRODUCTION]
    for group, tools in groupby(catalogue().values(), lambda tool: tool.group):
        parts += [f"## {group.capitalize()}\n", *map(_section, tools)]
    return "\n".join(parts)


def _section(tool: Tool) -> str:
    schema = tool.schema("stdio")
    ways = ", ".join(_TRANSPORTS[transport] for transport in tool.transports)
    hints = ", ".join(name.replace("_", "-") for name, on in tool.effect.value._asdict().items() if on)
    facts = f"Title: {tool.title}. Access: {tool.permission}. Hints: {hints or 'none'}. Offered by: {ways}."
    lines = [f"### {tool.name}", "", tool.description, "", facts]
    if schema["properties"]:
        lines += ["", "| Argument | Type | Meaning |", "|---|---|---|"]
    for name, argument in schema["properties"].items():
        note = "Required. " if name in schema.get("required", ()) else ""
        default = f" Default: `{json.dumps(argument['default'])}`." if "default" in argument else ""
        lines.append(f"| `{name}` | {_type(argument)} | {note}{argument.get('description', '')}{default} |")
    return "\n".join(lines) + "\n"


def _type(argument: Json) -> str:
    if "enum" in argument:
        return ", ".join(f"`{value}`" for value in argument["enum"])
    return str(argument["type"])


if __name__ == "__main__":
    print(reference(), end="")
