"""Aligns two lists of lines or words in nearly linear time.

rapidfuzz finds the best alignment, but in quadratic time and without releasing the GIL. So it is given only
windows of bounded size, between tokens that occur once on each side.
"""

from bisect import bisect_left
from collections.abc import Iterator

from rapidfuzz.distance import Indel

type Block = tuple[int, int, int]
"""The start in the old list, the start in the new list, and the number of equal tokens."""

_WINDOW_SIZE = 4000


def find_matching_blocks(old: list[str], new: list[str]) -> Iterator[Block]:
    """Yield the blocks in order. The last one is empty, and is at the end of both lists."""
    # rapidfuzz compares list items by hash. Numbering them makes the comparison exact.
    numbers: dict[str, int] = {}
    old_ids, new_ids = ([numbers.setdefault(token, len(numbers)) for token in side] for side in (old, new))
    is_large = max(len(old), len(new)) > _WINDOW_SIZE
    old_index = new_index = 0
    for old_end, new_end in [
        *(_find_unique_pairs(old_ids, new_ids) if is_large else ()),
        (len(old), len(new)),
    ]:
        if old_index < old_end and new_index < new_end:
            for old_start, new_start, size in _align_in_windows(
                old_ids[old_index:old_end], new_ids[new_index:new_end]
            ):
                yield old_index + old_start, new_index + new_start, size
        yield old_end, new_end, int(old_end < len(old))
        old_index, new_index = old_end + 1, new_end + 1


def _find_unique_pairs(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """Return the longest increasing sequence of index pairs of the tokens that occur once on each side."""
    old_indexes, new_indexes = _index_unique(old), _index_unique(new)
    pairs = [(index, new_indexes[token]) for token, index in old_indexes.items() if token in new_indexes]
    tails: list[int] = []
    lengths = []
    for _, new_index in pairs:
        length = bisect_left(tails, new_index)
        tails[length : length + 1] = [new_index]
        lengths.append(length)
    longest: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(longest) - 1:
            longest.append(pair)
    return longest[::-1]


def _index_unique(tokens: list[int]) -> dict[int, int]:
    indexes: dict[int, int] = {}
    for index, token in enumerate(tokens):
        indexes[token] = -1 if token in indexes else index
    return {token: index for token, index in indexes.items() if index >= 0}


def _align_in_windows(old: list[int], new: list[int]) -> Iterator[Block]:
    old_index = new_index = suffix_size = 0
    if max(len(old), len(new)) > _WINDOW_SIZE:
        # Between a common start and a common end, one insertion or deletion of any size is found exactly.
        size = min(len(old), len(new))
        old_index = new_index = next((index for index in range(size) if old[index] != new[index]), size)
        size -= old_index
        suffix_size = next((index for index in range(size) if old[~index] != new[~index]), size)
        if old_index:
            yield 0, 0, old_index
    old_end, new_end = len(old) - suffix_size, len(new) - suffix_size
    while old_index < old_end and new_index < new_end:
        old_window = old[old_index : min(old_end, old_index + _WINDOW_SIZE)]
        new_window = new[new_index : min(new_end, new_index + _WINDOW_SIZE)]
        is_last = max(old_end - old_index, new_end - new_index) <= _WINDOW_SIZE
        old_step, new_step = len(old_window), len(new_window)
        for block in Indel.editops(old_window, new_window).as_matching_blocks()[:-1]:
            yield old_index + block.a, new_index + block.b, block.size
            # The end of a window distorts the alignment near it, so the next window starts before that.
            if not is_last and max(block.a, block.b) + block.size > _WINDOW_SIZE // 2:
                old_step, new_step = block.a + block.size, block.b + block.size
                break
        old_index, new_index = old_index + old_step, new_index + new_step
    if suffix_size:
        yield old_end, new_end, suffix_size
