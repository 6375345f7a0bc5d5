"""Yjs relative positions on a pycrdt replica, as a client computes them."""

import re
from bisect import bisect_left
from typing import Literal

from pycrdt import Assoc, Doc, StickyIndex, Text

from troperoom_project.text.splices import get_story_text
from troperoom_protocol.spans import Anchor, Span
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import Update, read_state_vector, read_update

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Anchors:
    """Converts between anchors and code-point offsets in a document's current text. Keep one for each
    document: each use then costs only what has changed since the last."""

    def __init__(self, doc: Doc[Text]) -> None:
        self._doc = doc
        # pycrdt's StickyIndex is right only on ASCII, so for any other text it works on a copy with the same
        # ids, in which each UTF-16 unit is an "x".
        self._shadow: Doc[Text] = Doc()
        self._ascii = get_story_text(doc)
        self._last_missing = b""
        self._clocks: dict[int, int] = {}
        self._text = ""
        self._astral_offsets: list[int] = []
        self._astral_units: list[int] = []

    def create_span(self, start: int, end: int) -> Span:
        """Return a span that excludes text which is later typed at either edge."""
        return Span(start=self.create_anchor(start), end=self.create_anchor(end, -1 if end > start else 0))

    def resolve_span(self, span: Span) -> tuple[int, int] | None:
        start, end = self.resolve_anchor(span.start), self.resolve_anchor(span.end)
        return None if start is None or end is None else (start, max(start, end))

    def create_anchor(self, offset: int, assoc: Literal[0, -1] = 0) -> Anchor:
        """Return an anchor at `offset`, attached to the next character (`assoc` 0) or the previous (-1)."""
        self._refresh_text()
        if not 0 <= offset <= len(self._text):
            raise IndexError(f"offset {offset} is outside a text of {len(self._text)} characters")
        if offset == (0 if assoc else len(self._text)):
            return Anchor(assoc=assoc)
        unit = offset + bisect_left(self._astral_offsets, offset) + assoc
        index = StickyIndex.new(self._ascii, unit, Assoc.AFTER)
        return Anchor(item=index.to_json()["item"], assoc=assoc)

    def resolve_anchor(self, anchor: Anchor) -> int | None:
        """Return the current offset, even in deleted text, or None if the anchor's item is unknown."""
        self._refresh_text()
        if anchor.item is None:
            return 0 if anchor.assoc else len(self._text)
        if anchor.item.clock >= self._clocks.get(anchor.item.client, 0):
            return None
        position = {"item": anchor.item.model_dump(), "assoc": anchor.assoc}
        unit = StickyIndex.from_json(position, self._ascii).get_index()
        return unit - bisect_left(self._astral_units, unit)

    def _refresh_text(self) -> None:
        text = str(get_story_text(self._doc))
        self._ascii = get_story_text(self._doc if text.isascii() else self._update_shadow())
        self._clocks = read_state_vector(self._doc.get_state())
        if text == self._text:
            return
        self._text = text
        self._astral_offsets = [] if text.isascii() else [match.start() for match in _ASTRAL.finditer(text)]
        self._astral_units = [offset + earlier for earlier, offset in enumerate(self._astral_offsets)]

    def _update_shadow(self) -> Doc[Text]:
        missing = self._doc.get_update(self._shadow.get_state())
        if missing != self._last_missing:
            self._shadow.apply_update(_mask_text(read_update(missing)))
            # Even with nothing missing, an update lists every deletion.
            self._last_missing = self._doc.get_update(self._shadow.get_state())
        return self._shadow


def _mask_text(update: Update) -> bytes:
    items = [item._replace(text="x" * item.length) if item.text else item for item in update.items]
    return write_update(Update(items, update.deleted))
