"""The `timeline` method, which reports the scenes in which each trope builds, is set up and is confirmed."""

from bisect import bisect_right
from typing import Literal

from trl_engine.analyses.provenance import list_spans
from trl_engine.analyses.recognition import Recogniser
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.ide.moments import map_scopes_to_moments
from trl_engine.ide.outline import group_scenes, list_scenes
from trl_engine.ide.results import StorySegment, TimelineResult, TimelineRow
from trl_engine.model.story import Story

_Kind = Literal["builds", "in-flight", "confirmed"]
_KINDS: tuple[_Kind, ...] = ("builds", "in-flight", "confirmed")
_MAX_COLUMNS = 40
_MAX_FACTS_PER_MARK = 12


def build_timeline(story: Story) -> TimelineResult:
    moments = story.get_cached(map_scopes_to_moments)
    scenes = sorted(list_scenes(story.source), key=moments.__getitem__)
    groups = group_scenes(scenes, _MAX_COLUMNS)
    columns: list[StorySegment] = [{"name": "start", "line": 1}]
    for group in groups:
        name = group[0].name if len(group) == 1 else f"{group[0].name} +{len(group) - 1}"
        columns.append({"name": name, "line": group[0].extent["line"]})
    starts = [moments[group[0]] for group in groups]
    cells: dict[str, dict[int, dict[_Kind, list[Fact]]]] = {}
    owed = set()

    def add_mark(title: str, moment: int, kind: _Kind, facts: list[Fact]) -> None:
        cell = cells.setdefault(title, {}).setdefault(bisect_right(starts, moment), {})
        mark_facts = cell.setdefault(kind, [])
        if len(mark_facts) < _MAX_FACTS_PER_MARK:
            mark_facts += facts

    def add_firing(title: str, firing: Firing, kind: _Kind) -> None:
        facts = firing.list_story_facts()
        add_mark(title, firing.moment, kind, facts)
        for fact in facts:
            if fact.since:
                add_mark(title, fact.since, "builds", [fact])

    for finding in story.get_cached(Recogniser).findings:
        title = finding.trope.title
        for firing in finding.paid:
            add_firing(title, firing, "in-flight" if finding.is_set_up else "confirmed")
        for pending in finding.unpaid:
            if not pending.lapsed:
                add_firing(title, pending.firing, "in-flight")
                owed.add(title)
    rows: list[TimelineRow] = [
        {
            "name": title,
            "owed": title in owed,
            "marks": [
                {"column": column, "kind": kind, "spans": list_spans(story, cell[kind])}
                for column, cell in sorted(row.items())
                for kind in [max(cell, key=_KINDS.index)]
            ],
        }
        for title, row in cells.items()
    ]
    rows.sort(key=lambda row: (row["marks"][0]["column"], row["marks"][-1]["column"], row["name"]))
    return {"columns": columns, "rows": rows}
