"""Handles an agent's edit inside the room, so that no keystroke comes between matching and applying it.

`handle_edit` checks for a repeated request, then the member's access. `_apply_edit` or `_propose_edit`
matches the changes against the text, stores the edit or the proposal with its record, and builds the result.
"""

import hashlib
import secrets
from collections.abc import Sequence

from troperoom_project.text.splices import Splice
from troperoom_protocol.edits import Change, Edit, Edited, Proposed
from troperoom_protocol.errors import AppError
from troperoom_protocol.matching import find_regions
from troperoom_protocol.review import ProposedReplacement
from troperoom_relay.clock import get_timestamp_after
from troperoom_relay.document.commit_queue import TiedRecords
from troperoom_relay.extensions.agent_edits.proposals import (
    PROPOSAL_KIND,
    StoredProposal,
    compute_statuses,
    get_stored_proposals,
    publish_proposals,
)
from troperoom_relay.extensions.agent_edits.records import (
    EDIT_KIND,
    USED_KEY_KIND,
    AgentEdit,
    UsedKey,
    announce_edit,
    build_edit_record,
    build_excerpt,
    refine_regions,
)
from troperoom_relay.extensions.agent_tasks import AgentTaskQueue
from troperoom_relay.extensions.participants import get_writer
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.agent_cursors import AgentCursors
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member

MAX_OPEN = 50
MAX_PASSAGES = 500
MAX_CHARACTERS = 500_000
"""These three limits apply to the total of one author's undecided proposals."""


@room_method(Edit, "suggest")
async def handle_edit(room: Room, caller: Caller, params: Edit) -> Edited | Proposed:
    member = caller.member
    with room.engine.mark_active(member):
        # A retry gets the first attempt's result, even if the member's access has changed since.
        if repeated := _get_repeated_result(room, member, params):
            return repeated
        was_proposed = room.log.records.get(PROPOSAL_KIND, _get_record_key(member, params), StoredProposal)
        if room.rules.get_access(member) == "edit" and not was_proposed:
            result = await _apply_edit(room, member, params)
            announce_edit(room)
            return result
        return await _propose_edit(room, member, params)


def _get_repeated_result(room: Room, member: Member, edit: Edit) -> Edited | Proposed | None:
    records, key = room.log.records, _get_record_key(member, edit)
    if earlier := records.get(EDIT_KIND, key, AgentEdit) or records.get(USED_KEY_KIND, key, UsedKey):
        _check_fingerprint(edit, earlier.fingerprint)
        return earlier.answer.model_copy(update={"repeated": True})
    return None


def _check_fingerprint(edit: Edit, earlier_fingerprint: str) -> None:
    if earlier_fingerprint != _compute_fingerprint(edit):
        raise AppError("key_reused", "Nothing was changed: another edit had that key. Use a new one.")


async def _apply_edit(room: Room, member: Member, edit: Edit) -> Edited | Proposed:
    repeated: Edited | Proposed | None = None
    record: AgentEdit | None = None

    async def plan_splices(text: str) -> Sequence[Splice]:
        nonlocal repeated, record
        # The member's access may have changed while this edit waited for the write lock.
        room.rules.require_access(member.id, "edit")
        if repeated := _get_repeated_result(room, member, edit):
            return []
        task_id = room.get_extension_state(AgentTaskQueue).resolve_task_id(member, edit.request)
        regions = await _match_changes(text, edit.changes)
        if splices := await refine_regions(text, regions):
            record = await build_edit_record(room, member.id, regions, splices)
            record.request, record.reason = task_id, edit.reason
            record.fingerprint = _compute_fingerprint(edit)
        room.rules.require_access(member.id, "edit")
        return splices

    def get_records(_position: int) -> TiedRecords:
        return {(EDIT_KIND, _get_record_key(member, edit)): record} if record else {}

    position = await room.document.editor.edit_text(member.id, plan_splices, edit.key, get_records)
    if not record:
        return repeated or Edited(name=room.file_info.name, position=position, changed=[])
    room.get_extension_state(AgentCursors).show_cursor(member, record.span.end)
    return record.answer


async def _propose_edit(room: Room, member: Member, edit: Edit) -> Proposed:
    key = _get_record_key(member, edit)
    async with room.log.lock_exclusively():
        if earlier := room.log.records.get(PROPOSAL_KIND, key, StoredProposal):
            _check_fingerprint(edit, earlier.fingerprint)
        proposal = earlier or await _store_proposal(room, member, edit)
    await publish_proposals(room)
    status = compute_statuses(room, [earlier])[0] if earlier else "open"
    return Proposed(name=room.file_info.name, proposal=proposal.id, status=status, repeated=bool(earlier))


async def _store_proposal(room: Room, member: Member, edit: Edit) -> StoredProposal:
    text = room.log.text
    task_id = room.get_extension_state(AgentTaskQueue).resolve_task_id(member, edit.request)
    # Match the original changes first, so that an error names the caller's arguments.
    await _match_changes(text, edit.changes)
    matched = await _match_changes(text, [change.as_replacement() for change in edit.changes])
    room.rules.require_access(member.id, "suggest")
    regions = [region for region in matched if region.text != text[region.start : region.end]]
    if not regions:
        raise AppError("bad_request", "Nothing was proposed: the new text is the same as the old.")
    _check_proposal_limits(room, member, regions)
    spans = [room.log.anchors.create_span(start, end) for start, end, _ in regions]
    passages = [
        ProposedReplacement(span=span, old=text[start:end], new=new)
        for span, (start, end, new) in zip(spans, regions, strict=True)
    ]
    proposal = StoredProposal(
        id=secrets.token_hex(6),
        author=get_writer(room, member.id),
        reason=edit.reason,
        request=task_id,
        at=get_timestamp_after(max((other.at for other in get_stored_proposals(room).values()), default=0)),
        status="open",
        passages=passages,
        excerpt=build_excerpt(passage.new or passage.old for passage in passages),
        fingerprint=_compute_fingerprint(edit),
        made_at=room.log.position,
    )
    room.log.records.put(PROPOSAL_KIND, _get_record_key(member, edit), proposal)
    room.get_extension_state(AgentCursors).show_cursor(member, spans[-1].end)
    return proposal


def _check_proposal_limits(room: Room, member: Member, regions: list[Splice]) -> None:
    undecided = [
        proposal
        for proposal in get_stored_proposals(room).values()
        if proposal.status == "open" and proposal.author.id == member.id
    ]
    sizes = [len(passage.old) + len(passage.new) for proposal in undecided for passage in proposal.passages]
    sizes += [end - start + len(new) for start, end, new in regions]
    if len(undecided) >= MAX_OPEN or len(sizes) > MAX_PASSAGES or sum(sizes) > MAX_CHARACTERS:
        raise AppError(
            "too_many_proposals",
            f"Nothing was proposed. You may have {MAX_OPEN} undecided proposals, with {MAX_PASSAGES} "
            f"passages and {MAX_CHARACTERS:,} characters in all. Propose less, withdraw some with "
            "trl_proposals, or wait for the writers to decide.",
            429,
        )


async def _match_changes(text: str, changes: Sequence[Change]) -> list[Splice]:
    return await run_by_size(len(text) * len(changes), find_regions, text, changes)


def _get_record_key(member: Member, edit: Edit) -> str:
    return f"{member.id}:{_hash_text(edit.key)}"


def _compute_fingerprint(edit: Edit) -> str:
    return _hash_text(edit.model_dump_json(include={"changes"}))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
