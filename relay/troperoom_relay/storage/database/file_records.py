"""The records that tie a document to its file."""

from pydantic import BaseModel

from troperoom_project.text.encoding import TextFormat
from troperoom_protocol.messages import EarlierDocument

LAST_SAVE = ("file", "last_save")
SAVE_ATTEMPT = ("file", "attempt")
RESTORED = ("file", "restored")
"""A Marker, from a restore of a backup until the document has next read its file."""
SAVE_WARNING = ("file", "warning")
"""An ErrorInfo about the file's revision history, until the host dismisses it."""
NAMED_ENCODING = ("file_choice", "encoding")
ACCEPTED_FILE = ("file_choice", "accepted")
EARLIER_DOCUMENTS = ("file_choice", "earlier")
CHUNK_KIND = "file_chunk"
LOOKUP_KIND = "file_key"
"""A Marker for each of `get_lookup_keys`, so that the index on kind and key finds a moved file's document."""


class Marker(BaseModel):
    pass


class Chunk(BaseModel):
    text: str


class LastSave(BaseModel):
    """What the file held when it was last written or merged: the base of the next merge."""

    text: str = ""
    """The whole text, in a record without `chunks`."""
    chunks: list[tuple[int, int]] = []
    """The key and length of each Chunk of the text."""
    format: TextFormat = TextFormat()
    revision: str | None = None
    position: int = 0
    at: float | None = None
    file_id: str | None = None
    modified_ns: int | None = None
    mode: int | None = None
    recent_revisions: list[str] = []
    was_deleted: bool = False
    """The room saw the file stay missing for longer than any editor's save takes."""


class SaveAttempt(BaseModel):
    """Stored before a write, so that after a crash our own save is not taken for an outside change."""

    sha256: str


class NamedEncoding(BaseModel):
    encoding: str


class AcceptedFile(BaseModel):
    """A file that belongs to the document whatever its text: the relay created it, or the host chose it."""

    file_id: str | None
    revision: str


class EarlierDocuments(BaseModel):
    documents: list[EarlierDocument]


def get_lookup_keys(file_id: str | None, revision: str | None, modified_ns: int | None) -> list[str]:
    """A rename preserves the id. A move to another disk preserves the bytes and the modification time."""
    id_keys = [f"id:{file_id}"] if file_id else []
    return id_keys + ([f"copy:{revision}:{modified_ns}"] if modified_ns else [])
