"""Pairs each rewritten line with the line that it replaces, so that a diff can keep within lines."""

import re
from itertools import zip_longest

_WORD = re.compile(r"\w+")


def pair_lines(old_lines: list[str], new_lines: list[str]) -> list[tuple[str, str]]:
    """Return all the lines in order, as pairs. An added or a removed line is paired with "".

    The pairs have as many words in common as possible. It takes `len(old_lines) * len(new_lines)` steps.
    """
    old_words, new_words = ([set(_WORD.findall(line)) for line in side] for side in (old_lines, new_lines))
    # `scores[i][j]` is the best total similarity of `old_lines[i:]` and `new_lines[j:]`.
    scores = [[0.0] * (len(new_lines) + 1) for _ in range(len(old_lines) + 1)]
    for i, old in reversed(list(enumerate(old_words))):
        for j, new in reversed(list(enumerate(new_words))):
            # Squared, so that one close pair outweighs several loose ones.
            similarity = ((len(old & new) + 0.1) / (len(old | new) + 1)) ** 2
            scores[i][j] = max(scores[i + 1][j + 1] + similarity, scores[i + 1][j], scores[i][j + 1])
    pairs, i, j = [], 0, 0
    while i < len(old_lines) and j < len(new_lines):
        is_added = scores[i][j] == scores[i][j + 1]
        is_removed = not is_added and scores[i][j] == scores[i + 1][j]
        pairs.append(("" if is_added else old_lines[i], "" if is_removed else new_lines[j]))
        i, j = i + (not is_added), j + (not is_removed)
    return [*pairs, *zip_longest(old_lines[i:], new_lines[j:], fillvalue="")]
