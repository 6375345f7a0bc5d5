"""What the journal stores about one write. Documents are named by id, so an entry follows its files."""

from typing import Literal

from pydantic import BaseModel

from troperoom_protocol.local import FileAction


class TextEdit(BaseModel):
    document: str
    position: int
    """The edit's position in the document's log. The document's records say whether it is reverted."""


class FileOperation(BaseModel):
    document: str
    source: str | None = None
    """Its path before the operation. None if it was created."""
    target: str | None = None
    """Its path afterwards. None if it was deleted."""
    backup: str | None = None
    """Where a deleted file's bytes are, relative to the data directory."""
    earlier_referrers: list[str] = []
    """The documents that referred to `target` before the file was there."""
    earlier_missing_paths: list[str] = []
    """The candidate paths of the moved file's unresolved references, while it was at `source`."""
    is_undone: bool = False


class SymbolRename(BaseModel):
    old_names: list[str]
    new_names: list[str]
    earlier_counts: dict[str, dict[str, int]]
    """By document and name: its occurrences in code before the rename."""


class JournalEntry(BaseModel):
    id: int = 0
    root: str = ""
    """The served directory, to which the paths are relative."""
    at: float = 0
    agent: str
    action: FileAction
    files: dict[str, str]
    """By document: its path after the write. The first is the one that the action names."""
    detail: str | None = None
    edits: list[TextEdit] = []
    operation: FileOperation | None = None
    rename: SymbolRename | None = None

    @property
    def spans_files(self) -> bool:
        """Whether reverting one document's edits would leave a part of the write in effect."""
        return self.operation is not None or len({edit.document for edit in self.edits}) > 1

    @property
    def description(self) -> str:
        if self.action in ("moved", "renamed") and self.detail:
            return f'"{self.detail}" by {self.agent}'
        return f'"{self.action.capitalize()} {next(iter(self.files.values()))}" by {self.agent}'


type EntryState = Literal["applied", "partly_undone", "undone"]
