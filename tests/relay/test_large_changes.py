"""A large change runs in a thread, costs what it changes, and leaves the room's order of messages intact."""

import asyncio
import random
import re
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.relay.review.stories import sync_text
from tests.relay.review.test_revert_properties import AGENT, PERSON, Model
from tests.support.relay import STORY
from tests.support.splices import apply_splices
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_project.text.splices import Splice, diff_lines, diff_text, splice_text
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.run_table import RunTable
from troperoom_relay.room.hub import Hub
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings
from troperoom_relay.storage.files.base import Account


def create_story(line_count):
    return "".join(f"  ida @ 港{number} // the tide\n" for number in range(line_count))


def reindent_text(text):
    return re.sub(r"(?m)^  ", "\t", text)


@pytest.fixture
def lookups(monkeypatch):
    """A list that grows by one for each lookup of a run, which every operation on a sequence makes."""
    calls, find_run = [], RunTable.find_run
    monkeypatch.setattr(RunTable, "find_run", lambda runs, key: calls.append(key) or find_run(runs, key))
    return calls


async def test_another_room_commits_while_an_outside_change_is_applied(tmp_path, monkeypatch):
    (large := tmp_path / "large.trl").write_text(text := create_story(2000))
    (tmp_path / "small.trl").write_text(STORY)
    is_applying, may_finish, apply = threading.Event(), threading.Event(), TextDocument.apply_update

    def apply_slowly(document, accepted, *args, **options):
        if len(accepted.inserted) == 2000:
            is_applying.set()
            assert may_finish.wait(WAIT_TIMEOUT_SECONDS)
        apply(document, accepted, *args, **options)

    async def insert_comment(_text):
        return [Splice(0, 0, "// new\n")]

    monkeypatch.setattr(TextDocument, "apply_update", apply_slowly)
    settings, host = Settings(data_dir=tmp_path / ".data"), Account(id="host", name="Host")
    hub = Hub(Services(settings, tmp_path, get_starter_corpus_directory(), get_examples_directory()))
    async with (
        hub.running(),
        hub.open_room(await hub.get_document_id(host, "large.trl"), host) as large_room,
        hub.open_room(await hub.get_document_id(host, "small.trl"), host) as small_room,
    ):
        large.write_text(reindent_text(text))
        await wait_until(is_applying.is_set)
        await small_room.document.editor.edit_text(host.id, insert_comment)
        assert (small_room.log.text, large_room.log.text) == ("// new\n" + STORY, text)
        may_finish.set()
        await wait_until(lambda: large_room.log.text == reindent_text(text))


async def test_typing_behind_a_replace_all_keeps_its_order_and_reopening_replays_neither(
    relay, start_live_session
):
    relay.story.write_text(text := create_story(15_000))
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    await live.host.request("add_comment", quote="港14000 ", text="Here.")
    await guest.send_update(
        apply_splices(guest.doc, diff_text(text[:60_000], text[:60_000].replace("the", "our")))
    )
    for key in "// typed":
        await asyncio.gather(guest.type_text(key), live.host.type_text(key, at=0))
    expected = "depyt //" + text[:60_000].replace("the", "our") + text[60_000:] + "// typed"
    assert await sync_text(live.host, guest) == (await live.connect_guest()).text == expected
    with closing(sqlite3.connect(relay.data_dir / "troperoom.sqlite")) as database:
        await wait_until(lambda: database.execute("SELECT snapshot_position FROM documents").fetchone()[0])
    host = await live.connect(relay.restart(signal.SIGKILL).open_document())
    assert host.text == expected
    assert (await host.request("list_comments", placed=True))["threads"][0]["line"] == 14_001


def test_ten_times_the_splices_cost_about_ten_times_the_lookups(lookups):
    counts = []
    for line_count in (500, 5000):
        model = Model(0)
        model.apply_splices(PERSON, Splice(0, 0, text := create_story(line_count)))
        lookups.clear()
        model.apply_splices(AGENT, *diff_text(text, reindent_text(text).replace("tide", "wind")))
        counts.append(len(lookups))
    assert counts[1] < 11 * counts[0]


def test_a_revert_costs_the_same_after_twenty_times_the_history(lookups):
    counts = []
    for edit_count in (100, 2000):
        model = Model(0)
        model.apply_splices(PERSON, Splice(0, 0, "a grateful word\n"))
        for _ in range(edit_count):
            offset = model.random.randint(16, len(model.document.text))
            model.apply_splices(PERSON, Splice(offset, offset, "\n"))
        model.apply_splices(AGENT, Splice(2, 10, "joyful"))
        lookups.clear()
        assert model.create_draft([model.position], "keep_later").document.text.startswith("a grateful word")
        counts.append(len(lookups))
    assert counts[1] < 2 * counts[0]


@pytest.mark.parametrize("distinct_line_count", [3, 200, 10**9])
def test_a_diff_of_long_texts_is_right_and_small(distinct_line_count):
    rng = random.Random(distinct_line_count)
    old = [f"line {rng.randrange(distinct_line_count)}\n" for _ in range(12_000)]
    new = old[:]
    for _ in range(30):
        start = rng.randrange(len(new))
        new[start : start + rng.randrange(20)] = ["other\n"] * rng.randrange(20)
    old, new = "".join(old), "".join(new)
    assert splice_text(old, splices := diff_lines(old, new)) == splice_text(old, diff_text(old, new)) == new
    assert sum(splice.text.count("\n") for splice in splices) < 1200


async def test_a_guests_large_request_is_refused_unparsed(live):
    guest = await live.connect_guest()
    assert await guest.request_error_code("read", padding=[{}] * 200_000) == "call_too_large"
    assert (await guest.request("read"))["text"] == STORY
