"""A newcomer's copy is assembled from cached pages. It has what is stored, and nothing that was deleted."""

import random
from base64 import b64encode

from tests.relay.test_update_validation import LogHarness, make_random_edit, run_node
from tests.support.splices import apply_splices
from tests.support.waiting import wait_until
from troperoom_project.text.splices import Splice, get_story_text
from troperoom_protocol.errors import AppError
from troperoom_relay.crdt import run_table, sequence
from troperoom_relay.crdt.updates import read_update, utf16_length


def test_a_newcomer_gets_the_stored_text_and_nothing_else(monkeypatch):
    monkeypatch.setattr(sequence, "_PAGE_UNITS", 5)
    monkeypatch.setattr(run_table, "_MAX_CHUNK_RUNS", 4)
    joins, texts = [], []
    for seed in range(40):
        rng, harness, expected = random.Random(seed), LogHarness(), ""
        harness.on_commit_failure = lambda *_, fenced: None
        for _ in range(25):
            replica = harness.create_replica(rng.choice([1, 2, 3]))
            harness.log.append_update(make_random_edit(rng, replica), "guest")
            fork = harness.log.fork_document()
            assert str(get_story_text(harness.create_replica())) == harness.log.text == expected, seed
            if rng.random() < 0.2:
                harness.log.queue.fail_write(AppError("storage_failed"), fenced=False)
            else:
                harness.commit_queue()
                assert fork.text == expected, seed
                expected = str(get_story_text(replica))
            readable = sum(item.length for item in read_update(harness.encode_state()).items if item.text)
            assert (harness.log.text, readable) == (expected, utf16_length(expected)), seed
            assert harness.log.crdt.byte_count == len(expected.encode()), seed
            joins.append([b64encode(harness.encode_state()).decode()])
            texts.append(expected)
    assert run_node("replay.mjs", stdin=joins) == texts


async def test_guests_join_between_edits(live):
    for splice in (Splice(0, 0, "// secret\n"), Splice(0, 0, "// later\n"), Splice(9, 19, "")):
        await live.host.send_update(apply_splices(live.host.doc, [splice]))
        await live.host.request("flush")
        guest = await live.connect_guest()
        assert guest.text == live.host.text
    assert not any(b"secret" in frame for frame in guest.frames)
    await guest.type_text("// welcome\n")
    await wait_until(lambda: "welcome" in live.host.text)


def test_a_long_insertion_is_sent_as_few_items():
    harness = LogHarness()
    harness.log.append_update(apply_splices(harness.create_replica(1), [Splice(0, 0, "é🌊" * 2500)]), "guest")
    harness.commit_queue()
    assert [item.text for item in read_update(harness.encode_state()).items] == ["é🌊" * 2500]
