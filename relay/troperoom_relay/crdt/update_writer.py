"""Writes what `updates` reads. Each client's items, and its deletions, must stand together and in order."""

from collections.abc import Mapping
from itertools import chain, groupby

from pycrdt import write_var_uint

from troperoom_protocol.frames import TEXT_NAME, encode_bytes
from troperoom_relay.crdt.updates import Item, Update


def write_update(update: Update) -> bytes:
    writers = [list(items) for _, items in groupby(update.items, lambda item: item.client)]
    parts = [write_numbers(len(writers))]
    for items in writers:
        parts += [write_numbers(len(items), items[0].client, items[0].clock), *map(write_item, items)]
    deletions = [list(ranges) for _, ranges in groupby(update.deleted, lambda gone: gone.client)]
    parts.append(write_numbers(len(deletions)))
    for ranges in deletions:
        parts += [
            write_numbers(ranges[0].client, len(ranges)),
            *(write_numbers(r.clock, r.length) for r in ranges),
        ]
    return b"".join(parts)


def write_state_vector(clocks: Mapping[int, int]) -> bytes:
    return write_numbers(len(clocks), *chain.from_iterable(clocks.items()))


def write_item(item: Item) -> bytes:
    info = (0x80 if item.origin else 0) | (0x40 if item.right_origin else 0) | (4 if item.text else 1)
    origins = write_numbers(*item.origin or (), *item.right_origin or ()) or b"\1" + encode_bytes(
        TEXT_NAME.encode()
    )
    return (
        bytes([info])
        + origins
        + (encode_bytes(item.text.encode()) if item.text else write_numbers(item.length))
    )


def write_numbers(*values: int) -> bytes:
    return b"".join(map(write_var_uint, values))
