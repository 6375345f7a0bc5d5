"""Encodes a sequence as a Yjs update, without deleted text. Each page's encoding is cached."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping

from troperoom_relay.crdt.runs import CLOCK_BITS, CLOCK_MASK, PENDING, UTF16, VISIBLE, EncodedPage, Page
from troperoom_relay.crdt.sequence import TombstoneSequence
from troperoom_relay.crdt.update_writer import write_item, write_numbers
from troperoom_relay.crdt.updates import Item


def count_unencoded_runs(sequence: TombstoneSequence) -> int:
    """Return a measure of the work that `encode_update` would do."""
    return sum([len(page.run_starts) for page in sequence.runs.pages if page.encoded is None])


def encode_update(sequence: TombstoneSequence, clocks: Mapping[int, int]) -> bytes:
    """Return the stored items that a replica at the state vector `clocks` lacks, and every deletion."""
    sections = []
    for client in sequence.clocks:
        pages = [_get_encoded(sequence, page) for page in _get_pages(sequence, client, 0)]
        if count := sum([page.deletion_count for page in pages]):
            sections.append(b"".join([write_numbers(client, count), *[page.deletions for page in pages]]))
    return b"".join([encode_items(sequence, clocks), write_numbers(len(sections)), *sections])


def encode_items(sequence: TombstoneSequence, clocks: Mapping[int, int]) -> bytes:
    """Return the first half of `encode_update`: the items, without the deletions."""
    sections = []
    for client in sorted(sequence.clocks, reverse=True):
        if (clock := clocks.get(client, 0)) >= sequence.clocks[client]:
            continue
        start = sequence.client_bases[client] + clock
        pages = list(_encode_pages_from(sequence, _get_pages(sequence, client, clock), start))
        if count := sum([page.item_count for page in pages]):
            sections.append(b"".join([write_numbers(count, client, clock), *[page.items for page in pages]]))
    return b"".join([write_numbers(len(sections)), *sections])


def _encode_pages_from(sequence: TombstoneSequence, pages: list[Page], start: int) -> Iterator[EncodedPage]:
    """Encode the keys from `start` on. Whole pages of one insertion become one item again.

    pycrdt would join them itself, in a time that is quadratic in their number.
    """
    groups: list[list[Page]] = []
    for page in pages:
        previous = groups[-1][-1] if groups else None
        if previous and previous.start >= start and _continues_page(previous, page):
            groups[-1].append(page)
        else:
            groups.append([page])
    for first, *others in groups:
        if others:
            length = others[-1].end - first.start
            origin, right_origin = sequence.get_id(first.origins[0]), sequence.get_id(first.right_origins[0])
            text = sequence.runs.read_text(first.start, length)
            yield EncodedPage(1, write_item(Item(0, 0, length, origin, right_origin, text)), 0, b"")
        else:
            yield (
                _get_encoded(sequence, first)
                if first.start >= start
                else _encode_page(sequence, first, start)
            )


def _continues_page(previous: Page, page: Page) -> bool:
    """Return whether each page is one visible run, and the two are one item to Yjs."""
    return (
        len(previous.states) == len(page.states) == 1
        and previous.states[0] == page.states[0] == VISIBLE
        and page.origins[0] == page.start - 1
        and page.right_origins[0] == previous.right_origins[0]
    )


def _get_pages(sequence: TombstoneSequence, client: int, clock: int) -> list[Page]:
    base, starts = sequence.client_bases[client], sequence.runs.page_starts
    first, end = bisect_right(starts, base + clock) - 1, bisect_left(starts, base + (1 << CLOCK_BITS))
    return sequence.runs.pages[first:end]


def _get_encoded(sequence: TombstoneSequence, page: Page) -> EncodedPage:
    page.encoded = encoded = page.encoded or _encode_page(sequence, page, page.start)
    return encoded


def _encode_page(sequence: TombstoneSequence, page: Page, start: int) -> EncodedPage:
    items: list[bytes] = []
    deletions: list[list[int]] = []
    states, row = page.states, bisect_right(page.run_starts, start) - 1
    # A client's pending runs are its newest.
    while row < len(states) and states[row] != PENDING:
        origin = page.origins[row] if page.run_starts[row] == start else start - 1
        origin_ids = sequence.get_id(origin), sequence.get_id(page.right_origins[row])
        is_visible = states[row] == VISIBLE
        # Runs that were deleted by different keystrokes are one item to Yjs.
        while (
            not is_visible
            and row + 1 < len(states)
            and states[row + 1] > VISIBLE
            and page.continues_previous_row(row + 1)
        ):
            row += 1
        end, clock = page.get_run_end(row), start & CLOCK_MASK
        text = page.read_bytes(start, end).decode(UTF16, "replace") if is_visible else None
        items.append(write_item(Item(0, clock, end - start, *origin_ids, text)))
        if not is_visible and deletions and sum(deletions[-1]) == clock:
            deletions[-1][1] += end - start
        elif not is_visible:
            deletions.append([clock, end - start])
        start, row = end, row + 1
    numbers = [number for deletion in deletions for number in deletion]
    return EncodedPage(len(items), b"".join(items), len(deletions), write_numbers(*numbers))
