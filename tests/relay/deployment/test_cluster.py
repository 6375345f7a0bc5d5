"""Several relays on real PostgreSQL and Redis."""

import asyncio
import json
import re
import signal
import time
from contextlib import suppress
from itertools import count, cycle

import httpx2
import pytest
from mcp import Client
from websockets.exceptions import WebSocketException

from tests.support.peer import Peer
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import AppError, Close


def replace_port(node, address):
    return re.sub(r":\d+/", f":{node.port}/", address, count=1)


def connect_agent(node, session):
    agent = node.post("/api/agents", name="Muse")
    grant = f"/api/sessions/{session}/agents/{agent['id']}"
    assert node.http.put(grant, json={"access": "edit"}).is_success
    return agent["url"], grant


async def test_a_host_a_guest_and_an_agent_on_three_nodes_work_together(
    make_cluster, start_live_session, connect
):
    first, second, third = make_cluster()
    live = await start_live_session(first)
    live.host.engine = lambda call: {"diagnostics": [], "seen": live.host.text}
    guest = await connect(second.join_session(live.invite, "Ida"))
    url, grant = connect_agent(second, live.id)
    await guest.type_text("// guest\n")
    await guest.request("flush")
    async with Client(replace_port(third, url)) as agent:
        assert not (await agent.call_tool("trl_edit", {"old": "quay", "new": "pier"})).is_error
        expected = STORY.replace("quay", "pier") + "// guest\n"
        assert json.loads((await agent.call_tool("trl_validate", {})).content[0].text)["seen"] == expected
        await wait_until(lambda: guest.text == live.host.text == first.story.read_text() == expected)

        live.host.engine, calls = None, len(live.host.get_messages("call"))
        in_flight = asyncio.create_task(agent.call_tool("trl_eval", {}))
        await wait_until(lambda: len(live.host.get_messages("call")) > calls)
        assert second.http.delete(grant).is_success
        assert "revoked" in (await in_flight).content[0].text
    await live.host.request("decide", participant=guest.id, decision="remove")
    assert await guest.wait_for_close() == Close.removed
    guest.entry["socket"] = replace_port(third, guest.entry["socket"])
    assert await (await guest.connect(wait=False)).wait_for_close() == Close.removed


class Writers:
    """A host, a guest and an agent who keep working, and try the next node whenever theirs fails."""

    def __init__(self, nodes, host, guest, agent_url):
        self.nodes = nodes
        self.acknowledged = {"host": [], "guest": [], "agent": []}
        self.peers = {"host": Peer(host), "guest": Peer(guest)}
        self.peers["host"].engine = lambda call: {"diagnostics": []}
        self.tasks = [asyncio.create_task(self._type_lines(name, n)) for n, name in enumerate(self.peers)]
        self.tasks.append(asyncio.create_task(self._call_tools(agent_url)))

    def _cycle_nodes(self, first):
        # A balancer's health check keeps clients off a node that is down or frozen.
        return (node for node in cycle(self.nodes[first:] + self.nodes[:first]) if node in self.nodes)

    async def _type_lines(self, name, first):
        peer, numbers = self.peers[name], count()
        for node in self._cycle_nodes(first):
            with suppress(OSError, WebSocketException, AppError):
                await peer.abort_connection()
                peer.entry["socket"] = replace_port(node, peer.entry["socket"])
                await peer.connect(wait=False)
                await peer.request("serve" if name == "host" else "flush")
                while True:
                    await peer.type_text(line := f"<{name}{next(numbers)}>\n", at=0)
                    await peer.request("flush")
                    self.acknowledged[name].append(line)
                    await asyncio.sleep(0.02)  # Typing pace.
            await asyncio.sleep(0.1)  # Reconnection pace.

    async def _call_tools(self, url):
        headers = {"accept": "application/json, text/event-stream"}
        async with httpx2.AsyncClient(headers=headers, timeout=6, trust_env=False) as http:
            for node in self._cycle_nodes(2):
                # A call whose outcome is unknown is retried with the same request_key.
                line = f"<agent{len(self.acknowledged['agent'])}>\n"
                call = {"name": "trl_insert", "arguments": {"text": line, "request_key": line.strip()}}
                request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
                with suppress(httpx2.TransportError):
                    if '"isError":false' in (await http.post(replace_port(node, url), json=request)).text:
                        self.acknowledged["agent"].append(line)
                await asyncio.sleep(0.1)  # Calling pace.

    async def wait_for_progress(self):
        goals = {name: len(lines) + 3 for name, lines in self.acknowledged.items()}
        await wait_until(lambda: all(len(self.acknowledged[name]) >= goal for name, goal in goals.items()))

    async def stop(self):
        for task in self.tasks:
            assert task.cancel(), task.exception()
        for peer in self.peers.values():
            await peer.abort_connection()


async def kill_the_rooms_node(writers, owner, postgres, redis):
    writers.nodes.remove(owner)
    owner.stop(signal.SIGKILL)


async def pause_the_rooms_node_past_its_lease(writers, owner, postgres, redis):
    writers.nodes.remove(owner)
    owner.process.send_signal(signal.SIGSTOP)
    # The host's own socket is to the frozen node; Studio gives up on a silent one as well.
    await writers.peers["host"].abort_connection()
    await writers.wait_for_progress()
    owner.process.send_signal(signal.SIGCONT)
    await wait_until(lambda: owner.anonymous.get("/readyz").json().get("rooms") == 0)
    writers.nodes.append(owner)


async def restart_redis(writers, owner, postgres, redis):
    redis.stop()
    await wait_until(lambda: owner.anonymous.get("/readyz").status_code == 503)
    await asyncio.to_thread(redis.start)


async def restart_postgresql(writers, owner, postgres, redis):
    postgres.stop()
    await wait_until(lambda: owner.anonymous.get("/readyz").status_code == 503)
    await asyncio.to_thread(postgres.start)


@pytest.mark.parametrize(
    "fault", [kill_the_rooms_node, pause_the_rooms_node_past_its_lease, restart_redis, restart_postgresql]
)
async def test_no_acknowledged_edit_is_lost_or_doubled(make_cluster, connect, postgres, redis, fault):
    nodes = make_cluster()
    owner, survivor = nodes[0], nodes[1]
    holder = await connect(owner.open_document())  # Keeps the room on the first node.
    session = owner.start_session()
    agent_url, _ = connect_agent(owner, session["id"])
    writers = Writers(list(nodes), dict(holder.entry), owner.join_session(session["invite"]), agent_url)
    try:
        await writers.wait_for_progress()
        await fault(writers, owner, postgres, redis)
        service_back = time.monotonic()
        await writers.wait_for_progress()
        print(f"editing resumed after {time.monotonic() - service_back:.1f} s")
    finally:
        await writers.stop()
    reader = await connect(survivor.open_document())
    acknowledged = [line for lines in writers.acknowledged.values() for line in lines]
    assert {reader.text.count(line) for line in acknowledged} == {1}
    await wait_until(lambda: survivor.story.read_text() == reader.text)


async def test_a_large_paste_reaches_many_guests_on_another_node(make_cluster, start_live_session, connect):
    """The guests' frames together exceed Redis's output buffer limit for one subscriber."""
    first, second, _ = make_cluster()
    live = await start_live_session(first)
    guests = [await connect(second.join_session(live.invite)) for _ in range(12)]
    await live.host.type_text(pasted := "x" * 5_000_000)
    await live.host.request("flush")
    for guest in guests:
        await guest.request("flush")
        assert guest.text == STORY + pasted
