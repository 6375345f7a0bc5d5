"""Reverts agent edits and external removals, and reapplies reverted edits."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Iterator

from pydantic import BaseModel

from troperoom_protocol import review
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed
from troperoom_relay.crdt.passages import Passage
from troperoom_relay.crdt.revert_draft import RevertDraft
from troperoom_relay.extensions.agent_edits.records import (
    REVERTED_KIND,
    RevertMark,
    get_reverter_names,
    list_agent_edits,
)
from troperoom_relay.extensions.participants import check_reviewer, get_first_visible_position
from troperoom_relay.extensions.review import removals
from troperoom_relay.extensions.review.activity import (
    RESTORED_AUTHORS_KIND,
    RestoredAuthor,
    RestoredAuthors,
    get_client_authors,
)
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member

_OVERLAP_MESSAGE = "Nothing was changed: a later edit overlaps. Choose the result in Studio's Review panel."


class _Reverter:
    """Drafts reverts of the room's current text. Create it on the event loop, and use it in a thread."""

    def __init__(self, room: Room, member: Member, positions: list[int]) -> None:
        self._document = room.log.fork_document()
        self._removals = removals.find_removals(room, member, positions)
        edits = {edit.position for edit in list_agent_edits(room)}
        if not (edits | self._removals.keys()).issuperset(positions) or min(
            positions
        ) <= get_first_visible_position(room, member):
            raise AppError("not_found", "That edit is not in your activity list.")
        self._authors, self._used_client_ids = (
            get_client_authors(room),
            set(room.log.authorship.client_owners),
        )
        self._marks = {
            int(key): mark for key, mark in room.log.records.get_all(REVERTED_KIND, RevertMark).items()
        }
        self.new_clients: dict[str, int] = {}
        """The client id under which each author's text is reinserted."""

    def create_draft(self, positions: set[int], choice: review.OverlapChoice, *, undo: bool) -> RevertDraft:
        """Revert the edits at `positions`, newest first, or with `undo` reapply them."""
        draft = RevertDraft(self._document.fork(), self._get_or_create_client_id, choice)
        for passages in (
            self._iterate_undo_steps(positions) if undo else self._iterate_revert_steps(positions)
        ):
            draft.revert_passages(passages)
        return draft

    def create_options(self, positions: set[int], *, undo: bool) -> dict[review.OverlapChoice, RevertDraft]:
        """Return the drafts with distinct results. Only a draft with `has_overlap` needs to be chosen."""
        replacing = self.create_draft(positions, "replace_later", undo=undo)
        options: dict[review.OverlapChoice, RevertDraft] = {}
        texts = {self._document.text, replacing.document.text}
        for choice in ("keep_later", "keep_both") if replacing.has_overlap else ():
            draft = self.create_draft(positions, choice, undo=undo)
            if draft.document.text not in texts:
                texts.add(draft.document.text)
                options[choice], draft.has_overlap = draft, True
        return options | {"replace_later": replacing}

    def _iterate_revert_steps(self, positions: set[int]) -> Iterator[list[Passage]]:
        for position in sorted(positions, reverse=True):
            yield self._get_passages(position)

    def _iterate_undo_steps(self, positions: set[int]) -> Iterator[list[Passage]]:
        """If all of a revert's edits are reapplied, invert that revert, to restore later text that it
        replaced."""
        marks = {position: self._marks[position] for position in positions}
        counts = Counter(mark.position for mark in marks.values())
        fully_undone = {
            mark.position
            for mark in marks.values()
            if mark.position and counts[mark.position] == mark.edit_count
        }
        yield from self._iterate_revert_steps(fully_undone)
        for position in sorted(positions):
            if marks[position].position not in fully_undone:
                yield [passage.reverse_direction() for passage in self._get_passages(position)]

    def _get_passages(self, position: int) -> list[Passage]:
        if removal := self._removals.get(position):
            return removals.select_passages(self._document, removal)
        return self._document.get_passages(position)

    def _get_or_create_client_id(self, original: int) -> int:
        author = self._authors[original]
        while author not in self.new_clients:
            if (client := secrets.randbits(32)) not in self._used_client_ids:
                self._used_client_ids.add(client)
                self.new_clients[author] = client
        return self.new_clients[author]


def _select_pending_positions(room: Room, params: review.Revert | review.PreviewRevert) -> set[int]:
    reverted = get_reverter_names(room)
    return {position for position in params.positions if (position in reverted) == params.undo}


@room_method(review.Revert, "edit")
async def revert_edits(room: Room, caller: Caller, params: review.Revert) -> review.Reverted:
    member, log = caller.member, room.log
    check_reviewer(room, member)
    for extension in room.extensions:
        if reverted := await extension.intercept_revert(room, caller, params):
            return reverted
    async with log.lock_exclusively():
        reverter, positions = (
            _Reverter(room, member, params.positions),
            _select_pending_positions(room, params),
        )
        drafts = (await asyncio.to_thread(reverter.create_options, positions, undo=params.undo)).values()
        draft = next(
            (draft for draft in drafts if not draft.has_overlap or draft.digest == params.choice), None
        )
        if not draft:
            raise AppError("revert_overlap", _OVERLAP_MESSAGE, 409)
        update = await asyncio.to_thread(draft.get_update)
        # The host may have muted the caller meanwhile.
        check_reviewer(room, member)
        is_changed = bool(update.items or update.deleted)
        position = log.next_position if is_changed else None
        mark = (
            None if params.undo else RevertMark(by=member.name, position=position, edit_count=len(positions))
        )
        records: dict[tuple[str, str], BaseModel | None] = {
            (REVERTED_KIND, str(at)): mark for at in positions
        }
        if update.items:
            written = {item.client for item in update.items}
            copies = [
                RestoredAuthor(client=c, author=a) for a, c in reverter.new_clients.items() if c in written
            ]
            records[RESTORED_AUTHORS_KIND, str(log.next_position)] = RestoredAuthors(copies=copies)
        await log.append_exclusively(
            update,
            member.id,
            request_key=f"revert:{log.next_position}",
            links=draft.links if is_changed else (),
            tied=records,
        )
    for topic in (review.ACTIVITY_TOPIC, review.REMOVALS_TOPIC):
        room.broadcast_message(Changed(topic=topic))
    return review.Reverted(changed=is_changed)


@room_method(review.PreviewRevert, "edit")
async def preview_revert(room: Room, caller: Caller, params: review.PreviewRevert) -> review.RevertPreview:
    check_reviewer(room, caller.member)
    await room.log.wait_until_stored()
    reverter, text = _Reverter(room, caller.member, params.positions), room.log.text
    positions = _select_pending_positions(room, params)

    def create_options() -> list[review.RevertOption]:
        return [
            review.RevertOption(id=draft.digest, kind=kind, text=draft.document.text)
            for kind, draft in reverter.create_options(positions, undo=params.undo).items()
            if draft.has_overlap
        ]

    options = await _run_serialized(room, create_options)
    return review.RevertPreview(has_overlap=bool(options), text=text if options else "", options=options)


@room_method(review.CompareEdits, "edit")
async def compare_edits(room: Room, caller: Caller, params: review.CompareEdits) -> review.Comparison:
    check_reviewer(room, caller.member)
    await room.log.wait_until_stored()
    reverter = _Reverter(room, caller.member, params.positions)
    positions, reverted = set(params.positions), get_reverter_names(room).keys()

    def build_comparison() -> review.Comparison:
        without = reverter.create_draft(positions - reverted, "replace_later", undo=False)
        with_edits = reverter.create_draft(positions & reverted, "replace_later", undo=True)
        return review.Comparison(before=without.document.text, after=with_edits.document.text)

    return await _run_serialized(room, build_comparison)


def _create_draft_lock(_room: Room) -> asyncio.Lock:
    return asyncio.Lock()


async def _run_serialized[T](room: Room, function: Callable[[], T]) -> T:
    """Run `function` in a thread, one at a time per room, so that a room cannot exhaust the thread pool."""
    async with room.get_extension_state(_create_draft_lock):
        return await asyncio.to_thread(function)
