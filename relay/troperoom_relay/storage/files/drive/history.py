"""Keeps the relay's saves from making Drive purge anyone else's revisions.

Drive purges an unpinned revision 30 days after the next one, or sooner once 100 are unpinned. So every
*foreign* revision, one that the relay cannot prove it uploaded, is pinned before a save. Where the pins do
not suffice, the relay deletes its own superseded revisions instead, so that they push out no other.
"""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore
from troperoom_relay.storage.files.drive.revisions import Revision, RevisionApi, RevisionRefusedError

MAX_PINNED_COUNT = 200
PURGE_THRESHOLD = 100
# The other pins are left to the user, and to revisions that a save would put at risk.
PIN_BUDGET = 150
# The newest upload and the one before it, and one more if a save overwrites a change.
_RESERVED_UPLOAD_COUNT = 3


class OwnRevisions(BaseModel):
    """The ids of a file's revisions that the relay uploaded."""

    uploaded: list[str] = []
    pinned: list[str] = []
    """Those that the relay also pinned. A pin that the user set protects a revision from deletion."""


@dataclass
class _Session:
    """What is known about a file while its room is open."""

    has_uploaded: bool = False
    safe_head: str | None = None
    """While this own revision is the head, every foreign revision is pinned."""
    warning: ErrorInfo | None = None
    has_warned_of_pins: bool = False
    is_purge_allowed: bool = False


class RevisionHistory:
    def __init__(self, database: Database) -> None:
        self._own_revisions = EntryStore(database, "drive_revisions", OwnRevisions)
        self._sessions: dict[str, _Session] = {}

    def take_warning(self, file_id: str) -> ErrorInfo | None:
        if not (session := self._sessions.get(file_id)):
            return None
        warning, session.warning = session.warning, None
        return warning

    def allow_purge(self, file_id: str) -> None:
        self._get_session(file_id).is_purge_allowed = True

    def end_session(self, file_id: str) -> None:
        self._sessions.pop(file_id, None)

    async def prepare_upload(self, api: RevisionApi) -> bool:
        """Protect the file's revisions from the next upload. Returns whether that took any call to Drive."""
        session = self._get_session(api.file.id)
        if session.safe_head and session.safe_head == api.file.head_revision_id:
            return False
        session.safe_head = None
        try:
            revisions = await api.list_revisions()
        except RevisionRefusedError as error:
            self._warn_not_pinned(session, error)
            return True
        own = await self._load_own_revisions(api.file.id)
        await self._pin_revisions(api, revisions, own)
        if not _list_foreign_unpinned(revisions, own):
            session.safe_head = api.file.head_revision_id
            return True
        with suppress(RevisionRefusedError):
            for revision in revisions[:-1]:
                if revision.id in own.uploaded and not revision.is_pinned:
                    await api.delete_revision(revision.id)
                    revisions.remove(revision)
        unpinned = [revision for revision in revisions if not revision.is_pinned]
        purged = unpinned[: max(0, len(unpinned) + 2 - PURGE_THRESHOLD)]
        if _list_foreign_unpinned(purged, own) and not session.is_purge_allowed:
            raise AppError("history_full")
        return True

    async def record_upload(self, file_id: str, revision_id: str) -> None:
        """Record a revision that is proven to be the relay's."""
        self._get_session(file_id).has_uploaded = True
        own = await self._load_own_revisions(file_id)
        # Drive lists no more revisions than this, so older ids name nothing that the relay did not pin.
        own.uploaded = [*own.uploaded, revision_id][-(MAX_PINNED_COUNT + PURGE_THRESHOLD) :]
        await self._own_revisions.put(file_id, own)

    async def fetch_overwritten(self, api: RevisionApi, replaced_id: str, uploaded_id: str) -> bytes | None:
        """Return the bytes of a revision that came between `replaced_id` and the head, `uploaded_id`."""
        session = self._get_session(api.file.id)
        try:
            revisions = await api.list_revisions()
        except RevisionRefusedError:
            return None  # `prepare_upload` warns of it.
        ids = [revision.id for revision in revisions]
        if replaced_id not in ids[:-1] or ids[-1] != uploaded_id:
            return None
        own = await self._load_own_revisions(api.file.id)
        if ids[-2] == replaced_id:
            session.safe_head = None if _list_foreign_unpinned(revisions, own) else uploaded_id
            return None
        # Drive promises to download only pinned revisions.
        with suppress(RevisionRefusedError):
            for revision in reversed(revisions[ids.index(replaced_id) + 1 : -1]):
                await self._pin_revision(api, revisions, own, revision, MAX_PINNED_COUNT)
        try:
            return await api.download_revision(ids[-2])
        except RevisionRefusedError as error:
            session.warning = AppError(
                "change_not_merged",
                f"A save replaced a change that another program had just made, and that change could not be "
                f"merged ({error}). Look for it under Manage versions in Google Drive (revision {ids[-2]}).",
            ).info
            return None

    async def _pin_revisions(self, api: RevisionApi, revisions: list[Revision], own: OwnRevisions) -> None:
        """Pin the head if it is foreign or was found at opening, then older foreign ones, newest first."""
        session = self._get_session(api.file.id)
        for head in revisions[-1:]:
            if head.id not in own.uploaded or not session.has_uploaded:
                try:
                    await self._pin_revision(api, revisions, own, head, MAX_PINNED_COUNT)
                except RevisionRefusedError as error:
                    self._warn_not_pinned(session, error)
        with suppress(RevisionRefusedError):
            for revision in reversed(_list_foreign_unpinned(revisions[:-1], own)):
                is_at_risk = len(_list_foreign_unpinned(revisions, own)) >= (
                    PURGE_THRESHOLD - _RESERVED_UPLOAD_COUNT
                )
                await self._pin_revision(
                    api, revisions, own, revision, MAX_PINNED_COUNT if is_at_risk else PIN_BUDGET
                )

    async def _pin_revision(
        self, api: RevisionApi, revisions: list[Revision], own: OwnRevisions, revision: Revision, limit: int
    ) -> None:
        """Pin `revision` unless `limit` are pinned. Past PIN_BUDGET, it replaces the oldest own pin."""
        if revision.is_pinned:
            return
        pinned = [other for other in revisions if other.is_pinned]
        # The newest own pin is the revision that this session, or the last one, found at opening.
        replaceable = [other for other in pinned if other.id in own.pinned[:-1]]
        if len(pinned) >= PIN_BUDGET and replaceable:
            with suppress(RevisionRefusedError):
                await api.delete_revision(replaceable[0].id)
                for collection in (revisions, pinned):
                    collection.remove(replaceable[0])
        if len(pinned) >= limit:
            raise RevisionRefusedError(f"the file has {len(pinned)} pinned revisions, which is the limit")
        await api.pin_revision(revision.id)
        revision.is_pinned = True
        if revision.id in own.uploaded:
            own.pinned = [other.id for other in pinned if other.id in own.pinned] + [revision.id]
            await self._own_revisions.put(api.file.id, own)

    def _warn_not_pinned(self, session: _Session, error: RevisionRefusedError) -> None:
        if not session.has_warned_of_pins:
            session.has_warned_of_pins = True
            session.warning = AppError(
                "revision_not_pinned",
                f"The revision found in Drive could not be pinned ({error}), so once it is replaced Drive "
                "may purge it within 30 days. To keep it, download it under Manage versions in Drive.",
            ).info

    async def _load_own_revisions(self, file_id: str) -> OwnRevisions:
        return await self._own_revisions.get(file_id) or OwnRevisions()

    def _get_session(self, file_id: str) -> _Session:
        return self._sessions.setdefault(file_id, _Session())


def _list_foreign_unpinned(revisions: list[Revision], own: OwnRevisions) -> list[Revision]:
    return [revision for revision in revisions if not revision.is_pinned and revision.id not in own.uploaded]
