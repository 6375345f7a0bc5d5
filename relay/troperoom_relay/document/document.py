"""An open document: its text and records in the database, and its file in the file store."""

from collections.abc import Callable

from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_relay.document.commit_queue import CommitListener
from troperoom_relay.document.editor import Editor
from troperoom_relay.document.file_binding import FileBinding
from troperoom_relay.document.file_synchronizer import FileSynchronizer
from troperoom_relay.document.imports import Imports
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.storage.database.documents import StoredDocument
from troperoom_relay.storage.files.base import FileInfo
from troperoom_relay.storage.resources import Storage


class Document:
    def __init__(
        self,
        stored: StoredDocument,
        storage: Storage,
        limits: Limits,
        listener: CommitListener,
        get_account: Callable[[], str],
        on_status_change: Callable[[], None],
        on_move: Callable[[FileInfo], None],
    ) -> None:
        """`get_account` returns the account under which the file is read and saved."""
        self.log = log = UpdateLog(stored, storage.committer, limits, listener)
        self.records, self.editor, self.imports = log.records, Editor(log), Imports(log, storage)
        binding = FileBinding(stored, storage, on_move)
        self.synchronizer = FileSynchronizer(log, storage, binding, get_account, on_status_change)

    async def load_text(self) -> None:
        """Build the current text and the last saved text from what the database holds."""
        await self.log.load_text()
        await self.synchronizer.saved.load_text()

    async def open_file(self, name: str) -> None:
        """Synchronise with the file. Raise an error that begins with `name` if it has never been read."""
        await self.synchronizer.sync_file()
        if not self.synchronizer.was_ever_read:
            error = self.synchronizer.error or AppError("file_busy")
            raise AppError(error.code, f"{name}: {error.message}")

    async def close(self) -> None:
        """Commit and save. Text that cannot be saved stays in the log, and is saved after the next load."""
        await self.log.wait_until_stored()
        await self.synchronizer.close()
        await self.log.wait_until_stored()
