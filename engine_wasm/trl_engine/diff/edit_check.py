"""Finds the errors that one edit introduces while other people type.

`begin_edit_check` stores a baseline just before the edit is made. `finish_edit_check` applies the edit to
that baseline, so the two texts that it compares differ by the edit alone.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from trl_engine import limits
from trl_engine.checks.validate import validate_story
from trl_engine.diff.results import FinishEditCheckResult
from trl_engine.diff.variants import apply_edit
from trl_engine.errors import EngineError
from trl_engine.json_codec import unpack_json
from trl_engine.model.corpus import Corpus
from trl_engine.model.files import Files
from trl_engine.model.story import Story
from trl_engine.results import Diagnostic, EmptyResult
from trl_engine.syntax.source import Source

_MAX_BASELINES = 128
_MAX_BASELINE_CHARACTERS = 4 * limits.FILE_CHARACTERS
_MAX_UNPACKED_BYTES = 16_000_000
_MAX_LISTED_ERRORS = 20
_NUMBER = re.compile(r"\b\d+\b")


@dataclass
class _Baseline:
    text: str
    corpus: Corpus
    imported_texts: dict[str, str]
    errors: list[Diagnostic]
    chunks: dict[int, str] = field(default_factory=dict)


def begin_edit_check(story: Story, key: str, chunk: str, index: int = 0) -> EmptyResult:
    """Store the story as the baseline for `key`, with one `chunk` of the packed edits.

    The edits are those of `preview`, as JSON, deflated and in base64. They arrive in chunks because an
    edit can exceed the size limit of one engine call.
    """
    baselines = _get_baselines(story)
    if key not in baselines:
        imported_texts = {path: text for path, text in story.files.texts.items() if text is not None}
        baselines[key] = _Baseline(story.source.text, story.corpus, imported_texts, _list_errors(story))
        _evict_baselines(baselines)
    baselines[key].chunks[index] = chunk
    return {}


def finish_edit_check(story: Story, key: str) -> FinishEditCheckResult:
    """Return the errors that the edits under `key` add to their baseline, at their lines in `story`."""
    errors, baselines = _list_errors(story), _get_baselines(story)
    new_errors = _find_new_errors(story, baselines[key], errors) if key in baselines else None
    # Deleted last, because the worker repeats a call that needed a library which was not yet installed.
    baselines.pop(key, None)
    return {"diagnostics": new_errors, "error_count": len(errors)}


def _find_new_errors(story: Story, baseline: _Baseline, errors: list[Diagnostic]) -> list[Diagnostic] | None:
    text, offsets = baseline.text, _get_offsets(baseline.text, baseline.errors)
    for edit in _unpack_edits(baseline.chunks):
        try:
            edited_text = apply_edit(story, text, edit)
        except EngineError:
            return None
        text, offsets = edited_text, _shift_offsets(offsets, text, edit)
    edited_errors = _list_errors(_build_edited_story(story, baseline, text))
    new_errors = _select_new_errors(baseline.errors, offsets, edited_errors, text)[:_MAX_LISTED_ERRORS]
    if new_errors and text != story.source.text:
        map_line = _build_line_map(text, story.source.text)
        return [_relocate_error(error, map_line, errors) for error in new_errors]
    return new_errors


def _get_baselines(story: Story) -> dict[str, _Baseline]:
    return story.cache.get_or_compute("edit baselines", None, dict)


def _evict_baselines(baselines: dict[str, _Baseline]) -> None:
    """Drop the oldest baselines past the limits. A refused edit never finishes its check."""
    while len(baselines) > 1 and (
        len(baselines) > _MAX_BASELINES
        or sum(map(len, {baseline.text for baseline in baselines.values()})) > _MAX_BASELINE_CHARACTERS
    ):
        del baselines[next(iter(baselines))]


def _list_errors(story: Story) -> list[Diagnostic]:
    return validate_story(story, "error")["diagnostics"]


def _unpack_edits(chunks: dict[int, str]) -> list[Any]:
    edits = unpack_json("".join(chunks[index] for index in sorted(chunks)), _MAX_UNPACKED_BYTES)
    if not isinstance(edits, list):
        raise EngineError("bad_argument", "The `chunk` arguments do not form a packed list of edits.")
    return edits


def _build_edited_story(story: Story, baseline: _Baseline, text: str) -> Story:
    """Return `text` with the baseline's corpus and imports. Files that the edit imports come from `story`."""
    files = story.files
    if any(files.texts.get(path) not in (None, old) for path, old in baseline.imported_texts.items()) or (
        text != story.source.text and not baseline.imported_texts.items() <= files.texts.items()
    ):
        files = Files()
        files.apply_changes(story.files.texts | baseline.imported_texts)
    if text == story.source.text and files is story.files and baseline.corpus is story.corpus:
        return story
    return Story(Source(story.source.path, text, story.source), baseline.corpus, files, story.cache)


def _get_offsets(text: str, errors: list[Diagnostic]) -> list[int]:
    if not errors:
        return []
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    return [starts[min(error["line"], len(starts)) - 1] + error["column"] - 1 for error in errors]


def _shift_offsets(offsets: list[int], text: str, edit: dict[str, Any]) -> list[int]:
    """Map ascending `offsets` in `text` through `edit`, which is known to match."""
    old, new = edit["old"], edit["new"]
    if not old:
        return offsets
    # An insertion before some text is a replacement that ends with that text.
    unmoved_length = 0 if new.endswith(old) else len(old)
    shifted, shift, match = [], 0, text.find(old)
    for offset in offsets:
        while match >= 0 and match + unmoved_length <= offset:
            shift, match = shift + len(new) - len(old), text.find(old, match + len(old))
        shifted.append(offset + shift)
    return shifted


def _get_error_kind(error: Diagnostic) -> tuple[str, str]:
    """Messages quote line numbers, which change when text moves."""
    return error["code"], _NUMBER.sub("", error["message"])


def _select_new_errors(
    old_errors: list[Diagnostic], old_offsets: list[int], errors: list[Diagnostic], text: str
) -> list[Diagnostic]:
    """Pair each old error with one of its kind, preferably at its offset in `text`. Return the unpaired."""
    old_locations = set(zip(map(_get_error_kind, old_errors), old_offsets, strict=True))
    unpaired_counts = Counter(map(_get_error_kind, old_errors))
    locations = zip(map(_get_error_kind, errors), _get_offsets(text, errors), strict=True)
    new_errors = []
    pairs = sorted(zip(locations, errors, strict=True), key=lambda pair: pair[0] not in old_locations)
    for (kind, _), error in pairs:
        unpaired_counts[kind] -= 1
        if unpaired_counts[kind] < 0:
            new_errors.append(error)
    return sorted(new_errors, key=lambda error: (error["line"], error["column"]))


def _build_line_map(old_text: str, new_text: str) -> Callable[[int], int]:
    """Return a function from a line number in `old_text` to the corresponding one in `new_text`."""
    old, new = old_text.split("\n"), new_text.split("\n")
    # The matcher is quadratic at worst, so it gets only the lines between the first and last difference.
    shortest = min(len(old), len(new))
    head = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    tail = next((index for index in range(shortest - head) if old[~index] != new[~index]), shortest - head)
    opcodes = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail]).get_opcodes()

    def map_line(line: int) -> int:
        if (index := line - 1 - head) < 0:
            return line
        for _, old_start, old_end, new_start, new_end in opcodes:
            if index < old_end:
                return head + 1 + max(new_start, min(new_start + index - old_start, new_end - 1))
        return line + len(new) - len(old)

    return map_line


def _relocate_error(
    error: Diagnostic, map_line: Callable[[int], int], current_errors: list[Diagnostic]
) -> Diagnostic:
    line, kind = map_line(error["line"]), _get_error_kind(error)
    if matches := [d for d in current_errors if d["line"] == line and _get_error_kind(d) == kind]:
        return min(matches, key=lambda other: abs(other["column"] - error["column"]))
    relocated = error.copy()
    relocated["line"], relocated["end_line"] = line, map_line(error["end_line"])
    relocated.pop("fixes", None)
    return relocated
