import json
import re

from tests.support.splices import apply_splices
from trl_engine import Workspace
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_project.corpus import load_corpus
from troperoom_project.text.splices import diff_text
from troperoom_relay.crdt.runs import NO_KEY
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import Item, Update
from troperoom_relay.document.replay import replay_log
from troperoom_relay.storage.database.documents import LogRow

FERRY = (get_examples_directory() / "the_last_ferry.trl").read_text(encoding="utf-8")
THE_BELL = re.search(r"scene the_bell \{.*?\n\}\n", FERRY, re.DOTALL)[0]


def create_workspace(text):
    corpus, workspace = load_corpus(str(get_starter_corpus_directory())), Workspace()
    workspace.load_corpus(json.loads(corpus.serialize_bundle()), corpus.manifest)
    workspace.set_story("story.trl", text)
    return workspace


async def sync_text(*peers):
    """Flush `peers` until they and the relay have the same text, and return it."""
    for peer in (*peers, *peers):
        await peer.request("flush")
    [text] = {peer.text for peer in peers}
    return text


async def replace_text(peer, text):
    await peer.type_text(text, at=0, delete=len(peer.text))
    await peer.request("flush")


async def type_after(peer, old, text):
    await peer.type_text(text, at=(await sync_text(peer)).index(old) + len(old))
    await peer.request("flush")


async def delete_text(peer, old):
    await peer.type_text("", at=(await sync_text(peer)).index(old), delete=len(old))
    await peer.request("flush")


async def list_edits(peer):
    """Return the activity list's edits, oldest first."""
    tasks = (await peer.request("list_activity", limit=5000))["tasks"]
    return sorted((edit for task in tasks for edit in task["edits"]), key=lambda edit: edit["position"])


async def revert_edits(peer, *results, undo=False):
    """Revert the edits that returned `results`, and return the text."""
    await peer.request("revert", positions=[result["position"] for result in results], undo=undo)
    return await sync_text(peer)


async def preview_revert(peer, *results, undo=False):
    """Return the options for reverting the edits that returned `results`, by kind."""
    await peer.request("flush")
    preview = await peer.request(
        "preview_revert", positions=[result["position"] for result in results], undo=undo
    )
    return {option["kind"]: option for option in preview["options"]}


async def choose_revert(peer, kind, *results, undo=False):
    """Revert with the option `kind`, check that the result is the previewed one, and return the text."""
    option = (await preview_revert(peer, *results, undo=undo))[kind]
    await peer.request(
        "revert", positions=[result["position"] for result in results], undo=undo, choice=option["id"]
    )
    assert await sync_text(peer) == option["text"]
    return option["text"]


async def apply_diff(peer, text):
    """Change the text to `text` in one update, as Studio's Restore does."""
    await peer.send_update(apply_splices(peer.doc, diff_text(await sync_text(peer), text)))
    await peer.request("flush")


async def delete_and_undo(peer, old):
    """Delete `old`, then undo as Y.UndoManager does: with a copy directly before each deleted item."""
    await sync_text(peer)
    start = peer.text.index(old)
    before = create_document(peer.doc)
    ranges = list(before.layout.iterate_ranges(start, start + len(old)))
    await delete_text(peer, old)
    sequence, client, items = before.sequence, peer.doc.client_id + 1 + len(before.clocks), []
    order = [
        key
        for start in sequence.runs.iterate_after(NO_KEY)
        for key in range(start, _get_run_end(sequence, start))
    ]
    for key, length in ranges:
        left = order[order.index(key) - 1] if order.index(key) else NO_KEY
        clock = sum(item.length for item in items)
        text = before.read_text([(key, length)])
        items.append(Item(client, clock, length, sequence.get_id(left), sequence.get_id(key), text))
    peer.doc.apply_update(update := write_update(Update(items, [])))
    await peer.send_update(update)
    await peer.request("flush")


def create_document(doc):
    """Return a TextDocument with the content of the pycrdt `doc`."""
    return replay_log(None, [LogRow(1, "peer", None, 0, doc.get_update())], {})


def _get_run_end(sequence, start):
    page, row = sequence.runs.find_run(start)
    return page.get_run_end(row)
