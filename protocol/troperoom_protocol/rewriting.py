"""Converts the engine's edits, by line and column, to changes that match text and so tolerate concurrent
typing. Studio's rename and the rename and move tools all use it."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import ceil

from pydantic_core import to_json

from troperoom_protocol.edits import MAX_CHANGES, Change
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json


class StaleEditError(AppError):
    """The text of `path` has changed since the engine computed an edit."""

    def __init__(self, path: str) -> None:
        super().__init__("story_changed", "Nothing was changed: the text moved meanwhile. Call again.")
        self.path = path


def pack_json(value: object) -> str:
    """Return `value` as compressed JSON in base64, since the size of an engine call is limited."""
    return base64.b64encode(zlib.compress(to_json(value))).decode()


def build_file_changes(edits: Sequence[Json], texts: Mapping[str, str]) -> dict[str, list[Change]]:
    """Return the changes for `edits` by path. `texts` has the current text of every path that they name."""
    edits_by_path: dict[str, list[Json]] = {}
    for edit in edits:
        edits_by_path.setdefault(edit["path"], []).append(edit)
    return {path: _build_changes(path, texts[path], file_edits) for path, file_edits in edits_by_path.items()}


def _build_changes(path: str, text: str, edits: Sequence[Json]) -> list[Change]:
    """Return changes from bottom to top. Each matches whole lines, with enough context to be unique."""
    line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    by_line: dict[int, list[tuple[int, int, str]]] = {}
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"])):
        start = line_starts[min(edit["line"], len(line_starts)) - 1] + edit["column"] - 1
        if not text.startswith(edit["old"], start):
            raise StaleEditError(path)
        by_line.setdefault(edit["line"], []).append((start, start + len(edit["old"]), edit["text"]))
    lines, changes = list(by_line), []
    lines_per_change = ceil(len(lines) / MAX_CHANGES) or 1
    for index in reversed(range(0, len(lines), lines_per_change)):
        splices = [splice for line in lines[index : index + lines_per_change] for splice in by_line[line]]
        start, end = _expand_to_unique_lines(text, splices[0][0], splices[-1][1])
        parts, position = [], start
        for first, last, new in splices:
            parts += [text[position:first], new]
            position = last
        changes.append(Change(old=text[start:end], new="".join(parts) + text[position:end]))
        text = f"{text[:start]}{changes[-1].new}{text[end:]}"
    return changes


def _expand_to_unique_lines(text: str, start: int, end: int) -> tuple[int, int]:
    margin = 1
    while True:
        start, end = text.rfind("\n", 0, start) + 1, text.find("\n", end) % (len(text) + 1)
        if text.find(passage := text[start:end]) == start and text.find(passage, start + 1) < 0:
            return start, end
        start, end, margin = max(start - margin, 0), min(end + margin, len(text)), margin * 4
