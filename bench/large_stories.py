"""What a large story or a long history costs its own room and the others. Linux only.

RELAY_PYTHON names the Python of another installation to measure, such as an earlier release.
"""

# ruff: noqa: ASYNC110, ASYNC240 - the benchmark polls and reads /proc between measurements

import asyncio
import random
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from websockets.asyncio.client import connect

from bench.harness import generate_story, print_heading, print_row
from tests.support.peer import Peer
from tests.support.relay import Relay
from troperoom_protocol import frames
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import IdRange, Item, Update, read_state_vector

STORY_BYTES = 5_000_000
KEYSTROKES = 2_600_000
CLIENT = 7
# The history is typed far faster than a person could.
LIMITS = {"messages_per_second": 10**6, "time_share": 100}


class RequestOnlyPeer(Peer):
    """Keeps no replica, so that the benchmark's own process does not delay the room that it times."""

    state_vector = b"\0"

    async def connect(self, wait: bool = True) -> Peer:
        self.socket = await connect(
            self.entry["socket"], subprotocols=[frames.SUBPROTOCOL], max_size=None, proxy=None
        )
        self._reader = asyncio.create_task(self._read_frames(self.socket))
        await self.request("flush")
        return self

    async def _handle_sync(self, reader: frames.Reader) -> None:
        if reader.read_uint() == frames.STEP1:
            self.state_vector = reader.read_bytes()


async def measure_other_room(typist: Peer, work: Callable[[], Awaitable[object]]) -> tuple[str, str]:
    """Return the duration of `work`, and the longest wait for a keystroke's acknowledgement meanwhile."""
    started, task, longest_wait = time.perf_counter(), asyncio.ensure_future(work()), 0.0
    while not task.done():
        sent = time.perf_counter()
        await typist.type_text("x", at=0)
        await typist.request("flush")
        longest_wait = max(longest_wait, time.perf_counter() - sent)
        await asyncio.sleep(0.01)
    task.result()
    return f"{time.perf_counter() - started:.1f}", f"{longest_wait * 1000:.0f}"


async def measure_large_story(relay: Relay) -> None:
    sample = generate_story(20_000).encode("ascii", "ignore").decode()
    text = (sample * (STORY_BYTES // len(sample) + 1))[:STORY_BYTES]
    (path := relay.directory / "large.trl").write_text(text)
    typist = await Peer(relay.open_document()).connect()
    host: RequestOnlyPeer

    async def open_story() -> None:
        nonlocal host
        host = RequestOnlyPeer(await asyncio.to_thread(relay.open_document, path.name))
        await host.connect()

    async def request_full_sync() -> None:
        await host.send(frames.encode_sync_frame(frames.STEP1, b"\0"))
        await host.request("flush")

    async def save_to_file(expected_position: int) -> None:
        while (await host.request("info"))["saved"]["position"] < expected_position:
            await asyncio.sleep(0.05)

    async def replace_all() -> None:
        await host.send_update(replacement)
        await save_to_file((await host.request("flush"))["position"])

    async def reindent_on_disk() -> None:
        position = (await host.request("flush"))["position"]
        path.with_suffix(".new").replace(path)
        await save_to_file(position + 1)

    print_heading("In a story of 5 MB", "Seconds", "Another room's worst wait, ms")
    print_row("First opening", *await measure_other_room(typist, open_story))
    [file_client] = read_state_vector(host.state_vector)
    starts = [match.start() for match in re.finditer("ent|er_|ent|cha|bea|age|the", text)]
    items = [
        Item(CLIENT, 3 * n, 3, (file_client, at + 2), (file_client, at + 3), "THE")
        for n, at in enumerate(starts)
    ]
    replacement = write_update(Update(items, [IdRange(file_client, at, 3) for at in starts]))
    print_row(f"Replace-all, {len(starts):,} matches", *await measure_other_room(typist, replace_all))
    reindented, count = re.subn(r"(?m)^  ", "\t", path.read_text())
    path.with_suffix(".new").write_text(reindented)
    print_row(f"Re-indenting {count:,} lines on disk", *await measure_other_room(typist, reindent_on_disk))
    print_row("Sending it to a newcomer", *await measure_other_room(typist, request_full_sync))
    await asyncio.gather(host.abort_connection(), typist.abort_connection())
    typist = await Peer(relay.restart().open_document()).connect()
    print_row("Reopening", *await measure_other_room(typist, open_story))
    await asyncio.gather(host.abort_connection(), typist.abort_connection())


def generate_keystrokes() -> Iterator[bytes]:
    """Yield updates of 50 keystrokes. One in ten is a backspace, and the cursor jumps every 200."""
    rng, text = random.Random(1), generate_story(2000).encode("ascii", "ignore").decode()
    next_clocks: list[int | None] = []
    deleted: set[int] = set()
    typed: list[int] = []
    for number in range(KEYSTROKES // 50):
        items, deletions = [], []
        if next_clocks and number % 4 == 0:
            typed = [
                next(
                    clock
                    for clock in iter(lambda: rng.randrange(len(next_clocks)), None)
                    if clock not in deleted
                )
            ]
        for _ in range(50):
            if len(typed) > 1 and rng.random() < 0.1:
                deleted.add(clock := typed.pop())
                deletions.append(IdRange(CLIENT, clock, 1))
                continue
            clock, left = len(next_clocks), typed[-1] if typed else None
            next_clocks.append(right := None if left is None else next_clocks[left])
            if left is not None:
                next_clocks[left] = clock
            origins = (None if origin is None else (CLIENT, origin) for origin in (left, right))
            items.append(Item(CLIENT, clock, 1, *origins, text[clock % len(text)]))
            typed.append(clock)
        yield write_update(Update(items, sorted(deletions)))


def read_memory_megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


async def measure_long_history(relay: Relay) -> None:
    (relay.directory / "long.trl").touch()
    host = await RequestOnlyPeer(relay.open_document("long.trl")).connect()
    for number, update in enumerate(generate_keystrokes()):
        await host.send_update(update)
        if number % 20 == 0:
            await host.request("flush")
    await host.request("edit", key="line", changes=[{"text": "// a grateful word\n"}])
    edit = await host.request(
        "edit", key="word", changes=[{"old": "a grateful word", "new": "a joyful word"}]
    )
    await host.abort_connection()
    relay.restart()
    started = time.perf_counter()
    host = await RequestOnlyPeer(relay.open_document("long.trl")).connect()
    opening_seconds, pid = time.perf_counter() - started, relay.process.pid
    await host.request("keep_version")
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    resident, started = read_memory_megabytes(pid, "VmRSS"), time.perf_counter()
    assert (await host.request("revert", positions=[edit["position"]]))["changed"]
    revert_seconds, peak = time.perf_counter() - started, read_memory_megabytes(pid, "VmHWM")
    print_heading(
        f"After {KEYSTROKES:,} keystrokes", "Seconds", "Added memory, MB", "Relay's peak memory, MB"
    )
    print_row("Reopening", f"{opening_seconds:.2f}", "", f"{resident:.0f}")
    print_row("Reverting one word", f"{revert_seconds:.3f}", f"{peak - resident:.0f}", f"{peak:.0f}")
    await host.abort_connection()


if __name__ == "__main__":
    for name, measure in {"story": measure_large_story, "history": measure_long_history}.items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            with TemporaryDirectory() as home, closing(Relay(Path(home), limits=LIMITS)) as server:
                asyncio.run(measure(server.start()))
