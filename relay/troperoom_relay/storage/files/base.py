"""The interface for files and access rights. Failures are AppErrors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from starlette.requests import HTTPConnection

from troperoom_project.files.atomic import DisplacedFile
from troperoom_project.files.atomic import FileChangedError as FileChangedError
from troperoom_protocol.api import FileEntry
from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_protocol.messages import Kind

STORY_SUFFIXES = (".trl",)
IMPORT_SUFFIXES = (".trl", ".yml", ".yaml")


@dataclass(frozen=True)
class Account:
    id: str
    name: str


@dataclass(frozen=True)
class FileState:
    """One revision of a file. Only a directory has the other fields."""

    revision: str
    file_id: str | None = None
    modified_ns: int | None = None
    mode: int | None = None
    link_count: int = 1


class Predecessors(NamedTuple):
    """The ids of the files that had a file's path before it, as far as the store saw them."""

    saved_over: tuple[str, ...] = ()
    """Only saves lie between each of these and the file."""
    deleted: tuple[str, ...] = ()
    """After each of these, the path led to no file for longer than any save takes."""


@dataclass(frozen=True)
class StoredFile:
    data: bytes
    state: FileState
    predecessors: Predecessors = field(default_factory=Predecessors)

    @property
    def revision(self) -> str:
        return self.state.revision


class SaveResult(NamedTuple):
    state: FileState
    displaced: Sequence[DisplacedFile] = ()


@dataclass(frozen=True)
class FileInfo:
    name: str
    key: str
    """The file's identifier in Studio's URL and in the HTTP API."""
    path: str
    """The path against which the story's imports are resolved."""


@dataclass(frozen=True)
class AuthorizedGuest:
    """An account that the store's own sharing settings admit to the file at `location`."""

    account: Account
    location: str


class FileStore(Protocol):
    """A *location* is a file's path or Drive id; `account` is whose rights are used."""

    mode: Literal["folder", "drive"]
    shares_files: bool
    """Whether each file has its own sharing: several accounts write it, and invites need no secret."""
    poll_seconds: float
    """The interval between two checks for outside changes."""
    debounce_seconds: float
    """The pause in typing after which to save."""

    async def authenticate_request(self, request: HTTPConnection) -> Account | None:
        """Return the account whose credentials `request` carries."""

    async def authorize_guest(
        self, request: HTTPConnection, invite: str, kind: Kind
    ) -> AuthorizedGuest | None:
        """Authorise a join by the store's sharing. Return None if the invite's secret decides instead."""

    def get_workspace_key(self, account: str) -> str:
        """Return a key for the collection of stories that `account` sees."""

    def serves_location(self, location: str) -> bool:
        """Whether a document in the database is one of this store's."""

    def get_local_path(self, location: str) -> Path | None: ...

    async def locate_file(self, account: str, key: str) -> str:
        """Return the location of the file `key`, or raise if `account` may not host it."""

    async def get_file_info(self, account: str, location: str) -> FileInfo: ...

    async def get_change_token(self, account: str, location: str) -> str | None:
        """Return a cheap value that changes whenever the file does, or None if the file is missing."""

    async def read_file(self, account: str, location: str) -> StoredFile:
        """Raises FileBusyError while another program is writing the file."""

    async def write_file(
        self, account: str, location: str, data: bytes, expected_revision: str | None
    ) -> SaveResult:
        """Replace `expected_revision`, or raise FileChangedError. None recreates a missing file."""

    async def locate_import(self, account: str, story: str, path: str) -> str | None:
        """Return the location of the import `path` of `story`, or None if it may not be read."""

    async def list_stories(self, account: str) -> list[FileEntry]: ...

    async def create_story(self, account: str, name: str, data: bytes) -> FileEntry: ...

    async def rename_file(self, account: str, location: str, name: str) -> str:
        """Returns the new location."""


@runtime_checkable
class VersionedStore(Protocol):
    """A FileStore in which each write adds a revision to a history of limited length."""

    save_interval_seconds: float
    """The shortest time between two automatic saves."""

    def take_warning(self, location: str) -> ErrorInfo | None:
        """Return, once, what went wrong with the file's history without stopping a save."""

    def allow_purge(self, location: str) -> None:
        """Until `end_session`, write even if that purges a revision, instead of raising "history_full"."""

    def end_session(self, location: str) -> None:
        """Called when the file's room closes."""


def with_suffix(name: str) -> str:
    return name if name.lower().endswith(STORY_SUFFIXES) else f"{name}.trl"


def check_file_size(name: str, size: int, max_text_bytes: int) -> None:
    # UTF-16 and CRLF can double a text that is within the limit.
    if size > 2 * max_text_bytes + 2:
        raise AppError("document_too_large", f"{name} is over the limit of {max_text_bytes:,} bytes.")
