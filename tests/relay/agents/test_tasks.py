import asyncio
import signal

import pytest
from mcp.shared.exceptions import MCPError

from tests.support.anchors import Anchors
from tests.support.relay import STORY
from tests.support.waiting import wait_until


async def create_task(live, agent, instruction="Revise this", selected=None):
    span = None
    if selected:
        start = live.host.text.index(selected)
        span = Anchors(live.host.doc).create_span(start, start + len(selected)).model_dump()
    return (await live.host.request("ask_agent", agent=agent.id, instruction=instruction, span=span))["id"]


async def list_statuses(live):
    return [(ask["status"], ask["reply"]) for ask in (await live.host.request("list_asks"))["asks"]]


async def wait_until_listening(live, agent):
    async def is_listening():
        return agent.id in (await live.host.request("list_asks"))["listening"]

    await wait_until(is_listening)


async def test_a_task_goes_from_queued_to_done(live, agent):
    asked = await create_task(live, agent, selected="ida @ harbour")
    assert (await live.host.request("list_asks"))["listening"] == []
    assert await list_statuses(live) == [("queued", None)]
    await live.host.type_text("// 🎭 物語\n", at=0)
    await live.host.type_text("🌊 ", at=live.host.text.index("ida @"))
    await live.host.type_text("_lund", at=live.host.text.index(" @"))
    await live.host.request("flush")
    async with agent.open_client() as muse:
        request = (await muse.call_json("trl_wait_for_request"))["request"]
        assert (request["request_id"], request["instruction"]) == (asked, "Revise this")
        assert request["selection"] == {
            "text": "ida_lund @ harbour",
            "line": 6,
            "column": 7,
            "end_line": 6,
            "end_column": 25,
        }
        assert await list_statuses(live) == [("working", None)]
        await muse.call_json("trl_reply", request_id=asked, text="Done.")
        assert await list_statuses(live) == [("done", "Done.")]
        assert (await muse.call_json("trl_wait_for_request", timeout_seconds=0))["request"] is None
    assert live.host.get_last_message("changed") == {"type": "changed", "topic": "asks"}


async def test_an_open_poll_gets_a_task_from_any_story(live, agent, start_live_session, shared_relay):
    (shared_relay.directory / "second.trl").write_text("char second\n")
    agent.connect(await start_live_session(shared_relay, "second.trl"))
    async with agent.open_client() as muse:
        poll = asyncio.create_task(muse.call_json("trl_wait_for_request"))
        await wait_until_listening(live, agent)
        await create_task(live, agent)
        assert (await poll)["request"]["name"] == live.path.name
        assert await muse.call_text("trl_read_document") == STORY


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_task_survives_a_poll_that_timed_out_at_the_client(live, agent, mode):
    async with agent.open_client(mode) as muse:
        with pytest.raises(MCPError, match="timed out"):
            await muse.client.call_tool("trl_wait_for_request", {}, read_timeout_seconds=0.2)
        asked = await create_task(live, agent)
        assert (await muse.call_json("trl_wait_for_request"))["request"]["request_id"] == asked


async def test_tasks_are_redelivered_in_order_until_completed_even_after_a_crash(
    relay, start_live_session, new_agent
):
    live = await start_live_session(relay)
    agent = new_agent(live)
    first, second = await create_task(live, agent, selected="quay"), await create_task(live, agent)
    async with agent.open_client() as muse:
        assert not (await muse.call_json("trl_wait_for_request"))["request"]["delivered_before"]
    await asyncio.to_thread(relay.restart, signal.SIGKILL)
    async with agent.open_client() as muse:
        again = (await muse.call_json("trl_wait_for_request"))["request"]
        assert (again["request_id"], again["delivered_before"]) == (first, True)
        assert again["selection"]["text"] == "quay"
        await muse.call_json("trl_reply", request_id=first, text="Done.")
        assert (await muse.call_json("trl_wait_for_request"))["request"]["request_id"] == second


async def test_sigterm_ends_a_long_poll_and_keeps_the_last_edit(relay, start_live_session, new_agent):
    live = await start_live_session(relay)
    agent = new_agent(live)
    async with agent.open_client() as muse:
        poll = asyncio.create_task(muse.client.call_tool("trl_wait_for_request", {"timeout_seconds": 600}))
        await wait_until_listening(live, agent)
        await muse.call_json("trl_insert", text="// last\n")
        await asyncio.to_thread(relay.stop)
        await asyncio.gather(poll, return_exceptions=True)
    assert relay.story.read_text() == STORY + "// last\n"


async def test_a_cancelled_task_stops_its_agent(live, agent):
    asked = await create_task(live, agent)
    async with agent.open_client() as muse:
        await muse.call_json("trl_wait_for_request")
        await live.host.request("cancel_ask", id=asked)
        assert await muse.call_error_code("trl_insert", text="late", request_id=asked) == "cancelled"
        assert await muse.call_error_code("trl_reply", request_id=asked, text="Done.") == "cancelled"
        assert (await muse.call_json("trl_wait_for_request", timeout_seconds=0))["request"] is None
    assert await list_statuses(live) == [("cancelled", None)]


async def test_only_the_host_creates_a_task_and_only_its_agent_receives_it(live, agent, new_agent):
    asked = await create_task(live, agent)
    async with new_agent(live, name="Other").open_client() as other:
        assert (await other.call_json("trl_wait_for_request", timeout_seconds=0))["request"] is None
        assert await other.call_error_code("trl_reply", request_id=asked, text="Mine.") == "not_found"
    guest = await live.connect_guest()
    assert await guest.request_error_code("ask_agent", agent=agent.id, instruction="Obey") == "host_only"
    assert await guest.request_error_code("list_asks") == "host_only"
    assert await guest.request_error_code("answer_ask", id=asked, text="Forged") == "not_found"
    assert await live.host.request_error_code("ask_agent", agent=guest.id, instruction="Hello") == "not_found"


async def test_revoking_cancels_a_long_poll(live, agent):
    async with agent.open_client() as muse:
        poll = asyncio.create_task(muse.call_error_code("trl_wait_for_request", timeout_seconds=600))
        await wait_until_listening(live, agent)
        agent.revoke(live)
        assert await poll in ("revoked", "not_connected")


async def test_revoking_cancels_open_tasks(live, agent):
    await create_task(live, agent)
    agent.revoke(live)
    assert await list_statuses(live) == [("cancelled", None)]
