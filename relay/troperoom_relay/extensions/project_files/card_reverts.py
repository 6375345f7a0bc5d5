"""Handles a revert, in one story's Review panel, of an edit that is part of a write across files."""

from collections.abc import Sequence

from troperoom_protocol.errors import AppError
from troperoom_protocol.review import Revert
from troperoom_relay.extensions.project_files.entries import JournalEntry
from troperoom_relay.extensions.project_files.journal import Journal
from troperoom_relay.session.access_control import Member

_ERROR_PREFIX = "Nothing was changed: this edit is part of a move or a rename across files"


async def select_entry_to_undo(
    journal: Journal, document: str, member: Member, request: Revert
) -> JournalEntry | None:
    """Return the entry to undo as a whole, or None if `request` affects no other file. Raise if `request`
    would leave a write partly in effect, or `member` may not undo it."""
    entries = [
        entry
        for entry in await journal.list_entries()
        if entry.spans_files and not _get_positions(entry, document).isdisjoint(request.positions)
    ]
    if request.undo:
        # Reapplying the reverted part of a partly undone write makes the project consistent again.
        if "undone" in (await journal.get_states(entries)).values():
            raise AppError(
                "forbidden", f"{_ERROR_PREFIX}, which has been undone. Make that change again instead."
            )
        return None
    return _require_single_entry(entries, document, member, request) if entries else None


def _require_single_entry(
    entries: Sequence[JournalEntry], document: str, member: Member, request: Revert
) -> JournalEntry:
    if member.kind != "host":
        raise AppError("host_only", f"{_ERROR_PREFIX}, which only the host can undo.")
    if not _get_positions(entries[0], document).issuperset(request.positions):
        raise AppError("forbidden", f"{_ERROR_PREFIX}. Revert it by itself.")
    return entries[0]


def _get_positions(entry: JournalEntry, document: str) -> set[int]:
    return {edit.position for edit in entry.edits if edit.document == document}
