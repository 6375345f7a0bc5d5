"""pycrdt and Yjs read every accepted update alike, and every update of a correct client is accepted."""

import json
import random
import subprocess
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from pycrdt import Doc, merge_updates

from tests.support.splices import apply_splices
from troperoom_project.text.splices import Splice, get_story_text
from troperoom_protocol.frames import MalformedMessageError
from troperoom_protocol.limits import Limits
from troperoom_relay.crdt.encoding import encode_update
from troperoom_relay.crdt.snapshot import read_snapshot, write_snapshot
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import IdRange, Update, read_state_vector, read_update
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.storage.database.documents import StoredDocument


def run_node(script, *args, stdin=None):
    command = ["node", Path(__file__).with_name("yjs") / script, *args]
    return json.loads(
        subprocess.run(command, input=json.dumps(stdin), text=True, capture_output=True, check=True).stdout
    )


class LogHarness:
    """A log whose commits the test makes."""

    def __init__(self):
        self.rows, self.sent = [], []
        self.log = UpdateLog(
            StoredDocument("d", "l", "e", 1, None, None, 0, [], {}),
            SimpleNamespace(request_commit=id),
            Limits(),
            self,
        )

    def on_commit(self, update, source):
        self.sent += [update] if update else []

    def on_commit_failure(self, error, senders, fenced):
        assert not senders

    def commit_queue(self):
        self.rows += [row.data for row in self.log.queue.take_write().rows]
        self.log.queue.complete_write()

    def reload_snapshot(self):
        """Replace the document with its snapshot, as when the room is opened again."""
        self.commit_queue()
        self.log.crdt = read_snapshot(write_snapshot(self.log.crdt))

    def encode_state(self, state_vector=b"\0"):
        return encode_update(self.log.crdt.sequence, read_state_vector(state_vector))

    def create_replica(self, client=None):
        replica = Doc(client_id=client)
        replica.apply_update(self.encode_state())
        return replica


def make_random_edit(rng, doc):
    length = len(str(get_story_text(doc)))
    index = rng.randint(0, length)
    text = "".join(rng.choices("abcdefgé物😀\ufeff", k=rng.randint(1, 4)))
    return apply_splices(doc, [Splice(index, min(length, index + rng.choice([0, 0, 1, 3])), text)])


def replace_item_fields(data, **changes):
    items, deleted = read_update(data)
    return write_update(Update([items[0]._replace(**changes)], deleted))


def mutate_bytes(rng, data, ids):
    index = rng.randrange(len(data))
    padded = bytes([data[index] | 0x80]) + b"\x80" * rng.randrange(7) + b"\0"
    return (
        data[:index]
        + rng.choice([b"", padded, rng.randbytes(1), bytes([rng.randrange(5)])])
        + data[index + 1 :]
    )


def mutate_origins(rng, data, ids):
    return replace_item_fields(data, origin=rng.choice([None, *ids]), right_origin=rng.choice([None, *ids]))


def mutate_deletions(rng, data, ids):
    ranges = [IdRange(ids[0][0], clock, rng.randint(1, 3)) for _, clock in ids[: rng.randint(1, 3)]]
    return write_update(Update([], ranges))


MUTATIONS = {
    "bytes": mutate_bytes,
    "neighbours": mutate_origins,
    "deletions": mutate_deletions,
    "client": lambda rng, data, ids: replace_item_fields(
        data, client=rng.choice([0, 2**32 + 1, 2**53 - 1]), clock=0
    ),
    "clock": lambda rng, data, ids: replace_item_fields(data, clock=ids[0][1]),
    "already deleted": lambda rng, data, ids: replace_item_fields(data, text=None),
}


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_every_reader_makes_the_same_text_of_accepted_updates(mutation):
    harnesses, accepted = [LogHarness() for _ in range(200)], 0
    for seed, harness in enumerate(harnesses):
        rng, log = random.Random(seed), harness.log
        for step in range(16):
            data = make_random_edit(rng, harness.create_replica(rng.choice([1, 2, 3, 200 + step])))
            clocks = sorted(log.crdt.clocks.items())
            if is_mutated := bool(clocks) and rng.random() < 0.5:
                ids = [(client, rng.randrange(clock)) for client, clock in rng.choices(clocks, k=4)]
                data = MUTATIONS[mutation](rng, data, ids)
            with suppress(MalformedMessageError):
                log.append_update(data, "guest")
                accepted += is_mutated
            rng.choice([harness.commit_queue, harness.reload_snapshot, lambda: None])()
        harness.commit_queue()
        assert str(get_story_text(harness.create_replica())) == log.text, seed
    assert accepted > 50
    # The updates as a connected guest, a new guest and the stored log have them.
    histories = [
        history for b in harnesses for history in (b.sent, [b.encode_state()], [merge_updates(*b.rows)])
    ]
    texts = run_node(
        "replay.mjs", stdin=[[b64encode(update).decode() for update in history] for history in histories]
    )
    assert texts == [harness.log.text for harness in harnesses for _ in range(3)]


def test_all_that_yjs_clients_type_undo_and_redo_at_once_is_accepted():
    for seed, tangle in enumerate(run_node("tangle.mjs", "150")):
        rng, harness, updates = random.Random(seed), LogHarness(), list(map(b64decode, tangle["updates"]))
        while updates:
            count = rng.choice([1, 1, 1, 8])
            harness.log.append_update(merge_updates(*updates[:count]), "guest")
            del updates[:count]
            rng.choices([harness.commit_queue, harness.reload_snapshot], [9, 1])[0]()
        assert harness.log.text == tangle["text"], seed


def test_all_that_pycrdt_clients_type_at_once_is_accepted():
    for seed in range(150):
        rng, harness, docs = random.Random(seed), LogHarness(), [Doc(client_id=n) for n in (1, 2, 3)]
        for _ in range(40):
            harness.log.append_update(make_random_edit(rng, doc := rng.choice(docs)), "guest")
            if rng.random() < 0.3:
                harness.commit_queue()
                doc.apply_update(harness.encode_state(doc.get_state()))
        harness.commit_queue()
        doc.apply_update(harness.encode_state(doc.get_state()))
        assert str(get_story_text(doc)) == harness.log.text, seed
