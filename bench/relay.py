"""Our relay against three peers, under one load generator. Arguments pick loads by a part of their name."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from tests.support.relay import Relay, reserve_port
from tests.support.waiting import is_listening, wait_until_blocking

PEERS = Path(__file__).with_name("peers")
Endpoint = dict[str, str]
RunningServer = tuple[int, Callable[[int, int], list[Endpoint]]]
"""A server's process id, and a function from a room's number and size to its clients' endpoints."""

Load = tuple[int, int, dict[str, object]]
"""The room count, the clients per room, and the load generator's options."""

LOADS: dict[str, Load] = {
    "1 room of 200, 100 typing": (1, 200, {"load": "typing", "typists": 100, "seconds": 4}),
    "1 room of 50, 20 typing": (1, 50, {"load": "typing", "typists": 20, "seconds": 8}),
    "100 rooms of 5, 2 typing": (100, 5, {"load": "typing", "typists": 2, "seconds": 10}),
    "a lone typist": (1, 2, {"load": "typing", "typists": 1, "seconds": 8}),
    "joining after 100,000 edits": (1, 43, {"load": "joining", "edits": 100_000}),
    "2,000 idle sockets": (10, 201, {"load": "idle"}),
}


@contextmanager
def run_our_relay() -> Iterator[RunningServer]:
    # Every client comes from one address, so this one limit is lifted.
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Relay(Path(home), limits={"joins_per_minute": 10**6})) as relay,
    ):

        def create_endpoints(room: int, size: int) -> list[Endpoint]:
            (relay.directory / (file := f"room{room}.trl")).touch()
            invite = relay.start_session(file)["invite"]
            entries = [
                relay.open_document(file),
                *(relay.join_session(invite, f"Guest {n}") for n in range(1, size)),
            ]
            return [{"url": entry["socket"]} for entry in entries]

        yield relay.start().process.pid, create_endpoints


@contextmanager
def run_peer(command: list[str], names_room_in_messages: bool = False) -> Iterator[RunningServer]:
    reservation, port = reserve_port()
    environment = os.environ | {"HOST": "127.0.0.1", "PORT": str(port)}

    def create_endpoints(room: int, size: int) -> list[Endpoint]:
        endpoint = {"url": f"ws://127.0.0.1:{port}/room{room}"}
        return [endpoint | {"prefix": f"room{room}"} if names_room_in_messages else endpoint] * size

    quiet = subprocess.DEVNULL
    with (
        reservation,
        subprocess.Popen(command, cwd=PEERS, env=environment, stdout=quiet, stderr=quiet) as server,
    ):
        try:
            wait_until_blocking(lambda: is_listening(port))
            yield server.pid, create_endpoints
        finally:
            server.kill()


SERVERS = {
    "Troperoom": run_our_relay,
    "y-websocket": partial(run_peer, ["node", "node_modules/@y/websocket-server/src/server.js"]),
    "Hocuspocus": partial(run_peer, ["node", "hocuspocus.mjs"], names_room_in_messages=True),
    "pycrdt-websocket": partial(run_peer, [sys.executable, "pycrdt_server.py"]),
}


def measure_load(server: str, load: Load) -> dict[str, float]:
    """Return the load generator's figures, or an empty dict if the server failed under `load`."""
    rooms, size, options = load
    with SERVERS[server]() as (pid, create_endpoints):
        plan = options | {"pid": pid, "rooms": [create_endpoints(room, size) for room in range(rooms)]}
        result = subprocess.run(
            ["node", "load.mjs"], cwd=PEERS, input=json.dumps(plan), capture_output=True, text=True
        )
    if result.returncode:
        print(f"{server} failed: {result.stderr[-400:]}", file=sys.stderr)
    return json.loads(result.stdout or "{}")


def time_commit() -> float:
    """Return the median milliseconds of a durable SQLite commit, ten a second. The peers store nothing."""
    with tempfile.TemporaryDirectory() as home, closing(sqlite3.connect(Path(home, "db"))) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (data)")
        times = []
        for _ in range(30):
            time.sleep(0.1)
            start = time.perf_counter()
            with database:
                database.execute("INSERT INTO log VALUES ('x')")
            times.append(time.perf_counter() - start)
    return median(times) * 1000


def main(filters: list[str], rounds: int) -> None:
    print(f"| Load | Measure | {' | '.join(SERVERS)} | Best peer ÷ ours |\n{'|---' * (len(SERVERS) + 3)}|")
    for load in (name for name in LOADS if not filters or any(part in name for part in filters)):
        runs = [{server: measure_load(server, LOADS[load]) for server in SERVERS} for _ in range(rounds)]
        for name in runs[0]["Troperoom"]:
            own, *others = (median(run[server].get(name, float("inf")) for run in runs) for server in SERVERS)
            figures = " | ".join(f"{value:,.{0 if value >= 100 else 1}f}" for value in (own, *others))
            print(f"| {load} | {name} | {figures} | {min(others) / own:.2f} |", flush=True)
    print(f"\nOne commit: {time_commit():.2f} ms")


if __name__ == "__main__":
    main(sys.argv[1:], int(os.environ.get("ROUNDS", "1")))
