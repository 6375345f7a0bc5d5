"""The engine natively, through the bridge that the page calls, with a corpus of 300 tropes.

Each figure is the least CPU time of several runs. bench/engine_browser.py does the same in Chromium.
"""

import gc
import json
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

from bench.engine_stories import SIZES, STORIES, Files, build_large_corpus, insert_event
from trl_engine.api import bridge

Operation = dict[str, object]
Send = Callable[[list[Operation]], tuple[float, list[str]]]
"""Runs operations in turn. Gives the milliseconds that they took, and their replies."""
ANALYSES = ("suggest", "eval", "drams")
# The same at every size: the least of fewer runs is larger, which would inflate the ratios.
RUNS = 5


class Timings(NamedTuple):
    scratch: float
    after_edit: float
    analyses: float
    repeated: float
    firings: int
    replies: list[str]


def send_natively(operations: list[Operation]) -> tuple[float, list[str]]:
    start = time.process_time()
    replies = [bridge.handle_request(json.dumps(operation)) for operation in operations]
    return (time.process_time() - start) * 1000, replies


def build_operations(text: str | None, *methods: str) -> list[Operation]:
    story: list[Operation] = [] if text is None else [{"op": "story", "path": "story.trl", "text": text}]
    return story + [{"op": "call", "method": method} for method in methods]


def parse_results(replies: list[str]) -> list[Any]:
    return [json.loads(reply)["result"] for reply in replies]


def measure_story(send: Send, story: str, runs: int) -> Timings:
    """Also checks that the answers after an edit are those from scratch."""
    scratch, after_edit, analyses, repeated = [], [], [], []
    for _ in range(runs):
        send(build_operations("", "validate"))
        scratch.append(send(build_operations(insert_event(story, 0), "validate"))[0])
    for run in range(1, runs + 1):
        text = insert_event(story, run)
        elapsed, diagnostics = send(build_operations(text, "validate"))
        after_edit.append(elapsed)
        elapsed, analysis_replies = send(build_operations(None, *ANALYSES))
        analyses.append(elapsed)
        repeated.append(send(build_operations(None, *ANALYSES))[0])
    send(build_operations("", "validate", "eval"))
    if send(build_operations(text, "validate", *ANALYSES))[1] != diagnostics + analysis_replies:
        raise SystemExit("The answers after an edit differ from those from scratch.")
    [evaluated] = parse_results(analysis_replies[1:2])
    firings = len(evaluated["fired"]) + sum(rule["firings"] for rule in evaluated.get("omitted", ()))
    return Timings(
        min(scratch), min(after_edit), min(analyses), min(repeated), firings, diagnostics + analysis_replies
    )


def generate_stories(files: Files) -> dict[tuple[str, int], str]:
    return {(name, lines): write(files, lines, 2) for name, write in STORIES.items() for lines in SIZES}


def print_timings(send: Send, texts: dict[tuple[str, int], str]) -> dict[tuple[str, int], Timings]:
    print("| Story | Lines | validate, ms | after an edit, ms | Ratio | suggest + eval + drams, ms ", end="")
    print("| repeated, ms | Firings |\n|---|---|---|---|---|---|---|---|")
    timings = {}
    for (name, lines), text in texts.items():
        row = timings[name, lines] = measure_story(send, text, RUNS)
        ratio = row.scratch / row.after_edit
        print(f"| {name} | {lines:,} | {row.scratch:.1f} | {row.after_edit:.1f} | {ratio:.1f} ", end="")
        print(f"| {row.analyses:.0f} | {row.repeated:.1f} | {row.firings:,} |", flush=True)
    print(
        "\n| Ten times the story | validate | after an edit | suggest + eval + drams | Size of the answers |"
    )
    print("|---|---|---|---|---|")
    for name in STORIES:
        small, large = ([*timings[name, n][:3], sum(map(len, timings[name, n].replies))] for n in SIZES[-2:])
        ratios = [f"{b / a:.1f}" for a, b in zip(small, large, strict=True)]
        print(f"| {name} | {' | '.join(ratios)} |")
    return timings


def measure_peak_megabytes(text: str) -> float:
    send_natively(build_operations("", "validate", "eval"))
    gc.collect()
    tracemalloc.start()
    send_natively(build_operations(text, "validate", *ANALYSES))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    files = build_large_corpus()
    elapsed, replies = send_natively([{"op": "corpus", "files": files}])
    print(f"Loading {parse_results(replies)[0]['count']} tropes: {elapsed:.0f} ms\n")
    texts = generate_stories(files)
    print_timings(send_natively, texts)
    print(f"\n| Peak memory, MB | {SIZES[-2]:,} lines | {SIZES[-1]:,} lines | Ratio |\n|---|---|---|---|")
    for name in STORIES:
        small, large = (measure_peak_megabytes(texts[name, lines]) for lines in SIZES[-2:])
        print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
