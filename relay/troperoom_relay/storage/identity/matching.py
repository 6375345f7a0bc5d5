"""The evidence that a file belongs to a stored document. docs/reference/file-handling.md has the rules."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, JsonValue

from troperoom_project.files import syscalls
from troperoom_project.text.encoding import decode_with_replacement
from troperoom_protocol.errors import AppError
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database import file_records, locations
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.documents import FILE_SENDER
from troperoom_relay.storage.database.locations import DocumentFile
from troperoom_relay.storage.files.base import StoredFile
from troperoom_relay.storage.files.directory import DirectoryStore
from troperoom_relay.storage.identity.similarity import has_content, is_revision_of, is_similar

_MAX_COMPARED_DOCUMENTS = 20
_MAX_OFFERED_DOCUMENTS = 3


class _AccessRecord(BaseModel):
    """The field of a room's access settings that shows whether it has a live session."""

    session: JsonValue = None


def has_file_id(document: DocumentFile, file: StoredFile) -> bool:
    """Whether `file` is the very file that the document last saved, read or was given."""
    known_ids = [record.file_id for record in (document.last_save, document.accepted) if record]
    if document.accepted and not file.state.file_id:
        return document.accepted.revision == file.revision
    return file.state.file_id is not None and file.state.file_id in known_ids


class Matcher:
    def __init__(self, store: DirectoryStore, database: Database) -> None:
        self._store, self._database = store, database

    async def find_renamed(self, file: StoredFile) -> DocumentFile | None:
        """Return the document that had this very file under a name that no longer leads to it."""
        for key in file_records.get_lookup_keys(file.state.file_id, None, None):
            for document in await self._database.run(locations.find_by_lookup_key, key):
                if (
                    not document.is_attached
                    or await self._read_file_id(document.location) != file.state.file_id
                ):
                    return document
        return None

    async def is_revision(self, document: DocumentFile, file: StoredFile, saved_text: str | None) -> bool:
        """Whether `file`, which replaced the document's file at its path, is a revision of that story."""
        last_save = document.last_save
        if not last_save or file.revision == last_save.revision:
            return True
        digest = await run_by_size(len(file.data), hashlib.sha256, file.data)
        if document.attempt and document.attempt.sha256 == digest.hexdigest():
            return True
        if last_save.was_deleted or last_save.file_id in file.predecessors.deleted:
            return False
        if last_save.file_id in file.predecessors.saved_over:
            return True
        request_key = f"{FILE_SENDER}:{file.revision}"
        if file.data.strip() and (
            file.revision in last_save.recent_revisions
            or await self._database.run(locations.has_request_key, document.id, request_key)
        ):
            return True
        if saved_text is None:
            saved_text = await self._database.run(locations.read_saved_text, document.id)
        if not await run_by_size(len(saved_text), has_content, saved_text):
            return not await self._was_shared(document)
        return await self._compare_with_file(is_revision_of, document, saved_text, file)

    async def find_copied(
        self, location: str, file: StoredFile, orphans: list[DocumentFile]
    ) -> DocumentFile | None:
        """Return the one document without a file of which `file` is certainly a copy."""
        if not file.data.strip():
            return None
        key = file_records.get_lookup_keys(None, file.revision, file.state.modified_ns)[0]
        copies = await self._database.run(locations.find_by_lookup_key, key)
        matches = {document.id: document for document in await self._select_orphans(copies)}
        for document in orphans if not matches else ():
            if document.last_save and document.last_save.revision == file.revision:
                has_same_name = Path(document.location).name == Path(location).name
                if document.location == location or (document.is_restored and has_same_name):
                    matches[document.id] = document
        return matches.popitem()[1] if len(matches) == 1 else None

    async def find_possible(
        self, location: str, file: StoredFile, orphans: list[DocumentFile]
    ) -> list[DocumentFile]:
        """Return the documents without a file that the host should be asked about."""
        matches = []
        for document in orphans[:_MAX_COMPARED_DOCUMENTS]:
            if document.location != location:
                saved_text = await self._database.run(locations.read_saved_text, document.id)
                if not await self._compare_with_file(is_similar, document, saved_text, file):
                    continue
            matches.append(document)
        return matches[:_MAX_OFFERED_DOCUMENTS]

    async def list_orphans(self, name: str | None = None) -> list[DocumentFile]:
        """Return the documents without a file, newest first: the directory's, and others called `name`."""
        prefix = f"{self._store.root}{os.sep}".replace(os.sep * 2, os.sep)
        rows = await self._database.run(locations.list_locations, prefix, name and f"{os.sep}{name}")
        absent = await self._select_absent([path for _, path, is_attached in rows if is_attached])
        ids = [
            id
            for id, path, is_attached in rows
            if not is_attached or path in absent or not path.startswith(prefix)
        ]
        orphans = await self._select_orphans(await self._database.run(locations.get_by_ids, ids))
        return sorted(orphans, key=lambda document: -((document.last_save and document.last_save.at) or 0))

    async def _select_orphans(self, documents: list[DocumentFile]) -> list[DocumentFile]:
        absent = await self._select_absent([document.location for document in documents])
        return [
            document
            for document in documents
            if document.last_save
            and Path(document.location).is_absolute()
            and (
                not document.is_attached
                or document.location in absent
                # The file at a restored document's path belongs to the database that was backed up.
                or (document.is_restored and not self._store.serves_location(document.location))
            )
        ]

    async def _select_absent(self, paths: list[str]) -> set[str]:
        """A file on a disk that does not answer is not absent."""
        disk = self._store.disk

        def select_absent() -> set[str]:
            return {path for path in paths if path not in disk.stalled and not os.path.lexists(path)}

        with suppress(AppError):
            return await disk.run("absent", select_absent, "bad_file", "") if paths else set()
        return set()

    async def _read_file_id(self, location: str) -> str | None:
        def read_file_id() -> str | None:
            with suppress(FileNotFoundError, NotADirectoryError):
                # A path that now leads through a symbolic link is no longer the file's own.
                if (path := Path(location)).resolve() == path:
                    return syscalls.get_file_id(path)
            return None

        return await self._store.disk.run(location, read_file_id, "bad_file", f"{location} cannot be read")

    async def _compare_with_file(
        self,
        compare_texts: Callable[[str, str], bool],
        document: DocumentFile,
        saved_text: str,
        file: StoredFile,
    ) -> bool:
        encoding = document.last_save.format.unmarked_encoding if document.last_save else None
        return await run_by_size(
            len(saved_text) + len(file.data),
            lambda: compare_texts(saved_text, decode_with_replacement(file.data, encoding)[0]),
        )

    async def _was_shared(self, document: DocumentFile) -> bool:
        keys = await self._database.run(locations.list_record_keys, document.id)
        settings = await self._database.run(locations.get_record, document.id, ("rules", ""), _AccessRecord)
        return sum(kind == "member" for kind, _ in keys) > 1 or bool(settings and settings.session)
