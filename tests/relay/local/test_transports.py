"""What every transport has: the further tools, prompts, resources and the log."""

import pytest
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import MCPError

from tests.mcp_client.assistants import build_mcp_parameters, connect_assistant
from tests.relay.local.apps import QUILL, local_process, read_files, write_files
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from trl_engine.data import read_primer
from troperoom_mcp.tools.catalogue import get_transport_tools

MARKER = "xyzzy_marker"


def web_agent(app, session):
    agent = app.post("/api/agents", name="Quill")
    app.http.put(f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "edit"})
    return agent["url"]


@pytest.fixture(params=["local", "web", "stdio"])
async def way_in(request, app, open_tab, tmp_path):
    """The transport, a server for `assistant`, and the file that gets its process's stderr."""
    await open_tab(app)
    transport, errors = request.param, tmp_path / "stderr.log"
    with errors.open("w") as stderr:
        if transport == "web":
            yield transport, web_agent(app, app.start_session()), errors
        else:
            local = transport == "local"
            process = (
                local_process(app, tmp_path)
                if local
                else build_mcp_parameters(app.start_session()["invite"], tmp_path)
            )
            yield transport, stdio_client(process, stderr), errors


async def test_tools_prompts_and_resources_are_logged_without_their_arguments(app, way_in):
    transport, server, errors = way_in
    async with connect_assistant(server, client_info=QUILL) as quill:
        client = quill.client
        assert "Characters: ida" in await quill.call_text("trl_outline")
        assert (await quill.call_json("trl_find", query="IDA"))["matches"][0]["kind"] == "char"
        assert (await quill.call_json("trl_trace", target="harbour"))["routes"][0]["nodes"] == [
            "ida",
            "harbour",
        ]

        assert [p.title for p in (await client.list_prompts()).prompts] == ["Write a scene", "Revise a scene"]
        for name in ("write_scene", "revise_scene"):
            [message] = (await client.get_prompt(name, {"scene": "quay", "direction": MARKER})).messages
            assert all(part in message.content.text for part in ("ida @ harbour", read_primer(), MARKER))
        [message] = (await client.get_prompt("write_scene", {"scene": MARKER})).messages
        assert "no such scene yet" in message.content.text
        with pytest.raises(MCPError, match=r"not_found.*quay"):
            await client.get_prompt("revise_scene", {"scene": MARKER})
        resources = (await client.list_resources()).resources
        assert [(await client.read_resource(r.uri)).contents[0].text for r in resources] == [
            STORY,
            read_primer(),
        ]
        with pytest.raises(MCPError):
            await client.read_resource(f"troperoom://story/{MARKER}")

        for name, tool in get_transport_tools(transport).items():
            schema = tool.get_schema(transport)
            if name != "trl_wait_for_request":
                await client.call_tool(name, dict.fromkeys(schema.get("required", ()), MARKER))
            await client.call_tool(name, dict.fromkeys([*schema["properties"], MARKER], MARKER))
        await client.call_tool(MARKER, {MARKER: MARKER})
    await wait_until(lambda: 'outcome="unknown_tool"' in app.log)
    assert MARKER not in app.log + errors.read_text()
    lines = [line for line in app.log.splitlines() if f'transport="{transport}"' in line]
    assert sum("tool call" in line for line in lines) == 4 + 2 * len(get_transport_tools(transport)) - (
        transport != "stdio"
    )
    assert sum(" prompt " in line for line in lines) == 4
    assert sum("resource read" in line for line in lines) == 3
    assert all(part in lines[1] for part in ('client="Quill"', 'tool="trl_find"', '["query"]', "ms=", '"ok"'))
    assert len(errors.read_text().splitlines()) == (0 if transport == "web" else len(lines))


async def test_a_web_agent_renames_within_its_story_only(app, open_tab):
    write_files(app, {"story.trl": f'import "cast.trl"\n{STORY}ida -- tom\n', "cast.trl": "char tom\n"})
    tab = await open_tab(app)
    async with connect_assistant(web_agent(app, app.start_session())) as quill:
        assert (await quill.call_json("trl_rename", symbol="ida", new_name="ines"))["uses"] == {
            "story.trl": 3
        }
        assert await quill.call_error_code("trl_rename", symbol="tom", new_name="tim") == "other_files"
        assert await quill.call_error_code("trl_list_files") == "unknown_tool"
    await tab.request("flush")
    assert tab.text.endswith("ines -- tom\n") and read_files(app)["cast.trl"] == "char tom\n"
