"""Notifies people when an external change to the file has removed text that they typed recently."""

import asyncio
import time
from collections.abc import Collection, Mapping

from pydantic import BaseModel

from troperoom_protocol import review
from troperoom_protocol.messages import Changed
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.passages import Passage
from troperoom_relay.document.commit_queue import TiedRecords
from troperoom_relay.document.update_log import Deletion
from troperoom_relay.extensions.agent_edits.records import (
    REVERTED_KIND,
    build_excerpt,
    get_reverter_names,
)
from troperoom_relay.extensions.participants import get_first_visible_position, get_writer
from troperoom_relay.extensions.review.activity import get_client_authors
from troperoom_relay.extensions.review.versions import VersionHistory
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member
from troperoom_relay.storage.database.documents import FILE_SENDER

KIND = "outside_removal"
_RECENT_SECONDS = 24 * 60 * 60
_MAX_REMOVALS = 20
_MAX_EXCERPT_PASSAGES = 5


class StoredRemoval(BaseModel):
    position: int
    at: float
    authors: dict[int, str]
    """The authors of the removed text, by client id."""
    recent_clocks: dict[int, int]
    """For each of those clients, the clock from which its text was recent."""
    dismissed_by: set[str] = set()


class RemovalTracker:
    """Records each external removal of recent text. There is one instance per room."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._pending_position: int | None = None
        room.log.on_deletion.append(self._record_removal)
        room.add_edit_listener(self._handle_commit)

    def _record_removal(self, deletion: Deletion) -> TiedRecords:
        """Return the records to store with `deletion`, if it is an outside removal of recent text."""
        room = self._room
        if deletion.row.sender != FILE_SENDER or not deletion.accepted.non_space_ends:
            return {}
        self._pending_position = deletion.row.position
        authors = get_client_authors(room)
        old_clocks = room.get_extension_state(VersionHistory).get_clocks_before(time.time() - _RECENT_SECONDS)
        recent_clocks = {
            client: old_clocks.get(client, 0)
            for client, end in deletion.accepted.non_space_ends.items()
            if authors[client] != FILE_SENDER and end > old_clocks.get(client, 0)
        }
        if not recent_clocks:
            return {}
        removal = StoredRemoval(
            position=deletion.row.position,
            at=deletion.row.at,
            authors={client: authors[client] for client in recent_clocks},
            recent_clocks=recent_clocks,
        )
        expired = [str(old.position) for old in _list_stored_removals(room)[_MAX_REMOVALS - 1 :]]
        deletions = dict.fromkeys((kind, key) for key in expired for kind in (KIND, REVERTED_KIND))
        return {**deletions, (KIND, str(removal.position)): removal}

    def _handle_commit(self) -> None:
        position, log = self._pending_position, self._room.log
        if position is not None and position <= log.position:
            self._pending_position = None
            if log.records.get(KIND, str(position), StoredRemoval):
                self._room.broadcast_message(Changed(topic=review.REMOVALS_TOPIC))


def find_removals(room: Room, member: Member, positions: Collection[int]) -> dict[int, StoredRemoval]:
    """Return the removals at `positions`, each limited to the text that `member` may restore."""
    return {
        removal.position: removal
        for removal in _list_visible_removals(room, member)
        if removal.position in positions
    }


def select_passages(document: TextDocument, removal: StoredRemoval) -> list[Passage]:
    """Return the passages of the outside change that removed recent text, which is still missing."""

    def is_recent(start: int, length: int) -> bool:
        client, clock, _ = document.sequence.get_id_range(start, length)
        is_selected = client in removal.authors and clock + length > removal.recent_clocks[client]
        return is_selected and not document.read_text([(start, length)]).isspace()

    return [
        passage
        for passage in document.get_passages(removal.position)
        if any(is_recent(*keys) for keys in passage.before)
        and not all(occurrence.is_visible for occurrence in document.resolve_ranges(passage.before))
    ]


@room_method(review.ListRemovals, "read")
async def list_removals(room: Room, caller: Caller, _: review.ListRemovals) -> review.Removals:
    member, reverted = caller.member, get_reverter_names(room)
    removals = [
        removal
        for removal in _list_visible_removals(room, member)
        if member.id not in removal.dismissed_by and removal.position not in reverted
    ]
    excerpts = await asyncio.to_thread(_read_excerpts, room.log.fork_document(), removals) if removals else {}
    return review.Removals(
        removals=[
            review.Removal(
                position=removal.position,
                at=removal.at,
                authors=[get_writer(room, author) for author in dict.fromkeys(removal.authors.values())],
                excerpt=excerpts[removal.position],
            )
            for removal in removals
            if excerpts[removal.position]
        ]
    )


@room_method(review.DismissRemovals, "read")
async def dismiss_removals(room: Room, caller: Caller, params: review.DismissRemovals) -> None:
    visible = find_removals(room, caller.member, params.positions)
    for removal in _list_stored_removals(room):
        if removal.position in visible:
            removal.dismissed_by.add(caller.member.id)
            room.log.records.put(KIND, str(removal.position), removal)
    await room.log.wait_until_stored()
    room.broadcast_message(Changed(topic=review.REMOVALS_TOPIC))


def _read_excerpts(document: TextDocument, removals: list[StoredRemoval]) -> Mapping[int, str]:
    """Return an excerpt by log position. It is empty if the text was restored, as by `git stash pop`."""
    return {
        removal.position: build_excerpt(
            document.read_text(passage.before).strip()
            for passage in select_passages(document, removal)[:_MAX_EXCERPT_PASSAGES]
        )
        for removal in removals
    }


def _list_visible_removals(room: Room, member: Member) -> list[StoredRemoval]:
    """Return every removal for the host. For a guest, return those of their own text since they joined."""
    first_position = get_first_visible_position(room, member)
    removals = [removal for removal in _list_stored_removals(room) if removal.position > first_position]
    for removal in removals if member.kind != "host" else ():
        removal.authors = {
            client: author for client, author in removal.authors.items() if author == member.id
        }
    return [removal for removal in removals if removal.authors]


def _list_stored_removals(room: Room) -> list[StoredRemoval]:
    """Return the removals, newest first."""
    return sorted(
        room.log.records.get_all(KIND, StoredRemoval).values(), key=lambda removal: -removal.position
    )
