"""The `marks` and `coverage` methods, which return the editor's decorations for a range of lines."""

import re
from collections import Counter
from collections.abc import Iterator

from trl_engine.analyses.evaluation_report import measure_coverage
from trl_engine.analyses.provenance import get_story_line
from trl_engine.evaluation.run import run_story
from trl_engine.ide.positions import LAST_LINE, list_blocks_between
from trl_engine.ide.results import CoverageResult, CoveredLine, MarksResult
from trl_engine.ide.symbols import is_resolved
from trl_engine.model.story import Story
from trl_engine.results import Span
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

_MAX_GAPS = 300
_COMMENTS = re.compile(r"^[ \t]*//.*((?:\n[ \t]*//.*){2,})", re.MULTILINE)
_BRACKETED = (tree.Rule, tree.Retcon, tree.Call, tree.Ambiguity, tree.Foreach, tree.TimeBlock)


def list_marks(story: Story, line: int = 1, end_line: int = LAST_LINE) -> MarksResult:
    blocks = list_blocks_between(story.source, line, end_line)
    tags = ((block, use.name) for block in blocks for use in block.parsed.index.uses if use.role == "tag")
    unresolved = [block.get_span(name) for block, name in tags if not is_resolved(story, name.text)]
    scopes = (scope for scope in story.source.scopes if scope.block.first_line <= end_line)
    extents = [s.extent for s in scopes if line <= s.block.first_line + s.block.parsed.newlines]
    extents += [extent for block in blocks for extent in _iter_bracketed_spans(block)]
    folds = [_get_fold_range(story, extent) for extent in extents if extent["end_line"] > extent["line"]]
    folds += [b.get_span(tree.Close(*m.span(1))) for b in blocks for m in _COMMENTS.finditer(b.parsed.text)]

    def select_visible(spans: list[Span]) -> list[Span]:
        visible = (span for span in spans if line <= span["line"] <= end_line)
        return sorted(visible, key=lambda span: (span["line"], span["column"]))

    return {"unresolved": select_visible(unresolved), "folds": select_visible(folds)}


def _iter_bracketed_spans(block: PositionedBlock) -> Iterator[Span]:
    return (block.get_span(s) for s in tree.walk(block.parsed.statements) if isinstance(s, _BRACKETED))


def _get_fold_range(story: Story, extent: Span) -> Span:
    """Return the part of `extent` that a fold hides: all but its first line and its closing bracket."""
    first, last = story.source.lines[extent["line"] - 1], story.source.lines[extent["end_line"] - 1]
    closed = last[: extent["end_column"] - 1].endswith(("}", ")"))
    return {**extent, "column": len(first) + 1, "end_column": extent["end_column"] - closed}


def _list_covered_lines(story: Story) -> list[CoveredLine]:
    fact_counts = Counter(get_story_line(story, f) or 0 for f in story.get_cached(run_story).world.written)
    gaps = Counter(gap["line"] for gap in story.get_cached(measure_coverage)["gap"])
    return [
        {"line": line, "status": "gap" if gaps[line] == count else "partly" if gaps[line] else "covered"}
        for line, count in sorted(fact_counts.items())
        if line
    ]


def get_coverage(story: Story, line: int = 1, end_line: int = LAST_LINE) -> CoverageResult:
    totals = story.get_cached(measure_coverage)
    return {
        "coverage": totals["coverage"],
        "density": totals["density"],
        "facts": totals["facts"],
        "covered": totals["covered"],
        "gap": totals["gap"][:_MAX_GAPS],
        "lines": [
            entry for entry in story.get_cached(_list_covered_lines) if line <= entry["line"] <= end_line
        ],
    }
