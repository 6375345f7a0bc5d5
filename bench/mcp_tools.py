"""Each MCP tool on each transport, with Chromium as the host. Arguments: lengths in lines, or tools.

A trip is a call's duration minus the host worker's busy time during it. Calls alternate with those
of a bare SDK echo tool, over stdio or HTTP alike. The SDK's client makes both.
"""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TextIO

from mcp import StdioServerParameters, stdio_client

from bench.harness import generate_story, get_story_sizes, launch_studio, print_heading, print_row, run_relay
from bench.tool_calls import ToolCallScript
from tests.browser.pages import Studio, Tab
from tests.mcp_client.assistants import Assistant, build_mcp_parameters, connect_assistant
from tests.relay.local.apps import local_process, set_permissions
from tests.support.relay import Relay, reserve_port
from tests.support.waiting import is_listening, wait_until_blocking
from troperoom_mcp.tools.catalogue import TOOLS
from troperoom_mcp.tools.common.definition import Transport

ECHO = [sys.executable, str(Path(__file__).with_name("echo_server.py"))]
TRANSPORTS: dict[Transport, str] = {"stdio": "Invite link", "web": "HTTP", "local": "Local"}
MAX_CALLS = 15
SECONDS_PER_TOOL = 0.4
START_COUNT = 4
WATCH_WORKER = """window.busy = [];
window.Worker = class extends Worker {
    constructor(...given) {
        super(...given);
        this.addEventListener("message", () => busy.at(-1)[1] = performance.timeOrigin + performance.now());
    }
    postMessage(message) {
        busy.push([performance.timeOrigin + performance.now(), Infinity]);
        super.postMessage(message);
    }
}"""
IDLE = "busy.every(([, end]) => end < Infinity)"


@dataclass
class ClientPair:
    ours: Assistant
    bare: Assistant
    local: bool


@contextmanager
def run_http_echo_server() -> Iterator[str]:
    reservation, port = reserve_port()
    with reservation, subprocess.Popen([*ECHO, str(port)]) as server:
        try:
            wait_until_blocking(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


async def time_call(client: Assistant, tool: str, arguments: dict[str, object]) -> tuple[float, float]:
    """Return the call's start and end in milliseconds since the epoch, the clock that the page uses too."""
    start = time.time()
    await client.call_text(tool, **arguments)
    return start * 1000, time.time() * 1000


async def measure_tool(
    tab: Tab, clients: ClientPair, script: ToolCallScript, tool: str
) -> tuple[float, float, float]:
    """Return the first call's duration, the median trip and the median echo time, in milliseconds."""
    calls, echoes = [], []
    deadline = time.monotonic() + SECONDS_PER_TOOL
    while len(calls) < 2 or (len(calls) < MAX_CALLS and time.monotonic() < deadline):
        calls.append(
            await time_call(
                clients.ours, tool, await script.prepare_arguments(clients.ours, tool, clients.local)
            )
        )
        start, end = await time_call(clients.bare, "echo", {"text": "hello"})
        echoes.append(end - start)
    await tab.page.wait_for_function(f"() => {IDLE}", timeout=120_000)
    busy = await tab.page.evaluate("busy")
    trips = [end - start - sum(max(0, min(end, b) - max(start, a)) for a, b in busy) for start, end in calls]
    return calls[0][1] - calls[0][0], median(trips[1:]), median(echoes)


async def time_startup(processes: dict[str, StdioServerParameters], log: TextIO) -> None:
    best = dict.fromkeys(processes, float("inf"))
    for _ in range(START_COUNT):
        for name, process in processes.items():
            start = time.perf_counter()
            async with connect_assistant(stdio_client(process, log)) as started:
                await started.client.list_tools()
                best[name] = min(best[name], time.perf_counter() - start)
    print_heading("From start to the list of tools", "ms", "Times the bare server")
    for name, seconds in best.items():
        print_row(name, f"{seconds * 1000:.0f}", f"{seconds / next(iter(best.values())):.2f}")


async def time_tools(
    studio: Studio, relay: Relay, lines: int, bare: dict[str, Assistant], log: TextIO
) -> None:
    file, home = f"{lines}.trl", relay.data_dir.parent
    (relay.directory / file).write_text(generate_story(lines), "utf-8")
    tab = await studio.open_tab(f"{relay.url}/healthz", engine=True)
    await tab.page.add_init_script(WATCH_WORKER)
    await tab.page.goto(f"{relay.link}&file={file}")
    await tab.wait_until_analysed()
    session, agent = relay.start_session(file), relay.post("/api/agents", name="Muse")
    relay.http.put(f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "edit"})
    servers = {
        "stdio": stdio_client(build_mcp_parameters(session["invite"], home), log),
        "web": agent["url"],
        "local": stdio_client(local_process(relay, home), log),
    }
    async with AsyncExitStack() as stack:
        script = ToolCallScript(relay, file)
        pairs = {}
        for transport, server in servers.items():
            ours = await stack.enter_async_context(connect_assistant(server))
            await ours.client.list_tools()
            await ours.call_text("trl_session_info")
            pairs[transport] = ClientPair(
                ours, bare["http" if transport == "web" else "stdio"], transport == "local"
            )
        print_heading(
            f"{lines:,} lines",
            "First call, ms",
            *(f"{title}: trip, ms (echoes)" for title in TRANSPORTS.values()),
        )
        ratios: dict[Transport, list[float]] = {transport: [] for transport in TRANSPORTS}
        for tool in [name for name in sys.argv[1:] if name in TOOLS] or TOOLS:
            firsts, cells = [], dict.fromkeys(TRANSPORTS, "")
            for transport in TOOLS[tool].transports:
                first, trip, echo = await measure_tool(tab, pairs[transport], script, tool)
                firsts.append(first)
                ratios[transport].append(trip / echo)
                cells[transport] = f"{trip:.1f} ({trip / echo:.1f})"
            print_row(tool, f"{firsts[0]:.0f}", *cells.values())
        print_row(
            "Median, in echoes",
            "",
            *(f"{median(values):.1f}" if values else "" for values in ratios.values()),
        )
        for max_ratio in (2, 3):
            within = [
                f"{sum(ratio <= max_ratio for ratio in values)} of {len(values)}"
                for values in ratios.values()
            ]
            print_row(f"Within {max_ratio} echoes", "", *within)
    await tab.page.context.close()


async def main(relay: Relay, echo_url: str, log: TextIO) -> None:
    set_permissions(relay, reach=True, write=True)
    echo, home = StdioServerParameters(command=ECHO[0], args=ECHO[1:]), relay.data_dir.parent
    if not any(name in TOOLS for name in sys.argv[1:]):
        joining = build_mcp_parameters(relay.start_session()["invite"], home)
        await time_startup(
            {"Bare SDK server": echo, "mcp --join": joining, "mcp": local_process(relay, home)}, log
        )
    async with (
        launch_studio() as studio,
        connect_assistant(echo) as over_stdio,
        connect_assistant(echo_url) as over_http,
    ):
        for lines in get_story_sizes():
            await time_tools(studio, relay, lines, {"stdio": over_stdio, "http": over_http}, log)


if __name__ == "__main__":
    with (
        run_relay() as relay,
        run_http_echo_server() as url,
        (relay.data_dir / "mcp.log").open("w") as errors,
    ):
        asyncio.run(main(relay, url, errors))
