"""`troperoom agent --serve`."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from tests.agent.scripted import stream_call, stream_text
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_agent.tasks import serve_tasks
from troperoom_protocol.errors import AppError


@asynccontextmanager
async def run_worker(start_agent, url):
    async with start_agent(url) as worker:
        task = asyncio.create_task(serve_tasks(worker))
        try:
            yield task
        finally:
            task.cancel()
            await asyncio.wait([task])


async def submit_task_and_wait(live, agent, instruction):
    agent_task = await live.host.request("ask_agent", agent=agent.id, instruction=instruction)

    async def get_reply():
        return next(
            a["reply"] for a in (await live.host.request("list_asks"))["asks"] if a["id"] == agent_task["id"]
        )

    return await wait_until(get_reply)


async def test_each_request_gets_one_reply_even_if_the_model_fails(start_agent, agent, live, model):
    model.script += [
        (400, "no such model"),
        stream_call("trl_reply", text="By tool."),
        stream_text("In words."),
    ]
    async with run_worker(start_agent, agent.url):
        assert "answered 400: no such model. No change was" in await submit_task_and_wait(live, agent, "One")
        assert await submit_task_and_wait(live, agent, "Two") == "By tool."
        assert await submit_task_and_wait(live, agent, "Three") == "In words."
    assert "By tool." in str(model.requests[-1]["messages"])


async def test_a_cancelled_request_makes_no_edit(start_agent, agent, live, model):
    cancelled = threading.Event()
    model.script += [[cancelled, *stream_call("trl_insert", text="late")], stream_text("Next.")]
    async with run_worker(start_agent, agent.url):
        agent_task = await live.host.request("ask_agent", agent=agent.id, instruction="Add")
        await wait_until(lambda: model.requests)
        await live.host.request("cancel_ask", id=agent_task["id"])
        cancelled.set()
        assert await submit_task_and_wait(live, agent, "Again") == "Next."
    assert (await live.host.request("read"))["text"] == STORY


async def test_the_worker_retries_until_its_agent_is_deleted(
    start_agent, relay, start_live_session, new_agent, model, capsys
):
    live = await start_live_session(relay)
    agent = new_agent(live, None)
    model.script += [stream_text("First."), stream_text("Second.")]
    async with run_worker(start_agent, agent.url) as task:
        await wait_until(lambda: "press Connect" in capsys.readouterr().out)
        agent.connect(live)
        assert await submit_task_and_wait(live, agent, "One") == "First."
        await asyncio.to_thread(relay.restart)
        assert await submit_task_and_wait(await start_live_session(relay), agent, "Two") == "Second."
        relay.http.delete(f"/api/agents/{agent.id}")
        with pytest.raises(AppError, match="No agent has this URL"):
            await asyncio.wait_for(task, WAIT_TIMEOUT_SECONDS)
