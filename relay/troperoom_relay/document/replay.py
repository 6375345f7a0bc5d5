"""Rebuilds a `TextDocument` from its snapshot and the log rows after it."""

import math
from collections.abc import Iterable, Mapping, Sequence

from troperoom_relay.crdt.document import AcceptedUpdate, IdLink, TextDocument
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.snapshot import read_snapshot
from troperoom_relay.crdt.update_check import MissingPredecessorError, join_keystrokes, remove_known_items
from troperoom_relay.crdt.updates import Update, read_update
from troperoom_relay.storage.database.documents import FILE_SENDER, LogRow


def apply_row(document: TextDocument, accepted: AcceptedUpdate, row: LogRow, links: Sequence[IdLink]) -> None:
    """Apply a stored row. Edits made in the relay can be reverted; outside changes, if they remove text."""
    is_revertible = bool(row.request_key and (row.sender != FILE_SENDER or accepted.non_space_ends))
    document.apply_update(accepted, row.position, is_revertible=is_revertible, links=links)


def replay_log(
    snapshot: bytes | None, rows: Iterable[LogRow], links: Mapping[int, Sequence[IdLink]]
) -> TextDocument:
    """`links` holds the restored text of each revert, by log position."""
    document = read_snapshot(snapshot) if snapshot else TextDocument()
    deferred = Update([], [])
    for row in rows:
        update = read_update(row.data)
        # Compaction merges each sender's rows, so a merged row can depend on one that follows it.
        items = join_keystrokes(sorted(deferred.items + update.items, key=lambda item: item[:2]))
        update = remove_known_items(
            Update(items, deferred.deleted + update.deleted), document.sequence.clocks
        )
        try:
            accepted = document.accept_update(update, WorkBudget(math.inf), is_trusted=True)
        except MissingPredecessorError:
            deferred = update
        else:
            deferred = Update([], [])
            apply_row(document, accepted, row, links.get(row.position, ()))
    if deferred.items or deferred.deleted:
        raise MissingPredecessorError("the stored log has an update whose predecessor is missing")
    _ = document.text
    return document
