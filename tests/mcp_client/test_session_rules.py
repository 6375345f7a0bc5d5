import asyncio
import shutil
import signal

import pytest

from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def list_assistants(live):
    return [p for p in live.host.state["participants"] if p["kind"] == "mcp"]


async def wait_for_join_request(live):
    [requester] = await wait_until(lambda: live.host.state["host"]["knocks"])
    return requester["id"]


async def test_the_client_joins_on_the_first_call_with_read_access(live, join):
    async with join(live.invite) as quill:
        await quill.client.list_tools()
        assert (await live.host.request("info"))["participants"][1:] == []
        info = await quill.call_json("trl_session_info")
        assert info["you"] == {"name": "Quill", "kind": "mcp", "access": "read", "muted": False}
        assert (info["name"], len(info["participants"])) == (live.path.name, 2)
        await wait_until(lambda: list_assistants(live))
        assert "web agent" in await quill.call_error("trl_edit", old="ida", new="eva")
    await wait_until(lambda: not list_assistants(live))


async def test_a_join_request_reports_progress_and_outlives_a_timeout(live, join):
    await live.host.request("require_approval", on=True)
    async with join(live.invite, timeout=0.2) as quill:
        progress = []

        async def record_progress(done, total, message):
            progress.append(message)

        join_request = asyncio.create_task(wait_for_join_request(live))
        while "Waiting for the host to admit you" not in progress:
            result = await quill.client.call_tool("trl_read_document", {}, progress_callback=record_progress)
            assert result.is_error
            assert result.content[0].text.startswith("waiting: Still waiting")
        await live.host.request("decide", participant=await join_request, decision="admit")

        async def is_admitted():
            return (await quill.client.call_tool("trl_read_document", {})).content[0].text == STORY

        await wait_until(is_admitted)


async def test_a_waiting_call_resumes_after_admission(live, join):
    await live.host.request("require_approval", on=True)
    async with join(live.invite) as quill:
        read_task = asyncio.create_task(quill.call_text("trl_read_document"))
        await live.host.request("decide", participant=await wait_for_join_request(live), decision="admit")
        assert await read_task == STORY


@pytest.mark.parametrize(("decision", "code"), [("decline", "declined"), ("remove", "removed")])
async def test_a_decision_outlasts_a_restart_but_not_the_session(live, join, decision, code):
    await live.host.request("require_approval", on=True)
    async with join(live.invite) as quill:
        call = asyncio.create_task(quill.call_error_code("trl_eval"))
        requester = await wait_for_join_request(live)
        if decision == "remove":
            await live.host.request("decide", participant=requester, decision="admit")
            await wait_until(lambda: live.host.get_last_message("call"))
        await live.host.request("decide", participant=requester, decision=decision)
        assert await call == await quill.call_error_code("trl_read_document") == code
    await live.host.request("require_approval", on=False)
    async with join(live.invite) as quill:
        assert await quill.call_error_code("trl_read_document") == code
        await live.host.request("end_session")
        await live.host.request("start_session")
        assert await quill.call_text("trl_read_document") == STORY


async def test_an_invite_works_in_each_session_until_it_is_replaced(live, join):
    async with join(live.invite) as quill:
        await quill.call_text("trl_read_document")
        await live.host.request("end_session")
        for _ in range(2):
            assert await quill.call_error_code("trl_read_document") == "ended"
        async with join(live.invite) as restarted:
            assert "start the live session" in await restarted.call_error("trl_validate")
        await live.host.request("start_session")
        assert await quill.call_text("trl_read_document") == STORY
    await live.host.request("replace_invite", access="edit")
    async with join(live.invite) as quill:
        assert await quill.call_error_code("trl_read_document") == "bad_invite"


async def test_the_next_call_works_after_a_relay_restart(relay, start_live_session, join):
    live = await start_live_session(relay)
    async with join(live.invite, timeout=2 * WAIT_TIMEOUT_SECONDS) as quill:
        await live.host.type_text("// kept\n")
        await live.host.request("flush")
        assert await quill.call_text("trl_read_document") == STORY + "// kept\n"
        await asyncio.to_thread(relay.stop, signal.SIGKILL)
        read_task = asyncio.create_task(quill.call_text("trl_read_document"))
        await asyncio.to_thread(relay.start)
        assert await read_task == STORY + "// kept\n"

        await asyncio.to_thread(relay.stop)
        shutil.rmtree(relay.data_dir)
        await asyncio.to_thread(relay.start)
        assert await quill.call_error_code("trl_read_document") == "bad_invite"


async def test_an_unreachable_relay_gives_an_error_with_instructions(make_relay, join):
    async with join(f"{make_relay().url}/join/a.b") as quill:
        failure = await quill.call_error("trl_read_document")
    assert failure.startswith("unavailable: No Troperoom relay answers")
    assert "start the live session" in failure


async def test_parallel_engine_calls_queue_at_the_concurrency_limit(live, join):
    async with join(live.invite) as quill:
        calls = asyncio.gather(*(quill.call_json("trl_define", term=f"t{n}") for n in range(10)))
        await wait_until(lambda: len(live.host.get_messages("call")) == 4)
        live.host.engine = lambda call: call["args"]
        for call in live.host.get_messages("call"):
            await live.host.send_control(type="reply", id=call["id"], result=call["args"])
        assert await calls == [{"term": f"t{n}"} for n in range(10)]


async def test_two_processes_of_one_assistant_share_its_engine_slots(live, join):
    live.host.engine = lambda call: {}
    async with join(live.invite) as one, join(live.invite) as two:
        assert (
            await asyncio.gather(*(q.call_json("trl_eval") for q in (one, two) for _ in range(8)))
            == [{}] * 16
        )
        assert len(await wait_until(lambda: list_assistants(live))) == 1


async def test_cancellation_reaches_the_host(live, join):
    async with join(live.invite) as quill:
        call_task = asyncio.create_task(quill.call_json("trl_eval"))
        call = await wait_until(lambda: live.host.get_last_message("call"))
        call_task.cancel()
        assert (await wait_until(lambda: live.host.get_last_message("cancel")))["id"] == call["id"]
        await live.host.abort_connection()
        assert await quill.call_error_code("trl_eval") == "host_away"
