"""Reads a Yjs update (format 1) that may hold only plain text in the story's Y.Text."""

import math
from typing import NamedTuple

from troperoom_protocol.frames import TEXT_NAME, MalformedMessageError, Reader

Id = tuple[int, int]
"""A client id and a clock, which counts UTF-16 units."""

_DELETED, _STRING = 1, 4
_HAS_ORIGIN, _HAS_RIGHT_ORIGIN, _CONTENT_AND_KEY = 0x80, 0x40, 0x3F
_ROOT_NAME = TEXT_NAME.encode()
_MAX_CLOCK = 2**31
_TOO_MANY = "it holds too many separate changes"


class Item(NamedTuple):
    client: int
    clock: int
    length: int
    origin: Id | None
    right_origin: Id | None
    text: str | None
    """None where the sender had already deleted it."""


class IdRange(NamedTuple):
    client: int
    clock: int
    length: int


class Update(NamedTuple):
    items: list[Item]
    deleted: list[IdRange]


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def read_update(data: bytes, max_pieces: float = math.inf) -> Update:
    """`max_pieces` bounds the clients, items and deleted ranges together, before they are read."""
    reader = Reader(data)
    uint = reader.read_uint
    items: list[Item] = []
    clients: set[int] = set()
    for _ in range(uint()):
        count, client, clock = uint(), uint(), uint()
        if client in clients:
            raise MalformedMessageError("a client is listed twice")
        clients.add(client)
        if (max_pieces := max_pieces - count - 1) < 0:
            raise MalformedMessageError(_TOO_MANY)
        for _ in range(count):
            item = _read_item(reader, client, clock)
            items.append(item)
            clock += item.length
        if clock >= _MAX_CLOCK:
            raise MalformedMessageError("a clock is too large")
    deleted: list[IdRange] = []
    clients.clear()
    for _ in range(uint()):
        client, count = uint(), uint()
        if client in clients:
            raise MalformedMessageError("a client is listed twice")
        clients.add(client)
        if (max_pieces := max_pieces - count - 1) < 0:
            raise MalformedMessageError(_TOO_MANY)
        deleted += [IdRange(client, uint(), uint()) for _ in range(count)]
    reader.check_end()
    return Update(items, deleted)


def _read_item(reader: Reader, client: int, clock: int) -> Item:
    uint = reader.read_uint
    info = reader.read_byte()
    content = info & _CONTENT_AND_KEY
    if content != _STRING and content != _DELETED:
        raise MalformedMessageError("only plain text is allowed")
    origin = (uint(), uint()) if info & _HAS_ORIGIN else None
    right_origin = (uint(), uint()) if info & _HAS_RIGHT_ORIGIN else None
    if origin is None and right_origin is None and (uint() != 1 or reader.read_bytes() != _ROOT_NAME):
        raise MalformedMessageError(f"only the Y.Text named {TEXT_NAME} may change")
    if content == _DELETED:
        text, length = None, uint()
    else:
        try:
            text = reader.read_bytes().decode()
        except UnicodeDecodeError:
            raise MalformedMessageError("the text is not UTF-8") from None
        length = utf16_length(text)
    if not length:
        raise MalformedMessageError("an item is empty")
    return Item(client, clock, length, origin, right_origin, text)


def read_state_vector(data: bytes) -> dict[int, int]:
    reader = Reader(data)
    clocks = {reader.read_uint(): reader.read_uint() for _ in range(reader.read_uint())}
    reader.check_end()
    return clocks
