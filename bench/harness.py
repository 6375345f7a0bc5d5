"""Helpers that the benchmarks share: a story, a relay, a host in Chromium, and Markdown tables."""

import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

from playwright.async_api import async_playwright, expect

from bench.engine_stories import generate_serial
from tests.browser.pages import Studio
from tests.engine.stories import read_corpus_files
from tests.support.browsers import find_chromium
from tests.support.relay import Relay
from trl_engine.data import get_examples_directory, get_starter_corpus_directory

BRANCHING_EXAMPLE = "the_night_signal.trl"


def get_story_sizes() -> list[int]:
    """Return story lengths in lines: the numbers on the command line, or a small and a large default."""
    return [int(argument) for argument in sys.argv[1:] if argument.isdigit()] or [200, 20_000]


def generate_story(lines: int) -> str:
    """Return a generated story of about `lines` lines that ends with the branching example."""
    ending = (get_examples_directory() / BRANCHING_EXAMPLE).read_text("utf-8")
    return (
        generate_serial(read_corpus_files(Path(get_starter_corpus_directory())), lines - ending.count("\n"))
        + ending
    )


@contextmanager
def run_relay() -> Iterator[Relay]:
    """Run a relay with default settings, except that agents' calls are not rate-limited."""
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Relay(Path(home), limits={"agent_calls_per_minute": 10**6})) as relay,
    ):
        yield relay.start()


@asynccontextmanager
async def launch_studio() -> AsyncIterator[Studio]:
    expect.set_options(timeout=120_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium())
        await browser.new_context()
        yield Studio(browser)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
