"""The base class of RPC requests, and the requests that every room handles."""

from functools import cache
from types import NoneType
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from troperoom_protocol.api import SessionCorpus as SessionCorpus
from troperoom_protocol.messages import Json, Participant, RequestMessage, SaveStatus


class Request[Result](BaseModel):
    """Base class of RPC methods. The fields are the parameters, and `method` is the name on the wire.

    `Result` is the type of the reply's `result`. None is sent as an empty object.
    """

    # Schemas are built on first use, which shortens the start of `troperoom mcp`.
    model_config = ConfigDict(extra="forbid", defer_build=True)
    method: ClassVar[str]

    @classmethod
    def get_result_type(cls) -> Any:
        bases = (base for base in cls.__mro__ if issubclass(base, Request))
        return next(args[0] for base in bases if (args := base.__pydantic_generic_metadata__["args"]))

    @classmethod
    def parse_result(cls, result: Json) -> Result:
        result_type = cls.get_result_type()
        adapter: TypeAdapter[Result] = _get_adapter(result_type)
        return adapter.validate_python(None if result_type in (None, NoneType) else result)

    def build_message(self, request_id: int) -> RequestMessage:
        return RequestMessage(id=request_id, method=self.method, params=self.model_dump(mode="json"))


class RequestType[Params, Result](Protocol):
    """Matches a Request subclass, so that a signature can refer to both the class and its result type."""

    def model_validate(self, obj: Any) -> Params: ...
    def parse_result(self, result: Json) -> Result: ...


_get_adapter = cache(TypeAdapter)


class Position(BaseModel):
    position: int


class Flush(Request[Position]):
    """Wait until all updates that the relay has received are stored and sent to this connection.

    It fails while this connection's updates are being dropped, so a reply acknowledges them.
    """

    method = "flush"


class DocumentText(BaseModel):
    text: str
    position: int


class Read(Request[DocumentText]):
    """Return the text, for callers without a replica."""

    method = "read"


class SessionInfo(BaseModel):
    document: str
    name: str
    live: bool
    host_present: bool
    you: Participant
    participants: list[Participant]
    position: int
    saved: SaveStatus


class Info(Request[SessionInfo]):
    method = "info"


class Engine(Request[Json]):
    """Call the engine method `name` in the host's tab, and return its result."""

    method = "engine"
    name: str = Field(max_length=64)
    args: Json = {}
    page: int | None = Field(default=1, ge=1)


class ImportedFiles(BaseModel):
    files: dict[str, str | None]
    withheld: list[str] = Field(
        description="For the host: files that a guest may have imported. They are missing until approved."
    )


class Files(Request[ImportedFiles]):
    """Read imported files. The host's `paths` list all of the story's imports; guests can read only those."""

    method = "files"
    paths: list[str] = Field(max_length=1000)
    approve: list[str] = Field(default=[], description="Withheld paths that the host agrees to share.")
    encodings: dict[str, str] = Field(
        default={},
        max_length=100,
        description="For the host: encodings by path. A request that sets them reads and shares nothing.",
    )


# Only the host may send the requests below.


class Serve(Request[None]):
    """Route engine calls to this tab. A tab sends it when it connects and when it gains focus."""

    method = "serve"


class SessionStarted(BaseModel):
    id: str
    invite: str


class StartSession(Request[SessionStarted]):
    """Start a live session, or return the one that is running."""

    method = "start_session"


class EndSession(Request[None]):
    method = "end_session"
    id: str | None = None


class RequireApproval(Request[None]):
    method = "require_approval"
    on: bool


class ReplaceInvite(Request[None]):
    method = "replace_invite"
    access: Literal["read", "edit"]


class Decide(Request[None]):
    method = "decide"
    participant: str
    decision: Literal["admit", "decline", "remove"]


class Mute(Request[None]):
    """Mute `participant` or, if it is None, everyone except the host."""

    method = "mute"
    participant: str | None = None
    on: bool


class Conflict(BaseModel):
    line: int = Field(description="In the room's current text.")
    mine: str
    theirs: str


class Save(Request[SaveStatus]):
    """Save the file now.

    `choice` resolves the error "conflict" (mine, theirs, both), "file_missing" (recreate),
    "text_does_not_fit" (convert, to UTF-8) or "history_full" (allow_purge). dismiss_warning only clears
    `SaveStatus.warning`.
    """

    method = "save"
    choice: (
        Literal["mine", "theirs", "both", "recreate", "convert", "allow_purge", "dismiss_warning"] | None
    ) = None
    shown: list[Conflict] | None = Field(
        default=None, description="The conflicts that `choice` was made for. Default: those last shown."
    )
    encoding: str | None = Field(
        default=None, max_length=64, description="The encoding of a changed file that cannot be decoded."
    )


class Conflicts(BaseModel):
    conflicts: list[Conflict]


class ShowConflict(Request[Conflicts]):
    method = "show_conflict"


class Rename(Request[None]):
    method = "rename"
    name: str = Field(min_length=1, max_length=1024)


class PreviewCorpus(Request[SessionCorpus]):
    """Load a corpus without selecting it, so that the host's engine can test it first."""

    method = "preview_corpus"
    source: str


class ChooseCorpus(Request[None]):
    """Select the corpus at the path or URL `source`, or the default corpus if `source` is None."""

    method = "choose_corpus"
    source: str | None
