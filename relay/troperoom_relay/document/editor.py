"""Edits that the relay makes itself: for agents, reverts and changes to the file."""

from collections.abc import Awaitable, Callable, Sequence

from troperoom_project.text.splices import Splice, join_touching_splices
from troperoom_protocol.errors import AppError
from troperoom_protocol.frames import MalformedMessageError
from troperoom_protocol.spans import Anchor, ItemId, Span
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.update_builder import Replacement, build_update
from troperoom_relay.crdt.updates import Update, utf16_length
from troperoom_relay.document.commit_queue import TiedRecords
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.offload import clear_in_slices, run_by_size


class Editor:
    def __init__(self, log: UpdateLog) -> None:
        self._log = log

    async def edit_text(
        self,
        sender: str,
        compute_splices: Callable[[str], Awaitable[Sequence[Splice]]],
        request_key: str | None = None,
        get_tied_records: Callable[[int], TiedRecords] | None = None,
    ) -> int:
        """Edit the text as `sender`, on the same path as a keystroke, and return the edit's log position.

        `compute_splices` is called with the current text while the write lock is held, so it must not await
        `wait_until_stored`. A list that it returns is consumed. `get_tied_records` is called with the
        position, and returns records to store with the update.
        """
        async with self._log.lock_exclusively():
            splices = await compute_splices(self._log.text)
            position = self._log.next_position if splices else self._log.position
            client = self._log.authorship.get_relay_client_id(sender)
            size = sum([256 + end - start + len(text) for start, end, text in splices])
            update = await run_by_size(size, _build_splice_update, self._log.crdt.fork(), splices, client)
            try:
                records = get_tied_records(position) if get_tied_records else None
                await self._log.append_exclusively(update, sender, request_key=request_key, tied=records)
            except MalformedMessageError as error:
                raise AppError("bad_request", f"The edit was refused: {error}.") from None
            return position

    def predict_spans(self, sender: str, splices: Sequence[Splice]) -> list[Span]:
        """Return the spans that the new text of `splices` will have if `edit_text` now applies them."""
        client = self._log.authorship.get_relay_client_id(sender)
        clock, spans = self._log.crdt.clocks.get(client, 0), []
        for length in filter(None, (utf16_length(splice.text) for splice in splices)):
            first, last = ItemId(client=client, clock=clock), ItemId(client=client, clock=clock + length - 1)
            spans.append(Span(start=Anchor(item=first), end=Anchor(item=last, assoc=-1)))
            clock += length
        return spans


def _build_splice_update(document: TextDocument, splices: Sequence[Splice], client: int) -> Update:
    joined = join_touching_splices(splices)
    update = build_update(
        document, (Replacement(start, end, [(client, text)]) for start, end, text in joined)
    )
    if isinstance(splices, list):
        clear_in_slices(joined, splices)
    return update
