"""Three-way merge, by lines, of the room's text with a file that changed outside."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from troperoom_project.text.splices import Splice, diff_lines, splice_text, split_lines
from troperoom_protocol.requests import Conflict

Choice = Literal["mine", "theirs", "both"]


class MergeResult(NamedTuple):
    text: str
    conflicts: list[Conflict]


def merge_texts(
    base: str,
    mine: str,
    theirs: str,
    choice: Choice = "both",
    shown: Sequence[Conflict] | None = None,
    is_suspect: Callable[[str], bool] | None = None,
) -> MergeResult:
    """Apply `choice` to lines that the two sides changed differently, and list them by their line in `mine`.

    With `shown`, the choice applies only to those conflicts' lines, and only other conflicts are listed.
    Changed lines of `theirs` for which `is_suspect` holds are a conflict even where `mine` has no change.
    """
    if theirs in (base, mine):
        return MergeResult(mine, [])
    if mine == base and not is_suspect:
        return MergeResult(theirs, [])
    # Each text gets a final newline, so that appending a line does not count as changing the last one.
    lacks_final_newline = not (mine if mine.endswith("\n") != base.endswith("\n") else theirs).endswith("\n")
    base, mine, theirs = (
        text if text.endswith("\n") or not text else text + "\n" for text in (base, mine, theirs)
    )
    changes = heapq.merge(
        ((s, 0) for s in diff_lines(base, mine)), ((s, 1) for s in diff_lines(base, theirs))
    )
    shown_by_theirs: defaultdict[str, list[str]] = defaultdict(list)
    for conflict in shown or ():
        shown_by_theirs[conflict.theirs].append(conflict.mine)
    splices, conflicts, line, offset = [], [], 1, 0
    for start, end, sides in _group_overlapping_changes(changes):
        old = base[start:end]
        ours, other = (
            splice_text(old, [Splice(a - start, b - start, new) for a, b, new in side]) for side in sides
        )
        line += base.count("\n", offset, start)
        is_forced = is_suspect and other not in (old, ours) and is_suspect(other)
        text = None if is_forced else _merge_compatible_changes(old, ours, other)
        if text is None:
            text = _apply_choice_to_shown_lines(ours, other, choice, shown_by_theirs[other])
        if text is None:
            conflicts.append(Conflict(line=line, mine=ours, theirs=other))
            text = _apply_choice(ours, other, choice)
        splices.append(Splice(start, end, text))
        line, offset = line + ours.count("\n"), end
    text = splice_text(base, splices)
    return MergeResult(text.removesuffix("\n") if lacks_final_newline else text, conflicts)


def _apply_choice(ours: str, other: str, choice: Choice) -> str:
    return {"mine": ours, "theirs": other, "both": ours + other}[choice]


def _apply_choice_to_shown_lines(ours: str, other: str, choice: Choice, shown_lines: list[str]) -> str | None:
    """Apply `choice` to the run of `shown_lines` that `ours` holds, and keep the lines added around it."""
    for lines in [ours] if ours in shown_lines else shown_lines:
        if (index := f"\n{ours}".find(f"\n{lines}")) >= 0:
            shown_lines.remove(lines)
            return ours[:index] + _apply_choice(lines, other, choice) + ours[index + len(lines) :]
    return None


def _group_overlapping_changes(
    changes: Iterable[tuple[Splice, int]],
) -> list[tuple[int, int, list[list[Splice]]]]:
    groups: list[tuple[int, int, list[list[Splice]]]] = []
    for splice, side in changes:
        start, end, sides = groups[-1] if groups else (-1, -1, [])
        # An insertion that touches another change may be the same new lines, so they are compared.
        touches = splice.start == end and (start == end or splice.start == splice.end)
        if splice.start < end or touches:
            groups[-1] = (start, max(end, splice.end), sides)
        else:
            sides = [[], []]
            groups.append((splice.start, splice.end, sides))
        sides[side].append(splice)
    return groups


def _merge_compatible_changes(old: str, ours: str, other: str) -> str | None:
    """Return the result of both sides' changes to `old`, or None if they conflict."""
    if ours == old or other in (old, ours):
        return other if ours == old else ours
    # Where one side only added lines around `old`, both changes fit.
    for extended, rest in ((ours, other), (other, ours)):
        before, separator, after = extended.partition(old) if old else ("", "", extended)
        if (old and not separator) or (before and not before.endswith("\n")):
            continue
        if not _has_common_line(before + after, rest) and (old or not _is_partial_copy(ours, other)):
            return before + rest + after if old else ours + other
    return None


def _is_partial_copy(first: str, second: str) -> bool:
    """Whether one insertion is the start of the other, as a half-typed line is of the finished one."""
    shorter, longer = sorted((first.strip(), second.strip()), key=len)
    return any(c.isalnum() for c in shorter) and longer.startswith(shorter)


def _has_common_line(first: str, second: str) -> bool:
    """Whether both texts contain the same line with a letter or digit, as copies of one text would."""
    word_lines = {line for line in split_lines(first) if any(c.isalnum() for c in line)}
    return not word_lines.isdisjoint(split_lines(second))
