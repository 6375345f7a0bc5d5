"""Arguments as real clients send them: unused ones filled in, and containers as JSON text."""

import json
from dataclasses import replace

import pytest

from tests.mcp_client.assistants import connect_assistant
from tests.relay.agents.conftest import agent, new_agent
from tests.support.relay import STORY
from troperoom_mcp.connectors.websocket.connector import WebSocketConnector
from troperoom_mcp.server.core import build_server
from troperoom_mcp.tools.catalogue import get_transport_tools
from troperoom_mcp.tools.common.definition import ALL_TRANSPORTS

__all__ = ["agent", "new_agent"]


def build_echo_server(transport):
    """Return the transport's server, with tools that answer with the arguments that their handler gets."""

    async def echo_arguments(call, args):
        return {"args": args.model_dump(), "document": call.arguments.get("document")}

    tools = [replace(tool, handler=echo_arguments) for tool in get_transport_tools(transport).values()]
    return build_server(transport, lambda context: WebSocketConnector(None), tools=tools)


@pytest.mark.parametrize("transport", ALL_TRANSPORTS)
async def test_an_unused_optional_argument_counts_as_left_out(transport):
    async with connect_assistant(build_echo_server(transport)) as client:
        for tool in (await client.client.list_tools()).tools:
            required = dict.fromkeys(tool.input_schema.get("required", ()), "a.trl")
            expected = await client.call_json(tool.name, **required)
            for filler in (None, "", []):
                filled = dict.fromkeys(tool.input_schema["properties"], filler) | required
                assert await client.call_json(tool.name, **filled) == expected, (tool.name, filler)


@pytest.mark.parametrize(
    ("tool", "encoded", "decoded"),
    [
        ("trl_play_start", {"choices": '["left", 2]'}, {"choices": ["left", 2]}),
        ("trl_play_start", {"stats": "[]", "choices": "null"}, {}),
        (
            "trl_autoplay",
            {"stats": ['{"name": "a.B", "value": 1}'], "paths": "5"},
            {"stats": [{"name": "a.B", "value": 1}], "paths": 5},
        ),
        ("trl_suggest", {"status": " ", "page": "null"}, {}),
        ("trl_read_document", {"line_numbers": "true"}, {"line_numbers": True}),
    ],
)
async def test_json_text_is_decoded(tool, encoded, decoded):
    async with connect_assistant(build_echo_server("web")) as client:
        assert await client.call_json(tool, **encoded) == await client.call_json(tool, **decoded)


@pytest.mark.parametrize("text", ["null", "[1]", "{}", " ", "0"])
async def test_free_text_is_never_decoded(text):
    async with connect_assistant(build_echo_server("web")) as client:
        args = (await client.call_json("trl_edit", old=text, new=text))["args"]
    assert args["old"] == args["new"] == text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"edits": '[{"old": "ida"'}, "edits: expected an array, but got text that is not valid JSON"),
        ({"edits": ["ida"]}, "edits.0: expected an object"),
        ({"edits": "7"}, "edits: Input should be a valid list"),
        ({"old": "harbour", "new": None}, "needs both old and new"),
        ({"edits": [{"old": "harbour", "new": None}]}, "needs both old and new"),
        ({"old": "", "new": "pier"}, "needs both old and new"),
        ({"old": "harbour", "new": "pier", "reasn": ""}, "reasn: Extra inputs"),
    ],
)
async def test_a_malformed_edit_names_its_cause(live, agent, arguments, cause):
    async with agent.open_client() as muse:
        assert cause in await muse.call_error("trl_edit", **arguments)
        assert await muse.call_text("trl_read_document") == STORY


@pytest.mark.parametrize("encode", [list, json.dumps], ids=["array", "JSON text"])
@pytest.mark.parametrize("filler", [None, ""])
async def test_an_empty_new_deletes_only_beside_old(live, agent, filler, encode):
    unused = dict.fromkeys(("old", "new", "all", "text", "after", "before"), filler)
    edits = [unused | {"old": " [+Protagonist]", "new": ""}, unused | {"text": "_north", "after": "quay"}]
    async with agent.open_client() as muse:
        await muse.call_json(
            "trl_edit", old=filler, new=filler, all=filler, edits=encode(edits), document=filler
        )
        await muse.call_json("trl_edit", old=" @ harbour", new="", edits=encode([]), request_key=filler)
        text = await muse.call_text("trl_read_document")
    assert text == "char ida\n\nscene quay_north {\n  beat 1 {\n    ida\n  }\n}\n"


async def test_the_engine_gets_no_empty_filter(live, join):
    live.host.engine = lambda call: {"args": call["args"], "page": call["page"], "pages": 1}
    async with join(live.invite) as quill:
        result = await quill.call_json("trl_find", query="ida", kind="", page=None)
    assert (result["args"], result["page"]) == ({"query": "ida"}, 1)
