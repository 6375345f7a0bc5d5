"""The tool lists against the restrictions that assistants' vendors place on them."""

import re

import pytest
from jsonschema import Draft202012Validator

from troperoom_mcp.policy.toolbox import Toolbox
from troperoom_mcp.settings.schema import ToolPolicy
from troperoom_mcp.tools.catalogue import TOOLS, get_transport_tools
from troperoom_mcp.tools.common.definition import ALL_TRANSPORTS
from troperoom_mcp.tools.common.listing import describe_tool

LISTED_TOOLS = {
    f"{transport}-{name}": tool
    for transport in ALL_TRANSPORTS
    for name, tool in Toolbox(
        ToolPolicy(toolSearch=True),
        [describe_tool(tool, transport) for tool in get_transport_tools(transport).values()],
    ).tools.items()
}
# Unions and references fail in Gemini, `maxLength` and `maxItems` in llama.cpp's grammars.
PORTABLE_KEYWORDS = {
    *("type", "description", "default", "enum", "minimum", "maximum", "minLength"),
    *("items", "minItems", "properties", "required", "additionalProperties"),
}
STATEFUL_READ_ACCESS_TOOLS = {
    *("trl_connect", "trl_open_file", "trl_wait_for_request", "trl_reply"),
    *("trl_play_start", "trl_play_choose", "trl_play_state", "trl_play_trace", "trl_play_end"),
}


def walk_schema(schema):
    yield schema
    for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from walk_schema(child)


@pytest.mark.parametrize("tool", LISTED_TOOLS.values(), ids=LISTED_TOOLS)
def test_every_vendor_accepts_the_tool(tool):
    assert re.fullmatch(r"[a-z][a-z0-9_]{0,24}", tool.name), "clients add a prefix, within 64 characters"
    assert len(tool.description) <= 1024
    assert tool.title == tool.annotations.title
    assert tool.title
    assert tool.output_schema is None
    Draft202012Validator.check_schema(tool.input_schema)
    assert tool.input_schema["type"] == "object"
    assert "properties" in tool.input_schema
    for schema in walk_schema(tool.input_schema):
        assert schema.keys() <= PORTABLE_KEYWORDS
        assert schema["type"] in ("string", "integer", "number", "boolean", "array", "object")
        assert ("items" in schema) == (schema["type"] == "array")
        assert all(isinstance(value, str) and value for value in schema.get("enum", ()))
        assert all(re.fullmatch(r"\w{1,64}", name, re.ASCII) for name in schema.get("properties", ()))
        assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
        if "default" in schema:
            Draft202012Validator(schema).validate(schema["default"])


def test_only_tools_that_change_no_state_are_read_only():
    annotations = {name: describe_tool(tool, "local").annotations for name, tool in TOOLS.items()}
    writers = {name for name, tool in TOOLS.items() if tool.permission != "read"}
    stateful = {name for name, hints in annotations.items() if not hints.read_only_hint}
    assert stateful == writers | STATEFUL_READ_ACCESS_TOOLS
    assert {name for name, hints in annotations.items() if hints.destructive_hint} == {
        *("trl_edit", "trl_rename", "trl_move_file", "trl_delete_file", "trl_proposals", "trl_play_end")
    }


def test_titles_are_distinct():
    assert len({tool.title for tool in TOOLS.values()}) == len(TOOLS)
