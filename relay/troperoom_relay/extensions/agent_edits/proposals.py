"""Stored proposals: the edits of a member with "suggest" access, which a person accepts or rejects."""

from pydantic import Field

from troperoom_project.text.splices import Splice
from troperoom_protocol import review
from troperoom_protocol.edits import ProposalStatus
from troperoom_protocol.messages import Changed
from troperoom_protocol.review import Proposal, ProposedReplacement
from troperoom_protocol.spans import Span
from troperoom_relay.extensions.agent_edits.records import get_reverter_names
from troperoom_relay.room.room import Room

PROPOSAL_KIND = "proposal"


class StoredProposal(Proposal):
    """Stored under its edit's record key. The statuses "stale" and "reverted" are computed on read."""

    fingerprint: str
    made_at: int
    applied_at: int | None = None
    insertions: list[Span] = Field(default=[], description="The text that accepting it inserted.")


def get_stored_proposals(room: Room) -> dict[str, StoredProposal]:
    return dict(
        sorted(room.log.records.get_all(PROPOSAL_KIND, StoredProposal).items(), key=lambda pair: pair[1].at)
    )


def resolve_regions(room: Room, proposals: list[StoredProposal]) -> list[list[Splice] | None]:
    """Return each proposal's splices of the current text, or None if the text that it matched has changed."""
    text = room.log.text

    def resolve_passage(passage: ProposedReplacement) -> Splice | None:
        if (
            not (offsets := room.log.anchors.get_offsets(passage.span))
            or text[offsets[0] : offsets[1]] != passage.old
        ):
            return None
        needs_newline = not passage.old and text[-1:] not in "\n" and not passage.new.startswith("\n")
        return Splice(*offsets, "\n" * needs_newline + passage.new)

    resolved = [[resolve_passage(passage) for passage in proposal.passages] for proposal in proposals]
    return [None if None in regions else list(filter(None, regions)) for regions in resolved]


def compute_statuses(room: Room, proposals: list[StoredProposal]) -> list[ProposalStatus]:
    reverted = get_reverter_names(room)
    return [
        "stale" if regions is None else "reverted" if proposal.applied_at in reverted else proposal.status
        for proposal, regions in zip(
            proposals, resolve_regions(room, proposals) if proposals else [], strict=True
        )
    ]


async def publish_proposals(room: Room) -> None:
    await room.log.wait_until_stored()
    room.broadcast_message(Changed(topic=review.PROPOSALS_TOPIC))
