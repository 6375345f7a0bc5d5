import asyncio
import json
import signal

import pytest

from tests.support.anchors import Anchors
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.spans import Anchor


async def test_an_edit_reaches_everyone_and_the_file(live, agent):
    guest = await live.connect_guest()
    async with agent.open_client() as muse:
        answer = await muse.call_json("trl_edit", old="harbour", new="lighthouse 🌊")
    expected = STORY.replace("harbour", "lighthouse 🌊")
    assert answer["name"] == live.path.name
    assert answer["changed"] == [{"line": 5, "end_line": 5, "text": "    ida @ lighthouse 🌊"}]
    assert answer["new_errors"] == []
    await wait_until(lambda: guest.text == live.host.text == live.path.read_text() == expected)


async def test_people_see_the_cursor_where_the_agent_works(live, agent):
    await live.host.type_text("// 物語 🎭\n", at=0)
    await live.host.request("flush")
    async with agent.open_client() as muse:
        await muse.call_json("trl_insert", text=" 🌊", after="harbour")
    [state] = (await wait_until(lambda: live.host.presence)).values()
    assert (state["user"]["name"][:4], state["user"]["kind"]) == ("Muse", "agent")
    at = Anchors(live.host.doc).resolve_anchor(Anchor(**state["cursor"]["head"]))
    assert live.host.text[:at].endswith("harbour 🌊")


async def test_someone_typing_in_the_same_line_keeps_their_text_and_cursor(live, agent):
    guest = await live.connect_guest()
    at = STORY.index(" @ ")
    unsent = guest.edit_locally(at, at, "_lund")
    cursor = Anchors(guest.doc).create_anchor(at + 5)
    async with agent.open_client() as muse:
        await muse.call_json("trl_edit", old="    ida @ harbour\n", new="    ida @ pier\n")
    await guest.send_update(unsent)
    await wait_until(
        lambda: guest.text == live.host.text == STORY.replace("ida @ harbour", "ida_lund @ pier")
    )
    assert Anchors(guest.doc).resolve_anchor(cursor) == at + 5


async def test_insertions(live, agent):
    async with agent.open_client() as muse:
        await muse.call_json("trl_insert", text="// end\r\n")
        await muse.call_json("trl_insert", text="// start\n", before="char ida")
        assert await muse.call_text("trl_read_document") == f"// start\n{STORY}// end\n"


async def test_several_edits_are_atomic(live, agent):
    edits = [{"old": "ida", "new": "eva", "all": True}, {"text": "_north", "after": "quay"}]
    async with agent.open_client() as muse:
        failure = await muse.call_error("trl_edit", edits=[*edits, {"old": "harbor", "new": "x"}])
        assert failure.startswith("no_match: Nothing was changed. Edit 3 of 3")
        assert failure.endswith("line 5:\n    eva @ harbour")
        assert "lines 1, 5" in await muse.call_error("trl_edit", old="ida", new="eva")
        assert await muse.call_text("trl_read_document") == STORY
        answer = await muse.call_json("trl_edit", edits=edits)
    assert [run["line"] for run in answer["changed"]] == [1, 3, 5]
    assert live.host.text == STORY.replace("ida", "eva").replace("quay", "quay_north")


async def test_the_result_lists_only_the_errors_that_the_edit_introduced(live, agent):
    await live.host.type_text("old!\n")
    await live.host.request("flush")
    async with agent.open_client() as muse:
        answer = await muse.call_json("trl_insert", text="new!\n", before="scene")
    assert [error["line"] for error in answer["new_errors"]] == [3]
    assert answer["errors_in_story"] == 2


async def test_an_edit_is_applied_without_validation_while_the_host_is_disconnected(live, agent):
    await live.host.abort_connection()
    async with agent.open_client() as muse:
        answer = await muse.call_json("trl_insert", text="// more\n")
        assert await muse.call_text("trl_read_document") == STORY + "// more\n"
    assert answer["new_errors"] is None
    assert "not checked" in answer["note"]


async def test_a_retry_is_applied_once_even_after_a_crash(relay, start_live_session, new_agent):
    agent = new_agent(await start_live_session(relay))
    once = {"text": "// once\n", "request_key": "k1"}
    async with agent.open_client() as muse:
        answers = await asyncio.gather(*(muse.call_json("trl_insert", **once) for _ in range(5)))
    assert sorted(answer["repeated"] for answer in answers) == [False, True, True, True, True]
    await asyncio.to_thread(relay.restart, signal.SIGKILL)
    async with agent.open_client() as muse:
        again = await muse.call_json("trl_insert", **once)
        assert (again["repeated"], again["changed"]) == (True, answers[0]["changed"])
        assert await muse.call_error_code("trl_insert", text="// other\n", request_key="k1") == "key_reused"
        assert await muse.call_text("trl_read_document") == STORY + "// once\n"


async def test_parallel_edits_are_each_applied_once(live, agent):
    async with agent.open_client() as muse:
        await asyncio.gather(
            *(muse.call_json("trl_insert", text=f"// é{n}\n", before="scene") for n in range(20))
        )
    assert sorted(line for line in live.host.text.split("\n") if "é" in line) == sorted(
        f"// é{n}" for n in range(20)
    )


@pytest.mark.parametrize("everyone", [True, False])
async def test_a_muted_agent_cannot_edit(live, agent, everyone):
    whom = None if everyone else agent.id
    async with agent.open_client() as muse:
        await live.host.request("mute", participant=whom, on=True)
        assert await muse.call_error_code("trl_insert", text="x") == "muted"
        assert await muse.call_text("trl_read_document") == STORY
        await live.host.request("mute", participant=whom, on=False)
        await muse.call_json("trl_insert", text="x")


async def test_a_crlf_file_stays_crlf(shared_relay, story, start_live_session, new_agent):
    story.write_bytes(b"char a\r\nchar b\r\n")
    live = await start_live_session(shared_relay, story.name)
    await live.host.type_text("char c")
    await live.host.request("flush")
    async with new_agent(live).open_client() as muse:
        await muse.call_json("trl_edit", old="a\r\nchar b", new="a\r\nchar x\r\nchar b")
    assert live.host.text == "char a\nchar x\nchar b\nchar c"
    await wait_until(lambda: story.read_bytes() == b"char a\r\nchar x\r\nchar b\r\nchar c")


@pytest.mark.parametrize(
    "arguments",
    [{}, {"old": "ida"}, {"old": "", "new": "x"}, {"old": "a", "new": "b", "edits": [{"text": "c"}]}],
)
async def test_invalid_arguments_change_nothing(live, agent, arguments):
    async with agent.open_client() as muse:
        assert await muse.call_error_code("trl_edit", **arguments) == "bad_request"
        assert await muse.call_text("trl_read_document") == STORY


async def test_a_lone_surrogate_is_refused(live, agent):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "trl_insert", "arguments": {"text": "half \ud83c"}, "_meta": meta}
    headers = {
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "trl_insert",
    }
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    response = await asyncio.to_thread(live.relay.anonymous.post, agent.url, content=call, headers=headers)
    assert response.json()["error"] == {"code": -32700, "message": "Parse error"}
    assert (await live.host.request("read"))["text"] == STORY
