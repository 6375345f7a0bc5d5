"""Control messages: JSON in a CONTROL frame, on sockets that negotiated SUBPROTOCOL."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from troperoom_protocol.errors import ErrorInfo
from troperoom_protocol.limits import Limits

Access = Literal["read", "suggest", "edit"]
# person: a browser or Yjs client; mcp: `troperoom mcp --join`; agent: by URL; local: the private channel.
Kind = Literal["host", "person", "mcp", "agent", "local"]
Json = dict[str, Any]


def alias_fields(**wire_names: str) -> ConfigDict:
    """Return a model configuration that reads and writes each given field under its name on the wire."""
    return ConfigDict(
        alias_generator=lambda name: wire_names.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class _Model(BaseModel):
    # Defaults are always sent, so the generated TypeScript types mark no field as optional.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Participant(_Model):
    id: str
    name: str
    kind: Kind
    color: str
    access: Access
    muted: bool


class SessionState(_Model):
    id: str
    muted_all: bool
    host_present: bool


class Invite(_Model):
    access: Literal["read", "edit"]
    link: str
    needs_approval: bool


class EarlierDocument(_Model):
    """A document without a file, which the open file may be a continuation of."""

    document: str
    path: str
    saved_at: float | None


class UnreadableImport(_Model):
    path: str
    file: str = Field(description="The key in the file store.")
    problem: ErrorInfo


class HostState(_Model):
    model_config = alias_fields(join_requests="knocks")
    require_approval: bool
    invites: list[Invite]
    local_only: bool = Field(description="The invite links work only on the relay's own computer.")
    join_requests: list[Participant]
    agents: list[Participant] = Field(description="Web agents connected to this document; id is the agent's.")
    serving: bool = Field(description="This tab receives the engine calls.")
    replacing_file: str | None = Field(
        default=None, description="The key of another file at this story's path."
    )
    earlier_documents: list[EarlierDocument] = []
    unreadable_imports: list[UnreadableImport] = []


class State(_Model):
    """The first message after admission. It is sent again whenever a field changes."""

    type: Literal["state"] = "state"
    name: str
    file: str | None = Field(description="The key in the file store; for the host only.")
    path: str = Field(description="The path that the engine resolves the story's imports against.")
    you: Participant
    can_write: bool
    session: SessionState | None
    participants: list[Participant] = Field(description="One entry for each connected participant.")
    host: HostState | None
    corpus: str = Field(description="Changes when the corpus does.")
    limits: Limits


class Waiting(_Model):
    """Sent instead of State until the host admits the participant. No document content is sent."""

    type: Literal["waiting"] = "waiting"


class SaveStatus(_Model):
    """The file contains the room's updates up to `position`."""

    type: Literal["save_status"] = "save_status"
    position: int
    revision: str | None
    saved_at: float | None
    problem: ErrorInfo | None
    warning: ErrorInfo | None = Field(
        default=None, description="An error about the file's version history, which did not stop saving."
    )


class Dropped(_Model):
    """The relay is discarding this connection's updates because of `problem`.

    When it can accept them, it requests them with sync step 1 and sends this message with no `problem`.
    """

    type: Literal["dropped"] = "dropped"
    problem: ErrorInfo | None


class Usage(_Model):
    """For the host: an assistant's engine call count in this session, and whether it is active."""

    type: Literal["usage"] = "usage"
    participant: str
    name: str
    calls: int
    active: bool


class Changed(_Model):
    """The data named by `topic`, such as "files", has changed. Clients request it again."""

    type: Literal["changed"] = "changed"
    topic: str


class RequestMessage(_Model):
    """The wire form of a `requests.Request`. It gets exactly one Reply, unless it is cancelled."""

    type: Literal["request"] = "request"
    id: int
    method: str
    params: Json = {}


class Reply(_Model):
    """The response to a RequestMessage or, from the host's tab, to a Call."""

    type: Literal["reply"] = "reply"
    id: int
    result: Json | None = None
    error: ErrorInfo | None = None


class Cancel(_Model):
    """Cancels a RequestMessage or, when sent to the host's tab, a Call."""

    type: Literal["cancel"] = "cancel"
    id: int


class Call(_Model):
    """An engine call for the host's tab. Every update up to `position` precedes it on the socket."""

    type: Literal["call"] = "call"
    id: int
    caller: str
    position: int
    method: str
    args: Json
    page: int | None


ClientMessage = Annotated[RequestMessage | Reply | Cancel, Field(discriminator="type")]
RelayMessage = Annotated[
    State | Waiting | SaveStatus | Dropped | Usage | Changed | Reply | Cancel | Call,
    Field(discriminator="type"),
]
client_messages: TypeAdapter[ClientMessage] = TypeAdapter(ClientMessage)
relay_messages: TypeAdapter[RelayMessage] = TypeAdapter(RelayMessage)
