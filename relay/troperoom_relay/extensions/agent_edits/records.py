"""The records that agent edits and their reverts leave in a room."""

import time
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from rapidfuzz.distance import Prefix

from troperoom_project.text.matching import describe_changed_lines, minimize_splices
from troperoom_project.text.splices import Splice
from troperoom_protocol import review
from troperoom_protocol.edits import Edited, Proposed
from troperoom_protocol.messages import Changed, alias_fields
from troperoom_protocol.spans import Span
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.room import Room

EDIT_KIND, USED_KEY_KIND, REVERTED_KIND = "agent_edit", "used_request_key", "reverted"
MAX_EDIT_RECORDS = 2000
_PRUNE_BATCH_SIZE = 200
_MAX_EXCERPT_REGIONS = 5
_EXCERPT_LENGTH = 300
_CONTEXT_LENGTH = 40


class AgentEdit(BaseModel):
    """Committed atomically with its update, and readable when the room's edit listeners are called."""

    model_config = alias_fields(match_count="places")
    agent: str
    request: str | None = None
    """The id of the agent task that it belongs to."""
    reason: str | None = None
    at: float
    span: Span
    """From the start of its first splice to the end of its last."""
    removed: str
    added: str
    match_count: int
    accepted_by: str | None = None
    """The name of whoever accepted it, if it was a proposal."""
    fingerprint: str = ""
    answer: Edited

    @property
    def position(self) -> int:
        return self.answer.position


class UsedKey(BaseModel):
    """Replaces the pruned record of an edit or a proposal, so that a retry is still recognised."""

    fingerprint: str
    answer: Edited | Proposed


class RevertMark(BaseModel):
    by: str
    position: int | None = None
    """The revert's own log position, if it changed the text."""
    edit_count: int = 0
    """The number of edits that were reverted together."""


def get_reverter_names(room: Room) -> dict[int, str]:
    """Return the name of the member who reverted each edit, by the edit's log position."""
    return {
        int(position): mark.by
        for position, mark in room.log.records.get_all(REVERTED_KIND, RevertMark).items()
    }


def list_agent_edits(room: Room) -> list[AgentEdit]:
    """Return the edit records, oldest first."""
    return sorted(room.log.records.get_all(EDIT_KIND, AgentEdit).values(), key=lambda edit: edit.position)


async def refine_regions(text: str, regions: Sequence[Splice]) -> list[Splice]:
    size = sum([64 + 4 * (end - start + len(new)) for start, end, new in regions])
    return await run_by_size(size, minimize_splices, text, regions)


async def build_edit_record(
    room: Room, agent: str, regions: Sequence[Splice], splices: Sequence[Splice]
) -> AgentEdit:
    """Build the record for `splices` of the current text, which must become the log's next update."""
    text, anchors = room.log.text, room.log.anchors
    changed, omitted = await run_by_size(
        len(text) // 16 + 64 * len(splices), describe_changed_lines, text, splices
    )
    answer = Edited(
        name=room.file_info.name, position=room.log.next_position, changed=changed, omitted=omitted
    )
    excerpts = [
        _trim_common_prefix(text[start:end], new) for start, end, new in regions[:_MAX_EXCERPT_REGIONS]
    ]
    return AgentEdit(
        agent=agent,
        at=time.time(),
        span=Span(
            start=anchors.create_anchor(splices[0].start, -1), end=anchors.create_anchor(splices[-1].end)
        ),
        removed=build_excerpt(old for old, _ in excerpts),
        added=build_excerpt(new for _, new in excerpts),
        match_count=len(regions),
        answer=answer,
    )


def _trim_common_prefix(old: str, new: str) -> tuple[str, str]:
    trimmed_length = Prefix.similarity(old, new) - _CONTEXT_LENGTH
    return (f"…{old[trimmed_length:]}", f"…{new[trimmed_length:]}") if trimmed_length > 0 else (old, new)


def build_excerpt(passages: Iterable[str]) -> str:
    joined = " … ".join(filter(None, passages))
    return joined[:_EXCERPT_LENGTH] + "…" * (len(joined) > _EXCERPT_LENGTH)


def announce_edit(room: Room) -> None:
    """Notify clients of a new agent edit, and delete the oldest records beyond MAX_EDIT_RECORDS. An edit
    without a record cannot be reverted, except by restoring a version."""
    records = room.log.records
    if records.get_count(EDIT_KIND) > MAX_EDIT_RECORDS + _PRUNE_BATCH_SIZE:
        edits = sorted(records.get_all(EDIT_KIND, AgentEdit).items(), key=lambda pair: pair[1].position)
        for key, edit in edits[:-MAX_EDIT_RECORDS]:
            records.put(EDIT_KIND, key, None)
            if edit.fingerprint:
                answer = edit.answer.model_copy(update={"changed": []})
                records.put(USED_KEY_KIND, key, UsedKey(fingerprint=edit.fingerprint, answer=answer))
            room.log.discard_revert_data(edit.position)
            records.put(REVERTED_KIND, str(edit.position), None)
    room.broadcast_message(Changed(topic=review.ACTIVITY_TOPIC))
