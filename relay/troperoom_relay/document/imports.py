"""The host's files that a story imports. Guests can read only those that the host's engine requested."""

import time

from pydantic import BaseModel

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import UnreadableImport
from troperoom_protocol.requests import ImportedFiles
from troperoom_relay.document.backoff import add_jitter, get_retry_seconds
from troperoom_relay.document.encodings import read_text, set_encoding
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.storage.database.documents import FILE_SENDER
from troperoom_relay.storage.resources import Storage


class _SharedImports(BaseModel):
    approved: set[str] = set()
    current: set[str] = set()


class Imports:
    def __init__(self, log: UpdateLog, storage: Storage) -> None:
        self._log, self._store, self._storage = log, storage.store, storage
        self.unreadable: list[UnreadableImport] = []
        """The host's imports that exist but cannot be read as text."""
        self._shared = log.records.get("file", "imports", _SharedImports) or _SharedImports()
        self._change_tokens: dict[str, str | None] = {}
        self._failure_count, self._retry_at = 0, 0.0

    @property
    def is_watching(self) -> bool:
        return bool(self._change_tokens)

    async def read_for_host(
        self, trusted: set[str], account: str, story: str, paths: list[str], approve: list[str]
    ) -> tuple[ImportedFiles, bool]:
        """Return the files at `paths`, and whether the set of files that guests may read changed.

        Once a participant outside `trusted` has edited the story, they could have added an import to read
        the host's directory. From then on, a new file is withheld until the host lists it in `approve`.
        """
        files = await self._read_files(account, story, set(paths), watch=True)
        existing = {path for path, text in files.items() if text is not None}
        # With per-file sharing, an import could show guests a file that was not shared with them.
        is_trusted = not self._store.shares_files and self._log.authorship.writers <= {*trusted, FILE_SENDER}
        approved = self._shared.approved | (existing if is_trusted else existing & set(approve))
        shared, previous = _SharedImports(approved=approved, current=existing & approved), self._shared
        if shared != previous:
            self._shared = shared
            self._log.records.put("file", "imports", shared)
        withheld = sorted(existing - approved)
        return ImportedFiles(files=files | dict.fromkeys(withheld), withheld=withheld), shared != previous

    async def read_for_guest(self, account: str, story: str, paths: list[str]) -> ImportedFiles:
        files = await self._read_files(account, story, self._shared.current & set(paths), watch=False)
        return ImportedFiles(files=dict.fromkeys(paths) | files, withheld=[])

    async def set_encodings(self, account: str, story: str, encodings: dict[str, str]) -> None:
        for path, encoding in encodings.items():
            if not (location := await self._store.locate_import(account, story, path)):
                raise AppError("file_missing", f"There is no file {path} to import.")
            await set_encoding(self._storage, account, location, encoding)

    def reset_approvals(self) -> None:
        """Call it when the host changes: an approval covers only the files of the host who gave it."""
        self._shared, self._change_tokens = _SharedImports(), {}
        self._log.records.put("file", "imports", self._shared)

    async def poll_changes(self, account: str) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        watched = self._change_tokens
        try:
            tokens = {
                location: await self._store.get_change_token(account, location) for location in list(watched)
            }
        except AppError:
            self._failure_count += 1
            delay = add_jitter(get_retry_seconds(self._failure_count, self._store.poll_seconds))
            self._retry_at = time.monotonic() + delay
            raise
        self._failure_count = 0
        has_changed = tokens != watched
        watched.update(tokens)
        return has_changed

    async def _read_files(
        self, account: str, story: str, paths: set[str], watch: bool
    ) -> dict[str, str | None]:
        files: dict[str, str | None] = dict.fromkeys(paths)
        tokens: dict[str, str | None] = {}
        unreadable = []
        for path in sorted(paths):
            if location := await self._store.locate_import(account, story, path):
                tokens[location] = ""
                try:
                    tokens[location] = await self._store.get_change_token(account, location)
                    files[path] = await read_text(self._storage, account, location, path)
                except AppError as error:
                    # The engine reports a None as a missing import, which misleads for any other cause.
                    if error.code != "file_missing" and tokens[location] is not None:
                        key = (await self._store.get_file_info(account, location)).key
                        unreadable.append(UnreadableImport(path=path, file=key, problem=error.info))
        if watch:
            self._change_tokens, self.unreadable = tokens, unreadable
        return files
