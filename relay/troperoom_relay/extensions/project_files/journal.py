"""The stored list of local agents' writes and the owner's renames."""

import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from sqlalchemy import Connection, select

from troperoom_protocol.local import FileChange
from troperoom_relay.extensions.agent_edits.records import (
    REVERTED_KIND,
)
from troperoom_relay.extensions.project_files.entries import EntryState, JournalEntry
from troperoom_relay.storage.database import schema
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore

_KIND = "file_change"
_MAX_ENTRIES = 2000
_MAX_LISTED = 100


class Journal:
    def __init__(self, database: Database, root: Path, notify: Callable[[bool], None]) -> None:
        """`notify` is called after each change, with whether another story's imports may have changed."""
        self._database, self._root, self._notify = database, root, notify
        self._stored = EntryStore(database, _KIND, JournalEntry)
        self._entries: dict[int, JournalEntry] = {}
        """The entries of every directory that shares the database, by id."""
        self._last_id = self._last_id_at_start = 0
        self._changed_files: dict[str, None] = {}

    async def load_entries(self) -> None:
        query = select(schema.entries.c.value).where(schema.entries.c.kind == _KIND)
        values = await self._database.run(lambda connection: connection.scalars(query).all())
        self._entries = {entry.id: entry for entry in map(JournalEntry.model_validate_json, values)}
        self._last_id = self._last_id_at_start = max(self._entries, default=0)

    def drop_entries(self, document: str) -> None:
        """Remove the cached entries that refer to `document`. Erasure has deleted them from the database."""
        self._entries = {
            key: entry
            for key, entry in self._entries.items()
            if f'"{document}"' not in entry.model_dump_json()
        }
        self._notify(False)

    @property
    def changed_files(self) -> list[str]:
        return list(reversed(self._changed_files))

    async def add_entry(self, entry: JournalEntry, affects_imports: bool = True) -> None:
        # Ids ascend, and relays that share the database do not collide.
        entry.id = self._last_id = max(self._last_id + 1, time.time_ns() // 1000)
        entry.root, entry.at = str(self._root), time.time()
        await self.save_entry(entry, affects_imports)
        for file in reversed(entry.files.values()):
            self._changed_files.pop(file, None)
            self._changed_files[file] = None
        own_ids = sorted(other.id for other in self._entries.values() if other.root == entry.root)
        for expired_id in own_ids[:-_MAX_ENTRIES]:
            if self._entries.pop(expired_id, None):
                await self._stored.delete(str(expired_id))

    async def save_entry(self, entry: JournalEntry, affects_imports: bool = True) -> None:
        await self._stored.put(str(entry.id), entry)
        self._entries[entry.id] = entry
        self._notify(affects_imports)

    async def list_entries(self) -> list[JournalEntry]:
        """Return this directory's entries, oldest first, with those from before it was moved."""
        entries = sorted(self._entries.values(), key=lambda entry: entry.id)
        roots = {str(self._root)}
        if foreign := [entry for entry in entries if entry.root not in roots]:
            documents = {document for entry in foreign for document in entry.files}
            locations = await self._database.run(_select_locations, documents)
            for entry in foreign:
                if any(locations.get(doc) == str(self._root / path) for doc, path in entry.files.items()):
                    roots.add(entry.root)
        return [entry for entry in entries if entry.root in roots]

    async def get_states(self, entries: Sequence[JournalEntry]) -> dict[int, EntryState]:
        """Return the state by entry id. Reverts come from the documents' records, so the Review panel's
        count."""
        documents = {edit.document for entry in entries for edit in entry.edits}
        reverted = await self._database.run(_select_reverted, documents) if documents else set()
        undone_creations = {
            operation.document
            for entry in self._entries.values()
            if (operation := entry.operation) and operation.is_undone and not operation.source
        }
        states: dict[int, EntryState] = {}
        for entry in entries:
            steps = [
                (e.document, e.position) in reverted or e.document in undone_creations for e in entry.edits
            ]
            steps += [entry.operation.is_undone] if entry.operation else []
            states[entry.id] = "undone" if all(steps) else "partly_undone" if any(steps) else "applied"
        return states

    async def list_changes(self) -> list[FileChange]:
        entries = (await self.list_entries())[-_MAX_LISTED:]
        states = await self.get_states(entries)
        return [
            FileChange(
                **entry.model_dump(include={"id", "agent", "at", "action", "detail"}),
                files=list(entry.files.values()),
                undone=states[entry.id] == "undone",
                partly_undone=states[entry.id] == "partly_undone",
                before_start=entry.id <= self._last_id_at_start,
            )
            for entry in reversed(entries)
        ]


def _select_locations(connection: Connection, documents: Collection[str]) -> dict[str, str]:
    columns = schema.documents.c
    rows = connection.execute(select(columns.id, columns.location).where(columns.id.in_(documents)))
    return {row.id: row.location for row in rows}


def _select_reverted(connection: Connection, documents: Collection[str]) -> set[tuple[str, int]]:
    columns = schema.records.c
    query = select(columns.document, columns.key).where(
        columns.kind == REVERTED_KIND, columns.document.in_(documents)
    )
    return {(document, int(key)) for document, key in connection.execute(query)}
