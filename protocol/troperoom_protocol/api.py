"""Bodies of the HTTP API. An error response is an ApiError, with the HTTP status of its code."""

import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from troperoom_protocol.errors import ErrorInfo
from troperoom_protocol.messages import Json, alias_fields

_DIRECTION_CONTROLS = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def _check_single_line(name: str) -> str:
    if any(unicodedata.category(c) in ("Cc", "Zl", "Zp") or c in _DIRECTION_CONTROLS for c in name):
        raise ValueError("a name is one line of plain text")
    return name


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=60),
    AfterValidator(_check_single_line),
]


class ApiError(BaseModel):
    error: ErrorInfo


class Me(BaseModel):
    """Response of GET /api/me. Without credentials, `account` and `mcp_command` are null."""

    mode: Literal["folder", "drive"]
    version: str
    account: str | None
    name: str | None
    mcp_command: list[str] | None = Field(
        description="Runs `troperoom mcp` from any directory on this computer."
    )


class FileEntry(BaseModel):
    file: str
    name: str
    modified: float | None


class StoredStory(BaseModel):
    document: str
    name: str


class FileList(BaseModel):
    """Response of GET /api/files."""

    model_config = alias_fields(location="place")
    location: str
    files: list[FileEntry]
    missing: list[FileEntry] = Field(description="Stories whose file is gone. `file` opens the room.")
    unlisted: list[StoredStory] = Field(
        default=[], description="In Drive mode: stored stories whose file Drive no longer lists."
    )
    examples: list[str]


class NewFile(BaseModel):
    """Body of POST /api/files, which returns a FileEntry. The content is `example` or `content_base64`."""

    name: str = Field(min_length=1, max_length=1024)
    example: str | None = None
    content_base64: str = ""
    encoding: str | None = Field(default=None, max_length=64, description="Required for non-UTF-8 content.")


class FileContent(BaseModel):
    """Response of GET /api/files?content=FILE: a story's or sidecar's bytes, to preview encodings."""

    content_base64: str


class FileChoice(BaseModel):
    """Body of POST /api/sessions, which returns SessionStarted."""

    file: str


class OpenDocument(FileChoice):
    """Body of POST /api/documents, which returns an Entry."""

    encoding: str | None = Field(default=None, max_length=64, description="Required for a non-UTF-8 file.")
    continues: str | None = Field(
        default=None, description='The id of the document without a file that `file` continues, or "none".'
    )


class EraseOptions(BaseModel):
    """The query of DELETE /api/documents/{id}."""

    model_config = ConfigDict(extra="forbid")

    discard_unsaved: bool = Field(default=False, description="Also erase text not saved to a file.")


class Join(BaseModel):
    """Body of POST /api/join, which returns an Entry."""

    invite: str = Field(description="The whole link, or its last part.")
    name: Name
    kind: Literal["person", "mcp"] = "person"
    device: str | None = Field(
        default=None,
        min_length=16,
        max_length=200,
        description="A secret stored by the client, which identifies the same participant when it rejoins.",
    )


class Entry(BaseModel):
    """The address and credentials with which a participant connects to a room."""

    socket: str = Field(description="A WebSocket URL. Anything after a further slash is ignored.")
    ticket: str = Field(description="The bearer token for GET /api/corpus.")
    document: str
    epoch: str
    participant: str


class CorpusFile(BaseModel):
    path: str
    source: str


class SessionCorpus(BaseModel):
    """Response of GET /api/corpus, with an ETag. The bearer token is an Entry's `ticket`."""

    name: str
    digest: str
    manifest: Json
    files: list[CorpusFile]
    problem: ErrorInfo | None = Field(
        description="Why the chosen corpus was not loaded, if this is a fallback."
    )
