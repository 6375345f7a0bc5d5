"""Random editing through drops, restarts and crashes."""

import asyncio
import json
import random
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import AppError


class YjsPeer:
    async def start_process(self, entry):
        script = Path(__file__).with_name("yjs") / "peer.mjs"
        pipe = asyncio.subprocess.PIPE
        self.process = await asyncio.create_subprocess_exec(
            "node", script, entry["socket"], stdin=pipe, stdout=pipe
        )
        return self

    async def run_command(self, command, **args):
        self.process.stdin.write(json.dumps({"command": command, **args}).encode() + b"\n")
        return json.loads(await self.process.stdout.readline())

    async def apply_splice(self, where, remove, insert):
        return (await self.run_command("splice", where=where, remove=remove, insert=insert))["removed"]

    async def read_text(self):
        return (await self.run_command("read"))["text"]

    async def go_offline(self):
        await self.run_command("drop")
        await self.run_command("disconnect")

    async def go_online(self):
        await self.run_command("connect")


class PycrdtPeer:
    def __init__(self, peer):
        self.peer = peer

    async def apply_splice(self, where, remove, insert):
        index = int(where * len(self.peer.text))
        removed = self.peer.text[index : index + remove]
        await self.peer.type_text(insert, index, len(removed))
        return removed

    async def read_text(self):
        return self.peer.text

    async def go_offline(self):
        await self.peer.abort_connection()

    async def go_online(self):
        await self.peer.abort_connection()
        await self.peer.connect(wait=False)


@pytest.mark.parametrize("seed", [1, 2])
async def test_five_peers_end_with_the_same_text(relay, start_live_session, seed):
    rng = random.Random(seed)
    relay.story.write_text("")
    live = await start_live_session(relay)
    yjs = [await YjsPeer().start_process(relay.join_session(live.invite, f"Yjs {n}")) for n in range(2)]
    peers = [*yjs, *map(PycrdtPeer, [live.host, await live.connect_guest(), await live.connect_guest()])]
    # Every character is typed once, so the final text says exactly what was lost or doubled.
    alphabet = [chr(first + n) for first in (0x100, 0x4E00, 0x20000) for n in range(600)]
    rng.shuffle(alphabet)
    typed, removed = set(), set()
    try:
        for step in range(1, 500):
            peer, choice = rng.choice(peers), rng.random()
            if step % 170 == 0:
                await asyncio.to_thread(relay.restart, rng.choice([signal.SIGTERM, signal.SIGKILL]))
            elif choice < 0.05:
                await peer.go_offline()
            elif choice < 0.2:
                await peer.go_online()
            else:
                insert = "".join(alphabet.pop() for _ in range(rng.randint(0, 3)))
                typed |= set(insert)
                removed |= set(await peer.apply_splice(rng.random(), rng.choice([0, 0, 0, 1, 3]), insert))
        for peer in peers:
            await peer.go_online()

        async def all_agree():
            texts = {await peer.read_text() for peer in peers} | {relay.story.read_text()}
            return len(texts) == 1 and sorted(texts.pop()) == sorted(typed - removed)

        await wait_until(all_agree)
        assert len(typed - removed) > 100
    finally:
        for peer in yjs:
            peer.process.stdin.close()
            await peer.process.wait()


async def test_twenty_crashes_lose_and_double_no_acknowledged_edit(relay, start_live_session, connect):
    rng = random.Random(7)
    live = await start_live_session(relay)
    entries = [relay.open_document(), relay.join_session(live.invite)]
    acknowledged = []

    async def type_until_the_crash(peer, label):
        with suppress(ConnectionError, AppError):
            for n in range(100_000):
                await peer.type_text(line := f"<{label}.{n}>\n")
                await peer.request("flush")
                acknowledged.append(line)
                if peer.id == live.host.id and n % 3 == 0:
                    await peer.start_request("save")

    for crash in range(20):
        # New replicas each time: what was acknowledged has to come from the relay alone.
        peers = [await connect(entry) for entry in entries]
        lines = peers[0].text.splitlines(keepends=True)
        assert len(lines) - lines.count("\n") == len(set(lines) - {"\n"})
        assert set(acknowledged) <= set(lines)
        typing_tasks = [
            asyncio.create_task(type_until_the_crash(p, f"{crash}.{n}")) for n, p in enumerate(peers)
        ]
        target_count = len(acknowledged) + rng.randint(5, 40)
        await wait_until(lambda target_count=target_count: len(acknowledged) >= target_count)
        relay.stop(signal.SIGKILL)
        await asyncio.gather(*typing_tasks)
        await asyncio.to_thread(relay.start)

    host = await connect(entries[0])
    assert (await host.request("save"))["problem"] is None
    saved = relay.story.read_text()
    assert saved.startswith(STORY)
    assert all(saved.count(line) == 1 for line in acknowledged)
