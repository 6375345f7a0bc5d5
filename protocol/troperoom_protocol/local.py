"""The local channel between `troperoom mcp` and the relay (one JSON message per line), and its settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from troperoom_protocol.api import Name
from troperoom_protocol.edits import Change, Edited, Proposed, StoryText
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Access, RequestMessage, alias_fields
from troperoom_protocol.requests import Request

LOCAL_TOPIC = "local_agents"
REACH_LABEL = '"Let agents reach this app"'
WRITE_LABEL = '"Let agents change files"'
PROPOSALS_LABEL = '"Limit writes to proposals"'
_SETTINGS = "under Settings → Agents in Studio"

FileName = Annotated[str, Field(min_length=1, max_length=1024)]
ShortText = Annotated[str, Field(max_length=100)]
FileAction = Literal["edited", "renamed", "created", "moved", "deleted"]


class _Model(BaseModel):
    """Schemas are built on first use, because `troperoom mcp` imports this module at startup."""

    model_config = ConfigDict(defer_build=True)


class LocalAgentPermissions(_Model):
    reach: bool = False
    write: bool = False
    proposals_only: bool = False

    @property
    def access(self) -> Access:
        return "read" if not (self.reach and self.write) else "suggest" if self.proposals_only else "edit"

    def get_access_error(self, access: Access) -> AppError | None:
        """Return an error that names the missing permission, or None if `access` is granted."""
        if not self.reach:
            labels = REACH_LABEL if access == "read" else f"{REACH_LABEL} and {WRITE_LABEL}"
            return AppError(
                "access_off",
                "Troperoom is not running, or agent access is off. Ask the user to start it "
                f"(`troperoom serve`) and turn on {labels} {_SETTINGS}. Then call again: "
                "no restart is needed.",
            )
        if access != "read" and not self.write:
            return AppError(
                "editing_off", f"Editing is off. Ask the user to turn on {WRITE_LABEL} {_SETTINGS}."
            )
        if access == "edit" and self.proposals_only:
            return AppError(
                "proposals_only",
                f"You may only propose edits. Ask the user to turn off {PROPOSALS_LABEL} {_SETTINGS}.",
            )
        return None


# Settings → Agents.


class PermissionChange(_Model):
    """Body of PUT /api/settings/agents, which returns LocalAgents. Omitted permissions are unchanged."""

    model_config = ConfigDict(extra="forbid")
    reach: StrictBool | None = None
    write: StrictBool | None = None
    proposals_only: StrictBool | None = None


class LocalClient(_Model):
    name: Name
    version: ShortText


class FileChange(_Model):
    """One write operation. POST /api/settings/agents/changes/{id}/undo reverts all of it."""

    id: int
    agent: str
    at: float
    action: FileAction
    files: list[str] = Field(description="`action` applies to the first file.")
    detail: str | None
    undone: bool
    partly_undone: bool = Field(description="Some steps were reverted, e.g. in the Review panel.")
    before_start: bool = Field(description="It was made before the app last started.")


class LocalAgents(_Model):
    """Response of GET /api/settings/agents."""

    model_config = alias_fields(pending_engines="engines_wanted")
    reach: bool
    write: bool
    proposals_only: bool
    available: bool = Field(description="False on a relay with several accounts or nodes.")
    problem: str | None = Field(description="Why the channel could not be opened.")
    clients: list[LocalClient]
    changed_files: list[str] = Field(description="Since the app started, the latest first.")
    changes: list[FileChange] = Field(description="The most recent writes, newest first.")
    pending_engines: list[str] = Field(description="Stories that an agent has opened and no tab shows.")


class Focus(Request[None]):
    """Reports when the user last focused this tab of the host."""

    method = "focus"
    seconds_ago: float = Field(default=0, ge=0)


# The call log.


class CallRecord(_Model):
    """One tool call, resource read or prompt. It records the names of arguments, never their values."""

    kind: Literal["tool call", "resource read", "prompt"]
    client: ShortText
    tool: ShortText
    arguments: list[ShortText] = Field(max_length=32)
    ms: float
    outcome: ShortText


class LogCalls(Request[None]):
    """Add the calls that an MCP server process has handled to the relay's log."""

    method = "note_calls"
    calls: list[CallRecord] = Field(max_length=200)


# The channel. A client sends LocalClient first. RPC messages follow, as on a WebSocket.


class ChannelState(_Model):
    """The relay's first message. It is sent again whenever the permissions change."""

    type: Literal["offer"] = "offer"
    switches: LocalAgentPermissions
    manual: str


class LocalRequest(RequestMessage, _Model):
    document: str | None = Field(default=None, description="The target room, or None for the project.")

    @classmethod
    def from_request(cls, request: Request[Any], document: str | None, request_id: int) -> Self:
        params = request.model_dump(mode="json")
        return cls(id=request_id, method=request.method, params=params, document=document)


class OpenStory(_Model):
    document: str
    file: str
    live: bool
    focused_at: float = Field(description="When the user last focused it, or this client opened it.")


class OpenStories(_Model):
    stories: list[OpenStory]


class ListOpen(Request[OpenStories]):
    method = "list_open"


class DirectoryListing(_Model):
    model_config = alias_fields(directory="folder")
    directory: str
    files: list[str]
    texts: dict[str, str]


class ListFiles(Request[DirectoryListing]):
    method = "list_files"
    containing: list[str] = Field(default=[], description="Also return the texts that contain any of these.")


class OpenFile(Request[OpenStory]):
    """Make `file` this client's current file."""

    method = "open_file"
    file: FileName


class FileCreated(_Model):
    file: str
    created: Literal[True] = True


class CreateFile(Request[FileCreated]):
    method = "create_file"
    file: FileName
    text: StoryText


class FileDeleted(_Model):
    file: str
    deleted: Literal[True] = True


class DeleteFile(Request[FileDeleted]):
    method = "delete_file"
    file: FileName


class FileSaved(_Model):
    saved: Literal[True] = True
    revision: str | None


class SaveFile(Request[FileSaved]):
    """Save the document of the room that the request is sent to."""

    method = "save_file"


class MovePlan(_Model):
    source: str
    target: str
    files: list[str]
    texts: dict[str, str] = Field(description="The stories whose paths the move may break.")
    engine: str = Field(description="An open document whose engine can compute the updated paths.")


class PlanMove(Request[MovePlan]):
    """Validate a move without changing anything."""

    method = "plan_move"
    file: FileName
    to: FileName


class FilesEdited(_Model):
    answers: dict[str, Edited | Proposed]


class EditFiles(Request[FilesEdited]):
    """Atomically edit several files and optionally move one."""

    method = "edit_files"
    changes: dict[FileName, list[Change]]
    reason: str = Field(max_length=2000)
    move: tuple[FileName, FileName] | None = None
