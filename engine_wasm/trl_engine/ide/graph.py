"""The `graph` method, which returns the relationships between entities at each beat."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from trl_engine.analyses.provenance import get_story_line
from trl_engine.evaluation.facts import Fact
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import LABEL
from trl_engine.ide.moments import map_scopes_to_moments
from trl_engine.ide.results import GraphEdge, GraphResult, StorySegment
from trl_engine.model.story import Story
from trl_engine.model.vocabulary import AGENT_KEYS

_Kind = Literal["bond", "conflict", "holds", "presence", "cause", "relation", "event"]
_EDGES: dict[str, tuple[_Kind, str]] = {
    "--": ("bond", "bond"),
    "><": ("conflict", "conflict"),
    ">": ("holds", "holds"),
    "@": ("presence", "at"),
    "->": ("cause", "leads to"),
}
_DRAWN_KINDS = ("char", "obj", "set", "concept", "name")
# A graph with more nodes is unreadable.
_MAX_NODES = 60


def build_graph(story: Story) -> GraphResult:
    world = story.get_cached(run_story).world
    parents = {scope.parent for scope in story.source.scopes}
    scope_moments = story.get_cached(map_scopes_to_moments)
    beats = {scope: moment for scope, moment in scope_moments.items() if scope not in parents}
    steps: list[StorySegment] = [{"name": "start", "line": 1}]
    steps += [{"name": beat.full_name, "line": beat.block.get_line(beat.header)} for beat in beats]
    moments = [0, *beats.values()]
    if len(world.moments) - 1 > moments[-1]:
        steps.append({"name": "end", "line": len(story.source.lines)})

    def get_kind(name: str) -> str:
        return world.kinds.get(name, "name")

    edges: list[GraphEdge] = []
    for fact in dict.fromkeys((*world.written, *world.derived)):
        if fact.site and fact.site[0].path != story.source.path and fact.site[0].path in story.corpus.texts:
            continue
        for source, target, kind, label in _iter_links(fact):
            if source != target and all(
                _is_name(n) and get_kind(n) in _DRAWN_KINDS for n in (source, target)
            ):
                since = bisect_left(moments, fact.since)
                until = None if fact.until is None else bisect_left(moments, fact.until)
                if since != until:
                    edges.append(
                        {
                            "source": source,
                            "target": target,
                            "kind": kind,
                            "label": label,
                            "since": since,
                            "until": since + 1 if kind == "event" else until,
                            "line": get_story_line(story, fact),
                            "rule": fact.firing.clause.rule.name if fact.firing else None,
                        }
                    )
    degrees = Counter(end for edge in edges for end in (edge["source"], edge["target"]))
    degrees.update(name for name, kind in world.kinds.items() if kind == "char")
    visible = {name for name, _ in degrees.most_common(_MAX_NODES)}
    declared = ((b, node) for b in reversed(story.source.blocks) for node in b.parsed.index.declared)
    lines = {node.name.text: b.get_line(node) for b, node in declared if node.name.text in visible}
    return {
        "steps": steps,
        "nodes": [
            {"name": name, "kind": get_kind(name), "line": lines.get(name)} for name in sorted(visible)
        ],
        "edges": [edge for edge in edges if edge["source"] in visible and edge["target"] in visible],
        "omitted": len(degrees) - len(visible),
    }


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value.isidentifier() and value not in ("true", "false")


def _iter_links(fact: Fact) -> Iterator[tuple[str, str, _Kind, str]]:
    """Yield the graph edges of a fact: an edge, a relation or intent, or an event from its agent."""
    params = dict(fact.params)
    if fact.predicate in _EDGES:
        kind, label = _EDGES[fact.predicate]
        yield fact.subject, fact.other, kind, str(params.get(LABEL, label)).strip('"')
    elif fact.facet == "&":
        if agent := next((params.pop(key) for key in AGENT_KEYS if key in params), None):
            yield from ((agent, value, "event", fact.predicate) for value in params.values())
    elif fact.facet in ("@", "~"):
        yield from ((fact.subject, value, "relation", fact.predicate) for value in params.values())
