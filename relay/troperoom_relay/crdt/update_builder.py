"""Turns splices of the text into a Yjs update, for edits that the relay itself makes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.updates import IdRange, Item, Update, utf16_length


class Replacement(NamedTuple):
    """Replaces the offsets from `start` to `end` with `parts`, each a client id and its text."""

    start: int
    end: int
    parts: Sequence[tuple[int, str]]


def build_update(document: TextDocument, replacements: Iterable[Replacement]) -> Update:
    """`replacements` are in order, and no two of them touch."""
    sequence, layout = document.sequence, document.layout
    items: dict[int, list[Item]] = {}
    deleted: list[IdRange] = []
    for start, end, parts in replacements:
        deleted += [sequence.get_id_range(*keys) for keys in layout.iterate_ranges(start, end)]
        left = layout.get_key_before(end)
        origin, right_origin = sequence.get_id(left), sequence.get_id(sequence.get_next_key(left))
        for client, text in parts:
            if text:
                earlier = items.setdefault(client, [])
                clock = earlier[-1].clock + earlier[-1].length if earlier else sequence.clocks.get(client, 0)
                earlier.append(item := Item(client, clock, utf16_length(text), origin, right_origin, text))
                origin = client, clock + item.length - 1
    return Update([item for client_items in items.values() for item in client_items], sorted(deleted))
