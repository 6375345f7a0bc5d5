"""The stored form of a `TextDocument`: a format tag, then a gzip stream of sections with length prefixes.

Every section but the pages' text is little-endian 64-bit integers. The log holds the same information, so a
snapshot only saves the time of replaying it.
"""

import gzip
import io
import struct
import sys
from array import array
from collections.abc import Iterable, Iterator
from itertools import batched, chain

from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.restored_text import UnitText
from troperoom_relay.crdt.runs import CLOCK_BITS, Chunk, KeyRange, Page, create_column

_FORMAT_TAG = b"TRS1"
_LENGTH = struct.Struct("<Q")
_NO_CHUNK = -1


def write_snapshot(document: TextDocument) -> bytes:
    """`document` must have no pending update."""
    sequence, runs = document.sequence, document.sequence.runs
    counts = document.byte_count, len(runs.pages), len(runs.chunks), len(document.edits)
    sections: list[bytes | bytearray] = [
        _pack_numbers(counts),
        _pack_numbers(
            chain.from_iterable((client, sequence.clocks.get(client, 0)) for client in sequence.clients)
        ),
        _pack_numbers(chain.from_iterable(document.successors)),
    ]
    for page in runs.pages:
        sections += _pack_numbers(sum(page.columns, create_column([page.start, page.end]))), page.text
    for chunk in runs.chunks:
        neighbours = [_NO_CHUNK if number is None else number for number in (chunk.previous, chunk.next)]
        sections.append(_pack_numbers(create_column(neighbours) + chunk.run_starts))
    sections += [
        _pack_numbers(create_column([position]) + packed) for position, packed in document.edits.items()
    ]
    for deletion in document.recent_deletions:
        sections.append(_pack_numbers(chain.from_iterable(deletion.iterate_ranges(0, len(deletion.text)))))
    output = io.BytesIO()
    output.write(_FORMAT_TAG)
    # A stream is compressed in small buffers. One large buffer would hold the GIL while it is copied.
    with gzip.GzipFile(fileobj=output, mode="wb", compresslevel=4, mtime=0) as stream:
        for section in sections:
            stream.write(_LENGTH.pack(len(section)) + section)
    return output.getvalue()


def read_snapshot(snapshot: bytes) -> TextDocument:
    if not snapshot.startswith(_FORMAT_TAG):
        raise ValueError(f"the snapshot starts with {snapshot[:4]!r}, not with {_FORMAT_TAG!r}")
    sections = _read_sections(snapshot)
    document = TextDocument()
    sequence, runs = document.sequence, document.sequence.runs
    document.byte_count, page_count, chunk_count, edit_count = _unpack_numbers(next(sections))
    for client, clock in batched(_unpack_numbers(next(sections)), 2, strict=True):
        sequence.client_bases[client] = len(sequence.clients) << CLOCK_BITS
        sequence.clients.append(client)
        if clock:
            sequence.clocks[client] = document.clocks[client] = clock
    for link in batched(_unpack_numbers(next(sections)), 3, strict=True):
        document.successors.add_link(*link)
    for _ in range(page_count):
        numbers = _unpack_numbers(next(sections))
        page = Page(runs.owner, numbers[0], numbers[1], bytearray(next(sections)))
        row_count = (len(numbers) - 2) // len(page.columns)
        for index, column in enumerate(page.columns):
            column.extend(numbers[2 + index * row_count : 2 + (index + 1) * row_count])
        runs.pages.append(page)
        runs.page_starts.append(page.start)
    runs.chunks.clear()
    for _ in range(chunk_count):
        numbers = _unpack_numbers(next(sections))
        previous, following = (None if number == _NO_CHUNK else number for number in numbers[:2])
        runs.chunks.append(Chunk(runs.owner, numbers[2:], previous, following))
    for _ in range(edit_count):
        numbers = _unpack_numbers(next(sections))
        document.edits[numbers[0]] = numbers[1:]
    document.recent_deletions = tuple(
        UnitText(runs, _unpack_ranges(_unpack_numbers(section))) for section in sections
    )
    return document


def _pack_numbers(numbers: Iterable[int]) -> bytes:
    return _convert_byte_order(create_column(numbers)).tobytes()


def _unpack_numbers(section: bytes) -> array[int]:
    return _convert_byte_order(create_column(section))


def _unpack_ranges(numbers: array[int]) -> Iterator[KeyRange]:
    return zip(numbers[::2], numbers[1::2], strict=True)


def _convert_byte_order(column: array[int]) -> array[int]:
    if sys.byteorder == "big":
        column.byteswap()
    return column


def _read_sections(snapshot: bytes) -> Iterator[bytes]:
    source = io.BytesIO(snapshot)
    source.seek(len(_FORMAT_TAG))
    with gzip.GzipFile(fileobj=source) as stream:
        while prefix := stream.read(_LENGTH.size):
            yield stream.read(_LENGTH.unpack(prefix)[0])
