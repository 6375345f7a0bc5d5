"""Lists, accepts, rejects and withdraws proposals."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from troperoom_project.text.splices import Splice
from troperoom_protocol import review
from troperoom_protocol.edits import Proposed
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed
from troperoom_protocol.spans import Span
from troperoom_relay.extensions.agent_edits.proposals import (
    PROPOSAL_KIND,
    StoredProposal,
    compute_statuses,
    get_stored_proposals,
    publish_proposals,
    resolve_regions,
)
from troperoom_relay.extensions.agent_edits.records import (
    EDIT_KIND,
    USED_KEY_KIND,
    UsedKey,
    announce_edit,
    build_edit_record,
    refine_regions,
)
from troperoom_relay.extensions.participants import check_reviewer, get_first_visible_position
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member

_MAX_DECIDED = 200
_MAX_TRACKED_INSERTIONS = 20
_Outcome = Literal["decided", "stale", "too_late"]


@room_method(review.ListProposals, "read")
async def list_proposals(room: Room, caller: Caller, params: review.ListProposals) -> review.Proposals:
    await room.log.wait_until_stored()
    member, stored = caller.member, get_stored_proposals(room).values()
    for passage in (passage for proposal in stored for passage in proposal.passages):
        passage.span = room.log.anchors.follow_span(passage.span)
    if params.own:
        own = [proposal for proposal in stored if proposal.author.id == member.id]
        for proposal, status in zip(own, compute_statuses(room, own), strict=True):
            proposal.status = status
        return review.Proposals(proposals=list(own))
    first_position, undecided = (
        get_first_visible_position(room, member),
        [proposal for proposal in stored if proposal.status == "open"],
    )
    earlier = [proposal for proposal in undecided if proposal.made_at < first_position]
    # Hide earlier stale proposals: they quote deleted text that the member may not see.
    withheld = {
        proposal.id
        for proposal, status in zip(earlier, compute_statuses(room, earlier), strict=True)
        if status == "stale"
    }
    return review.Proposals(proposals=[proposal for proposal in undecided if proposal.id not in withheld])


@room_method(review.DecideProposals, "edit")
async def decide_proposals(room: Room, caller: Caller, params: review.DecideProposals) -> review.Decisions:
    check_reviewer(room, caller.member)
    keys = {proposal.id: key for key, proposal in get_stored_proposals(room).items()}
    status: Literal["accepted", "rejected"] = "accepted" if params.decision == "accept" else "rejected"
    outcomes: dict[_Outcome, list[str]] = {"decided": [], "stale": [], "too_late": []}
    try:
        for proposal_id in dict.fromkeys(params.ids):
            outcomes[
                await _close_proposal(room, caller.member, keys.get(proposal_id, ""), status, params.note)
            ].append(proposal_id)
    finally:
        _prune_decided(room)
        announce_edit(room)
        room.broadcast_message(Changed(topic=review.PROPOSALS_TOPIC))
    return review.Decisions.model_validate(outcomes)


@room_method(review.WithdrawProposal, "suggest")
async def withdraw_proposal(room: Room, caller: Caller, params: review.WithdrawProposal) -> None:
    own = {
        proposal.id: key
        for key, proposal in get_stored_proposals(room).items()
        if proposal.author.id == caller.member.id
    }
    if await _close_proposal(room, caller.member, own.get(params.id, ""), "withdrawn", None) != "decided":
        raise AppError("not_found", "You have no undecided proposal with that id.")
    _prune_decided(room)
    await publish_proposals(room)


async def _close_proposal(
    room: Room,
    member: Member,
    key: str,
    status: Literal["accepted", "rejected", "withdrawn"],
    note: str | None,
) -> _Outcome:
    """Set the proposal's `status`. It is read under the write lock and committed with its edit, so it is
    applied at most once."""
    outcome: _Outcome = "too_late"
    records: dict[tuple[str, str], BaseModel | None] = {}

    async def plan_splices(text: str) -> Sequence[Splice]:
        nonlocal outcome
        room.rules.require_access(member.id, "suggest" if status == "withdrawn" else "edit")
        proposal, splices = room.log.records.get(PROPOSAL_KIND, key, StoredProposal), []
        if not proposal or proposal.status != "open":
            return []
        if status == "accepted":
            if not (regions := resolve_regions(room, [proposal])[0]):
                outcome = "stale"
                return []
            splices = await _narrow_regions(room, proposal, regions)
            record = records[EDIT_KIND, proposal.id] = await build_edit_record(
                room, proposal.author.id, regions, splices
            )
            record.request, record.reason, record.accepted_by = proposal.request, proposal.reason, member.name
            proposal.applied_at = record.position
            proposal.insertions = room.document.editor.predict_spans(proposal.author.id, splices)[
                :_MAX_TRACKED_INSERTIONS
            ]
        proposal.status, proposal.decided_by, proposal.note, proposal.passages = status, member.name, note, []
        records[PROPOSAL_KIND, key], outcome = proposal, "decided"
        return splices

    if stored_proposal := room.log.records.get(PROPOSAL_KIND, key, StoredProposal):
        await room.document.editor.edit_text(
            stored_proposal.author.id, plan_splices, f"proposal:{stored_proposal.id}", lambda _: records
        )
    return outcome


async def _narrow_regions(room: Room, proposal: StoredProposal, regions: list[Splice]) -> list[Splice]:
    """Return minimal splices for `regions`. An insertion leaves the matched text intact, since other
    proposals may be anchored to it. Insertions at one offset keep the order in which they were proposed."""
    text = room.log.text
    splices: list[Splice] = []
    earlier_ends, later_starts = _find_accepted_insertions(room, proposal)
    for index, region in enumerate(regions):
        start, end, new = region
        lower_bound = splices[-1].end if splices else 0
        upper_bound = regions[index + 1].start if index + 1 < len(regions) else len(text)
        if new.startswith(old := text[start:end]):
            offset, inserted = end, new[len(old) :]
        elif new.endswith(old):
            offset, inserted = start, new[: -len(old)]
        else:
            splices += await refine_regions(text, [region])
            continue
        while offset < earlier_ends.get(offset, 0) <= upper_bound:
            offset = earlier_ends[offset]
        while lower_bound <= later_starts.get(offset, offset) < offset:
            offset = later_starts[offset]
        splices.append(Splice(offset, offset, inserted))
    return splices


def _find_accepted_insertions(room: Room, proposal: StoredProposal) -> tuple[dict[int, int], dict[int, int]]:
    """Return where the insertions of earlier proposals end, by their start, and where those of later ones
    start, by their end."""
    earlier_ends, later_starts = {}, {}
    for other in get_stored_proposals(room).values():
        for span in other.insertions:
            start, end = room.log.anchors.get_offsets(span) or (0, 0)
            if start < end and other.at < proposal.at:
                earlier_ends[start] = end
            elif start < end:
                later_starts[end] = start
    return earlier_ends, later_starts


def get_spans(room: Room) -> list[Span]:
    return [passage.span for proposal in get_stored_proposals(room).values() for passage in proposal.passages]


def _prune_decided(room: Room) -> None:
    decided = [
        (key, proposal) for key, proposal in get_stored_proposals(room).items() if proposal.status != "open"
    ]
    for key, proposal in decided[:-_MAX_DECIDED]:
        result = Proposed(name=room.file_info.name, proposal=proposal.id, status=proposal.status)
        room.log.records.put(USED_KEY_KIND, key, UsedKey(fingerprint=proposal.fingerprint, answer=result))
        room.log.records.put(PROPOSAL_KIND, key, None)
