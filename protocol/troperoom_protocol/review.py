"""Proposals, activity, authors, comments and versions. docs/guide/review.md lists the required access."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from troperoom_protocol.edits import ProposalStatus, SearchText
from troperoom_protocol.messages import Kind, alias_fields
from troperoom_protocol.requests import Request
from troperoom_protocol.spans import Span

# A Changed message with one of these topics tells clients to request that list again.
PROPOSALS_TOPIC = "proposals"
ACTIVITY_TOPIC = "activity"
COMMENTS_TOPIC = "comments"
VERSIONS_TOPIC = "versions"
REMOVALS_TOPIC = "removals"

MAX_COMMENT_LENGTH = 4000

OverlapChoice = Literal["keep_later", "keep_both", "replace_later"]
_Id = Annotated[str, Field(max_length=64)]


class Writer(BaseModel):
    id: str
    name: str
    kind: Kind | Literal["file"]
    color: str


class ProposedReplacement(BaseModel):
    """Text that a proposal matched, and its replacement. An empty `old` means the end of the story."""

    span: Span
    old: str
    new: str


class Proposal(BaseModel):
    id: str
    author: Writer
    reason: str | None
    request: str | None
    at: float
    status: ProposalStatus
    passages: list[ProposedReplacement] = Field(description="Empty once the proposal is decided.")
    excerpt: str
    decided_by: str | None = None
    note: str | None = None


class Proposals(BaseModel):
    proposals: list[Proposal]


class ListProposals(Request[Proposals]):
    """List proposals, oldest first.

    Undecided proposals all have the status "open", because a client's replica can detect stale ones. With
    `own`, list all of the caller's proposals, each with its exact status.
    """

    method = "list_proposals"
    own: bool = False


class Decisions(BaseModel):
    decided: list[str]
    stale: list[str]
    too_late: list[str] = Field(description="Already decided or withdrawn.")


class DecideProposals(Request[Decisions]):
    """Accept or reject proposals. Each accepted one is a separate edit; stale ones are skipped."""

    method = "decide_proposals"
    ids: list[_Id] = Field(min_length=1, max_length=500)
    decision: Literal["accept", "reject"]
    note: str | None = Field(default=None, max_length=2000, description="For the proposal's author.")


class WithdrawProposal(Request[None]):
    method = "withdraw_proposal"
    id: _Id


class ActivityEdit(BaseModel):
    model_config = alias_fields(match_count="places")
    position: int
    at: float
    reason: str | None
    span: Span
    removed: str = Field(description="The start of the matched text.")
    added: str = Field(description="The start of the replacement.")
    match_count: int
    accepted_by: str | None
    reverted_by: str | None


class ActivityTask(BaseModel):
    """All of an agent's edits for one task, or a single edit that belongs to no task."""

    agent: Writer
    request: str | None
    instruction: str | None = Field(description="For the host only.")
    edits: list[ActivityEdit]


class Activity(BaseModel):
    tasks: list[ActivityTask]
    more: bool


class ListActivity(Request[Activity]):
    """List agent edits by task, newest first."""

    method = "list_activity"
    limit: int = Field(default=30, ge=1, le=5000, description="The maximum number of tasks.")


class _PositionsRequest[Result](Request[Result]):
    positions: list[int] = Field(min_length=1, max_length=5000)


class RevertOption(BaseModel):
    id: str = Field(description="A digest of the option's changes.")
    kind: OverlapChoice
    text: str = Field(description="The story after this option.")


class RevertPreview(BaseModel):
    has_overlap: bool
    text: str = Field(description="The story now. Empty if there is no overlap.")
    options: list[RevertOption] = Field(description="Empty if there is no overlap.")


class PreviewRevert(_PositionsRequest[RevertPreview]):
    """Return the options for a Revert, without changing the story."""

    method = "preview_revert"
    undo: bool = False


class Reverted(BaseModel):
    changed: bool = Field(description="Whether the text changed.")


class Revert(_PositionsRequest[Reverted]):
    """Revert the agent edits or external removals at `positions`. With `undo`, reapply the edits.

    If later changes overlap, it fails with "revert_overlap" unless `choice` is the id of an option that
    PreviewRevert still returns.
    """

    method = "revert"
    undo: bool = False
    choice: _Id | None = None


class Comparison(BaseModel):
    before: str
    after: str


class CompareEdits(_PositionsRequest[Comparison]):
    """Return the current text without and with the edits at `positions`."""

    method = "compare_edits"


class Authors(BaseModel):
    clients: dict[str, str] = Field(description="The writer's id for each Yjs client id.")
    writers: list[Writer]


class ListAuthors(Request[Authors]):
    method = "list_authors"


class Comment(BaseModel):
    author: Writer
    text: str
    at: float


class Thread(BaseModel):
    id: str
    span: Span
    quote: str = Field(description="The start of the commented text. Empty for a guest who joined later.")
    line: int | None = Field(default=None, description="The current line of `span`.")
    resolved: bool = False
    remarks: list[Comment]


class Threads(BaseModel):
    threads: list[Thread]


class ListComments(Request[Threads]):
    model_config = alias_fields(with_lines="placed")
    method = "list_comments"
    with_lines: bool = Field(default=False, description="Set `Thread.line`, for callers without a replica.")


class AddComment(Request[Thread]):
    """Start a thread at `span` or at the only match of `quote`, or reply in `thread`."""

    method = "add_comment"
    text: str = Field(max_length=MAX_COMMENT_LENGTH, pattern=r"\S")
    span: Span | None = None
    quote: SearchText | None = None
    thread: _Id | None = None

    @model_validator(mode="after")
    def _check_single_target(self) -> Self:
        if sum(target is not None for target in (self.span, self.quote, self.thread)) != 1:
            raise ValueError("give either the text to comment on, or the thread to reply in")
        return self


class ResolveThread(Request[None]):
    method = "resolve_thread"
    thread: _Id
    resolved: bool = True


class DeleteThread(Request[None]):
    """Allowed for the host, and for the author of all of the thread's comments."""

    method = "delete_thread"
    thread: _Id


class Version(BaseModel):
    id: str
    name: str | None = Field(description="None for an automatic version.")
    at: float
    lines: int
    writers: list[str] = Field(description="The names of the writers since the previous version.")
    before: str | None = Field(default=None, description="Describes the deletion that followed it.")


class Versions(BaseModel):
    versions: list[Version]


class ListVersions(Request[Versions]):
    """List versions, newest first."""

    method = "list_versions"


class SaveVersion(Request[Version]):
    """Save the current text as a version. With `id`, set that version's name instead."""

    method = "keep_version"
    name: str | None = Field(default=None, max_length=120, pattern=r"\S")
    id: _Id | None = None
    before_restore: bool = Field(default=False, description="Protects the version from thinning.")


class TextChange(BaseModel):
    start: int
    end: int
    text: str


class VersionText(BaseModel):
    text: str
    changes: list[TextChange] | None = Field(
        default=None,
        exclude_if=lambda changes: changes is None,
        description="They turn the stored text into `text`. Offsets count UTF-16 code units.",
    )


class ReadVersion(Request[VersionText]):
    method = "read_version"
    id: _Id
    with_changes: bool = False


class Removal(BaseModel):
    position: int = Field(description="Pass it to Revert to restore the text.")
    at: float
    authors: list[Writer]
    excerpt: str


class Removals(BaseModel):
    removals: list[Removal]


class ListRemovals(Request[Removals]):
    """List the caller's recent text that external changes removed, newest first. The host gets all users'."""

    method = "list_removals"


class DismissRemovals(_PositionsRequest[None]):
    """Omit these removals from the caller's later ListRemovals results."""

    method = "dismiss_removals"


class DeleteVersion(Request[None]):
    method = "delete_version"
    id: _Id
