"""Automatic and named versions. They contain deleted text, so only the host can access them.

A version is a log position with its state vector. Its text is read from the document's tombstones, so
creating one costs the same for a story of any size.
"""

import asyncio
import base64
import hashlib
import secrets
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel

from troperoom_project.text.splices import diff_text
from troperoom_protocol import review
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed
from troperoom_protocol.review import Version
from troperoom_relay.clock import get_timestamp_after
from troperoom_relay.crdt.updates import utf16_length
from troperoom_relay.document.commit_queue import TiedRecords
from troperoom_relay.document.update_log import Deletion
from troperoom_relay.extensions.participants import get_writer
from troperoom_relay.extensions.review.version_retention import StoredVersion, select_version_to_evict
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.storage.database.documents import FILE_SENDER
from troperoom_relay.storage.database.entries import EntryStore

_KIND = "version"
MAX_NAMED = 200
LARGE_DELETION_BYTES = 200
_IDLE_SECONDS = 120
_MAX_INTERVAL_SECONDS = 600
# `protected_at` is renewed at most this often, so that holding Backspace writes one record.
_RENEWAL_SECONDS = 3600
# More would take too long to serialise on the event loop. Studio then compares the texts itself.
_MAX_DIFF_CHANGES = 5000
_CHANGED = Changed(topic=review.VERSIONS_TOPIC)


class _CompressedText(BaseModel):
    zlib: str


class VersionHistory:
    """A room's versions. There is one instance per room."""

    def __init__(self, room: Room) -> None:
        self._room, self._log = room, room.log
        self._compressed_texts = EntryStore(room.services.database, "version_text", _CompressedText)
        self.versions = sorted(room.log.records.get_all(_KIND, StoredVersion).values(), key=_get_sort_key)
        """Oldest first."""
        self._uncommitted_ids: set[str] = set()
        self._lock = asyncio.Lock()
        self._edited_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def subscribe_to_log(self) -> None:
        """Save a version before each significant deletion, and after each period of editing."""
        self._room.add_edit_listener(self._handle_commit)
        self._log.on_deletion.append(self._protect_deleted_text)
        self._log.retain_positions(lambda: {version.position or 0 for version in self.versions})

    def save_opened_version(self) -> None:
        self._start_task(saves_version=True)

    async def save_final_version(self) -> None:
        """Save the final text as a version: the file may change before the room is next opened."""
        if self._timer:
            self._timer.cancel()
            self._start_task(saves_version=True)
        await asyncio.gather(*self._tasks)

    def find_version(self, version_id: str) -> StoredVersion:
        if not (version := next((one for one in self.versions if one.id == version_id), None)):
            raise AppError("not_found", "That version is no longer kept.")
        return version

    def get_clocks_before(self, timestamp: float) -> Mapping[int, int]:
        """Return the state vector of the newest version that is older than `timestamp`."""
        return next((version.clocks for version in reversed(self.versions) if version.at < timestamp), {})

    async def read_text(self, version: StoredVersion) -> str:
        if version.position is not None:
            sequence = self._log.fork_document().sequence
            return await asyncio.to_thread(sequence.read_past_text, version.clocks, version.position)
        if not (compressed := await self._compressed_texts.get(self._get_entry_key(version))):
            raise AppError("not_found", "That version is no longer kept.")
        return await asyncio.to_thread(lambda: zlib.decompress(base64.b64decode(compressed.zlib)).decode())

    async def save_version(self, name: str | None = None) -> StoredVersion:
        """Save the text as a version. If it equals the newest version, reuse that unless both are named."""
        async with self._lock:
            text, clocks, position = self._log.text, self._log.crdt.clocks.copy(), self._log.position
            digest = await run_by_size(len(text), lambda: hashlib.sha256(text.encode()).hexdigest())
            last = self.versions[-1] if self.versions else None
            if last and (last.digest == digest or last.position == position) and not (name and last.name):
                return await self.rename_version(last, name) if name else last
            self._check_named_limit(name)
            version = self._create_version(text, clocks, position)
            version.name, version.digest = name, digest
            await self._store_version(version)
            await self._prune_versions()
            return version

    async def protect_before_restore(self, version: StoredVersion, host_id: str) -> StoredVersion:
        changes = {"before": version.before or "a restore", "protected_at": time.time()}
        version = version.model_copy(
            update=changes | {"protected_author": version.protected_author or host_id}
        )
        await self._store_version(version)
        return version

    async def rename_version(self, version: StoredVersion, name: str | None) -> StoredVersion:
        if not version.name:
            self._check_named_limit(name)
        await self._store_version(version := version.model_copy(update={"name": name}))
        return version

    async def delete_version(self, version: StoredVersion) -> None:
        self.versions = [other for other in self.versions if other.id != version.id]
        self._log.records.put(_KIND, version.id, None)
        await self._log.wait_until_stored()
        self._room.send_to_host(_CHANGED)
        if version.position is None:
            await self._compressed_texts.delete(self._get_entry_key(version))

    def _protect_deleted_text(self, deletion: Deletion) -> TiedRecords:
        """Return a version that holds the text that `deletion` removes, to be stored in the same commit.

        A small deletion of the sender's own text gets no version.
        """
        row, accepted, authors = deletion.row, deletion.accepted, self._log.authorship.authors
        is_large = accepted.deleted_bytes >= LARGE_DELETION_BYTES
        ends = {c: end for c, end in accepted.non_space_ends.items() if is_large or authors[c] != row.sender}
        if not ends:
            return {}
        last = self.versions[-1] if self.versions else None
        clocks = last.clocks if last else {}
        # A version contains whole lines only if it includes every update of their author.
        compared = (
            {client: deletion.clocks[client] for client in ends} if is_large or row.request_key else ends
        )
        uncovered = [client for client, end in compared.items() if end > clocks.get(client, 0)]
        if (
            last
            and last.position is not None
            and not uncovered
            and not (is_large and last.position < row.position - 1)
        ):
            if last.name or row.at - last.protected_at < _RENEWAL_SECONDS:
                return {}
            version = last.model_copy()
        else:
            version = self._create_version(self._log.text, dict(deletion.clocks), row.position - 1)
            is_outside = row.sender == FILE_SENDER
            version.before = (
                "an outside change"
                if is_outside
                else f"a deletion by {get_writer(self._room, row.sender).name}"
            )
        version.protected_author = version.protected_author or authors[(uncovered or list(ends))[0]]
        version.protected_at = row.at
        self._uncommitted_ids.add(version.id)
        return {(_KIND, version.id): version}

    def _create_version(self, text: str, clocks: dict[int, int], position: int) -> StoredVersion:
        last = self.versions[-1] if self.versions else None
        earlier = last.clocks if last else {}
        authors = (
            self._log.authorship.authors[client]
            for client, clock in clocks.items()
            if clock > earlier.get(client, 0)
        )
        return StoredVersion(
            id=secrets.token_hex(6),
            name=None,
            at=get_timestamp_after(last.at if last else 0),
            lines=text.count("\n") + (text[-1:] not in ("", "\n")),
            writers=[get_writer(self._room, author).name for author in dict.fromkeys(authors)],
            clocks=clocks,
            position=position,
        )

    def _cache_version(self, version: StoredVersion) -> None:
        self.versions = sorted(
            [*(other for other in self.versions if other.id != version.id), version], key=_get_sort_key
        )

    async def _store_version(self, version: StoredVersion) -> None:
        self._cache_version(version)
        self._log.records.put(_KIND, version.id, version)
        await self._log.wait_until_stored()
        self._room.send_to_host(_CHANGED)

    async def _prune_versions(self) -> None:
        while version := select_version_to_evict(self.versions, time.time()):
            await self.delete_version(version)

    def _check_named_limit(self, name: str | None) -> None:
        if name and sum(bool(version.name) for version in self.versions) >= MAX_NAMED:
            raise AppError(
                "too_many_versions", f"A story keeps {MAX_NAMED} named versions. Delete one first.", 429
            )

    def _get_entry_key(self, version: StoredVersion) -> str:
        return f"{self._room.id}.{version.id}"

    def _handle_commit(self) -> None:
        if self._uncommitted_ids:
            for version_id in list(self._uncommitted_ids):
                if version := self._log.records.get(_KIND, version_id, StoredVersion):
                    self._cache_version(version)
            if not self._log.has_unstored_updates:
                self._uncommitted_ids.clear()
            self._room.send_to_host(_CHANGED)
            if not self._tasks:
                self._start_task(saves_version=False)
        self._edited_at = time.monotonic()
        if not self._timer:
            self._save_when_idle(self._edited_at + _MAX_INTERVAL_SECONDS)

    def _save_when_idle(self, deadline: float) -> None:
        delay = min(self._edited_at + _IDLE_SECONDS, deadline) - time.monotonic()
        if delay > 0:
            self._timer = asyncio.get_running_loop().call_later(delay, self._save_when_idle, deadline)
        elif not self._room.closed:
            self._timer = None
            self._start_task(saves_version=True)

    def _start_task(self, *, saves_version: bool) -> None:
        async def save_or_prune() -> None:
            # After a failure, the version is saved when the room is next opened.
            with suppress(AppError):
                await (self.save_version() if saves_version and self._log.text else self._prune_versions())

        self._tasks.add(task := asyncio.create_task(save_or_prune()))
        task.add_done_callback(self._tasks.discard)


def _get_sort_key(version: StoredVersion) -> tuple[int, int, float]:
    """Sort by log position first, since the system clock can go backwards."""
    return version.position or 0, sum(version.clocks.values()), version.at


def _to_wire_version(version: StoredVersion) -> Version:
    return Version.model_validate(version.model_dump(include=set(Version.model_fields)))


@room_method(review.ListVersions, "host")
async def list_versions(room: Room, _caller: Caller, _: review.ListVersions) -> review.Versions:
    return review.Versions(
        versions=[
            _to_wire_version(version)
            for version in reversed(room.get_extension_state(VersionHistory).versions)
        ]
    )


@room_method(review.SaveVersion, "host")
async def save_version(room: Room, caller: Caller, params: review.SaveVersion) -> Version:
    await room.log.wait_until_stored()
    history = room.get_extension_state(VersionHistory)
    if params.id:
        return _to_wire_version(await history.rename_version(history.find_version(params.id), params.name))
    version = await history.save_version(params.name)
    if params.before_restore:
        version = await history.protect_before_restore(version, caller.member.id)
    return _to_wire_version(version)


@room_method(review.ReadVersion, "host")
async def read_version(room: Room, _: Caller, params: review.ReadVersion) -> review.VersionText:
    history = room.get_extension_state(VersionHistory)
    text = await history.read_text(history.find_version(params.id))
    changes = await asyncio.to_thread(_compute_changes, room.log.text, text) if params.with_changes else None
    return review.VersionText(text=text, changes=changes)


def _compute_changes(current: str, text: str) -> list[review.TextChange] | None:
    """Use the diff that agents' edits get, so that restoring over one removes exactly what it wrote."""
    changes, offset, unit_offset = [], 0, 0
    for start, end, inserted in diff_text(current, text):
        unit_start = unit_offset + utf16_length(current[offset:start])
        offset, unit_offset = end, unit_start + utf16_length(current[start:end])
        changes.append(review.TextChange(start=unit_start, end=unit_offset, text=inserted))
    return changes if len(changes) <= _MAX_DIFF_CHANGES else None


@room_method(review.DeleteVersion, "host")
async def delete_version(room: Room, _: Caller, params: review.DeleteVersion) -> None:
    history = room.get_extension_state(VersionHistory)
    await history.delete_version(history.find_version(params.id))
