"""One link between two nodes cannot starve the others."""

import asyncio
from itertools import count
from types import SimpleNamespace

from websockets.frames import Frame, Opcode

from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close
from troperoom_relay.cluster.links import Link, Peer


def create_links():
    peer = Peer()
    return peer, Link(peer, b"busy", asyncio.Event()), Link(peer, b"quiet", asyncio.Event())


def test_a_backlog_on_one_link_does_not_delay_another():
    peer, busy, quiet = create_links()
    for _ in range(100_000):
        busy.send(b"flood")
    quiet.send(b"keystroke")
    message = peer.take_message()
    assert b"keystroke" in message
    assert message.count(b"flood") < 5000


def test_only_the_link_that_overflows_is_closed():
    peer, busy, _ = create_links()
    payload = bytes(2**24)
    for _ in range(8):
        busy.send(payload)
    assert list(peer.links) == [b"quiet"]
    assert len(peer.take_message()) < 100

    peer, busy, _ = create_links()
    for _ in range(8):
        busy.deliver_message(payload)
    assert list(peer.links) == [b"quiet"]


async def test_other_tasks_run_while_a_backlog_is_consumed(monkeypatch):
    monkeypatch.setattr("troperoom_relay.cluster.links.time", SimpleNamespace(monotonic=count().__next__))
    _, busy, _ = create_links()
    for data in (b"first", b"second", None):
        busy.deliver_message(data)
    events = []
    asyncio.get_running_loop().call_soon(events.append, "other task")
    await busy.consume_messages(events.append)
    assert events == [b"first", "other task", b"second"]


async def test_input_limits_hold_through_a_tunnel(make_cluster, start_live_session, connect):
    first, second, _ = make_cluster()
    live = await start_live_session(first)
    guest = await connect(second.join_session(live.invite))
    await guest.type_text("x" * 2**20)
    await wait_until(lambda: live.host.text == guest.text)
    guest.socket.transport.write(Frame(Opcode.PONG, b"").serialize(mask=True) * 100_000)
    assert await guest.wait_for_close() == Close.too_slow

    await live.host.request("require_approval", on=True)
    waiting = await connect(second.join_session(live.invite), wait=False)
    await waiting.type_text("y" * 2**20)
    assert await waiting.wait_for_close() == 1009
