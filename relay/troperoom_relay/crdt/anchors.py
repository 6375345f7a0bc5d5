"""Converts between code-point offsets and anchors, which are Yjs relative positions."""

from itertools import pairwise
from typing import Literal

from troperoom_protocol.spans import Anchor, ItemId, Span
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.runs import NO_KEY


class AnchorResolver:
    """An anchor on text that was deleted and has come back resolves to the text that came back."""

    def __init__(self, document: TextDocument) -> None:
        self._document = document

    def create_anchor(self, offset: int, assoc: Literal[0, -1] = 0) -> Anchor:
        """Return an anchor at `offset` that stays with the character after it (0) or before it (-1)."""
        layout = self._document.layout
        if not 0 <= offset <= layout.length:
            raise IndexError(f"offset {offset} is outside a text of {layout.length} characters")
        return self._convert_key(layout.get_key_before(offset) if assoc else layout.get_key_at(offset), assoc)

    def create_span(self, start: int, end: int) -> Span:
        """Return a span that stays with the text inside it. Typing at either edge stays outside."""
        return Span(start=self.create_anchor(start), end=self.create_anchor(end, -1 if end > start else 0))

    def get_offsets(self, span: Span) -> tuple[int, int] | None:
        """Return where `span` is now, or None if the document never had its text."""
        span = self.follow_span(span)
        start, end = self.get_offset(span.start), self.get_offset(span.end)
        return None if start is None or end is None else (start, max(start, end))

    def get_offset(self, anchor: Anchor) -> int | None:
        """Return the offset that Yjs gives `anchor`, without following restored text."""
        layout = self._document.layout
        if (key := self._get_key(anchor)) is None:
            return None
        if key == NO_KEY:
            return 0 if anchor.assoc else layout.length
        return layout.get_offset_after(key) if anchor.assoc else layout.get_offset(key)

    def follow_span(self, span: Span) -> Span:
        """Return `span` with anchors on the current ids of its text, for a replica to resolve."""
        start_anchor, end_anchor = self._follow_anchor(span.start), self._follow_anchor(span.end)
        if start_anchor is span.start and end_anchor is span.end:
            return span
        followed = Span(start=start_anchor, end=end_anchor)
        anchors = span.start, span.end, followed.start, followed.end
        old_start, old_end, start, end = (self.get_offset(anchor) or 0 for anchor in anchors)
        is_start_adjacent, is_end_adjacent = (
            self._is_adjacent(start, old_start),
            self._is_adjacent(old_end, end),
        )
        is_whole = followed.start != span.start and followed.end != span.end and start < end
        if is_whole and (old_start >= old_end or is_start_adjacent == is_end_adjacent):
            return followed
        # An end that was pasted elsewhere must not stretch the span over the text in between.
        return Span(
            start=followed.start if is_start_adjacent else span.start,
            end=followed.end if is_end_adjacent else span.end,
        )

    def _is_adjacent(self, first: int, second: int) -> bool:
        """Return whether two offsets are on one line, or only one insertion lies between them."""
        start, end = sorted((first, second))
        ranges = pairwise(self._document.layout.iterate_ranges(start, end))
        return self._document.text.find("\n", start, end) < 0 or all(sum(a) == b[0] for a, b in ranges)

    def _follow_anchor(self, anchor: Anchor) -> Anchor:
        if (key := self._get_key(anchor)) is None or key == NO_KEY:
            return anchor
        successor = next(self._document.resolve_ranges([(key, 1)])).start
        return anchor if successor == key else self._convert_key(successor, anchor.assoc)

    def _get_key(self, anchor: Anchor) -> int | None:
        if not (item := anchor.item):
            return NO_KEY
        is_known = item.clock < self._document.clocks.get(item.client, 0)
        return self._document.sequence.get_key((item.client, item.clock)) if is_known else None

    def _convert_key(self, key: int, assoc: Literal[0, -1]) -> Anchor:
        unit_id = self._document.sequence.get_id(key)
        return Anchor(item=unit_id and ItemId(client=unit_id[0], clock=unit_id[1]), assoc=assoc)
