import json
import re
from pathlib import Path

import pytest

from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import STORY
from troperoom_mcp.connectors.websocket.connector import WebSocketConnector
from troperoom_mcp.reference import render_reference
from troperoom_mcp.server.core import MAX_ANSWER_LENGTH, build_server
from troperoom_mcp.tools.catalogue import TOOLS
from troperoom_mcp.tools.common.paging import get_text_page
from troperoom_protocol.errors import AppError


def test_the_reference_is_current():
    published = (Path(__file__).parents[2] / "docs/reference/tools.md").read_text()
    assert published == render_reference(), "run: python -m troperoom_mcp.reference > docs/reference/tools.md"


@pytest.mark.parametrize("tool", TOOLS.values(), ids=lambda tool: tool.name)
def test_every_tool_is_described_in_plain_schema(tool):
    schema = tool.get_schema("web")
    assert 20 < len(tool.description) < 2048
    assert all(argument["description"] for argument in schema["properties"].values())
    assert not re.search(r'"\$ref"|"\$defs"|"null"|"maxLength"|"maxItems"', json.dumps(schema))


async def test_read_document_includes_the_latest_keystroke(live, join):
    async with join(live.invite) as quill:
        for key in "né物🎭":
            await live.host.type_text(key)
            await live.host.request("info")
            assert await quill.call_text("trl_read_document") == live.host.text


async def test_read_document_selects_a_scene_or_line_range(live, join):
    live.host.engine = lambda call: {"line": 3, "end_line": 7} if call["args"] == {"name": "quay"} else {}
    async with join(live.invite) as quill:
        assert await quill.call_text("trl_read_document", scene="quay") == STORY[STORY.index("scene") :]
        assert await quill.call_text("trl_read_document", end_line=1) == "char ida [+Protagonist]\n"
        assert await quill.call_text("trl_read_document", start_line=6, line_numbers=True) == "6\t  }\n7\t}\n"
        assert "the last is 7" in await quill.call_error("trl_read_document", start_line=8)
        assert "not both" in await quill.call_error("trl_read_document", start_line=1, scene="quay")
        assert "before start_line" in await quill.call_error("trl_read_document", start_line=3, end_line=2)


@pytest.mark.parametrize("text", ["char é\n" * 20_000, "x" * 100_000], ids=["lines", "one line"])
def test_concatenated_pages_equal_the_text(text):
    pages = [get_text_page(text, 1)]
    while f"page={len(pages) + 1}" in pages[-1]:
        pages.append(get_text_page(text, len(pages) + 1))
    assert max(map(len, pages)) < MAX_ANSWER_LENGTH
    assert "".join(page.rpartition("\n[Page")[0] for page in pages) == text
    with pytest.raises(AppError, match=f"the last is {len(pages)}"):
        get_text_page(text, len(pages) + 1)


async def test_an_engine_page_names_the_next_page(live, join):
    live.host.engine = lambda call: {"page": call["page"], "pages": 2, "args": call["args"]}
    async with join(live.invite) as quill:
        first = await quill.call_json("trl_corpus", bucket="plot")
        assert (first["args"], "page=2" in first["next"]) == ({"bucket": "plot"}, True)
        assert await quill.call_json("trl_corpus", page=2) == {"page": 2, "pages": 2, "args": {}}


async def test_invalid_calls_name_the_cause(live, join):
    async with join(live.invite) as quill:
        assert await quill.call_error("trl_explain", name="Gun") == (
            "bad_request: trope: Field required; name: Extra inputs are not permitted. "
            "trl_explain takes page, trope."
        )
        assert "trl_validate" in await quill.call_error("trl_validat")


async def test_middleware_wraps_each_call_outermost_first():
    errors = []

    async def record_errors(call, call_next):
        try:
            return await call_next(call)
        except AppError as error:
            errors.append((call.tool.name, error.code))
            raise

    async def deny_call(call, call_next):
        raise AppError("forbidden")

    async with connect_assistant(
        build_server("stdio", lambda context: WebSocketConnector(None), [record_errors, deny_call])
    ) as quill:
        assert await quill.call_error_code("trl_eval") == "forbidden"
    assert errors == [("trl_eval", "forbidden")]
