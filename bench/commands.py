"""Each command from start to exit, the best of a few runs. Arguments: lengths in lines, or commands."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench.harness import generate_story, get_story_sizes, print_heading, print_row, run_relay
from tests.mcp_client.assistants import build_home_environment
from tests.support.relay import Relay
from trl_engine.data import get_starter_corpus_directory

MAX_RUNS = 3
SECONDS_PER_COMMAND = 1
STORY_COMMANDS = [
    *([name] for name in ("validate", "suggest", "shape", "eval", "drams", "symbols", "links")),
    *([name] for name in ("format", "report")),
    ["explain", "chekhovs_gun"],
    ["query", "$c [+Protagonist]"],
    ["describe", "odile"],
    ["play", "--json"],
    ["play", "--auto"],
]
OTHER_COMMANDS = [
    ["--help"],
    ["version"],
    ["grammar"],
    ["corpus"],
    ["define", "Protagonist"],
    ["gate", "corpus/trl/tropes/bonds/found_family.trl"],
    ["selfcheck", "corpus"],
    ["assemble", "corpus"],
    ["bundle", "corpus", "--out", "bundle"],
    ["config", "show"],
    ["doctor"],
    ["backup", "backup", "--data-dir", "data"],
]


def time_command(home: Path, arguments: list[str]) -> str:
    # Allow bytecode caching, as in an installed package.
    environment = os.environ | build_home_environment(home) | {"PYTHONDONTWRITEBYTECODE": ""}
    times: list[float] = []
    while len(times) < MAX_RUNS and sum(times) < SECONDS_PER_COMMAND:
        (home / "backup").unlink(missing_ok=True)
        start = time.perf_counter()
        run = subprocess.run([sys.executable, *arguments], cwd=home, env=environment, capture_output=True)
        times.append(time.perf_counter() - start)
        # Status 1 with an empty stderr means that a check failed, not the command.
        if run.returncode > 1 or (run.returncode and run.stderr):
            sys.exit(f"{arguments} failed: {run.stderr.decode()}")
    return f"{min(times) * 1000:.0f}"


def time_relay_start(relay: Relay) -> str:
    times = []
    for _ in range(MAX_RUNS):
        relay.stop()
        start = time.perf_counter()
        relay.start()
        times.append(time.perf_counter() - start)
    return f"{min(times) * 1000:.0f}"


def main(relay: Relay) -> None:
    home, selected = relay.directory.parent, {word for word in sys.argv[1:] if not word.isdigit()}
    shutil.copytree(get_starter_corpus_directory(), home / "corpus")
    files = [relay.directory / f"{lines}.trl" for lines in get_story_sizes()]
    for file in files:
        file.write_text(generate_story(int(file.stem)), "utf-8")
    print_heading("Command", *(f"{lines:,} lines, ms" for lines in get_story_sizes()))
    for name, *extra_args in STORY_COMMANDS:
        if not selected or name in selected:
            times = [time_command(home, ["-m", "troperoom", name, str(file), *extra_args]) for file in files]
            print_row(" ".join([name, *(word for word in extra_args if word.startswith("--"))]), *times)
    print_heading("Command", "ms")
    print_row("(Python alone)", time_command(home, ["-c", ""]))
    for command in OTHER_COMMANDS:
        if not selected or command[0] in selected:
            print_row(command[0], time_command(home, ["-m", "troperoom", *command]))
    if not selected or "serve" in selected:
        print_row("serve, until it listens", time_relay_start(relay))


if __name__ == "__main__":
    with run_relay() as relay:
        main(relay)
