"""The `trace` method, which finds routes between nodes over all edges and parameters, current or ended."""

from collections import deque
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from trl_engine.analyses.provenance import get_story_line
from trl_engine.errors import EngineError
from trl_engine.evaluation.facts import Fact
from trl_engine.evaluation.run import run_story
from trl_engine.model.story import Story
from trl_engine.model.vocabulary import AGENT_KEYS
from trl_engine.results import Route, TraceResult
from trl_engine.spelling import build_not_found_error, normalize_name
from trl_engine.syntax.tree import SYMMETRIC_EDGES

_MAX_ROUTES = 25
_MAX_PARTIAL_ROUTES = 20_000


_Links = dict[str, dict[str, Fact]]


class _Graph(NamedTuple):
    outgoing: _Links
    incoming: _Links


def trace_routes(
    story: Story, target: str, source: str | None = None, direction: str | None = None, max_steps: int = 6
) -> TraceResult:
    if direction not in (None, "forward", "any"):
        raise EngineError("bad_argument", "`direction` is `forward` or `any`.")
    forward = story.get_cached(_build_directed_graph)
    known = forward.outgoing.keys() | forward.incoming.keys() | story.kinds.keys()
    start, end = source and _resolve_node(story, source, known), _resolve_node(story, target, known)
    if start == end:
        raise EngineError("bad_argument", "Give two different nodes, or only `target`.")
    for mode in [direction] if direction else ["forward", "any"]:
        graph = forward if mode == "forward" else story.get_cached(_build_undirected_graph)
        distances = _measure_distances(graph, end, max_steps)
        paths, complete = (
            _find_paths_between(graph, start, end, distances, max_steps)
            if start
            else _find_paths_into(end, distances)
        )
        if paths:
            break
    routes = [_describe_route(story, graph, path) for path in paths]
    return {"direction": mode, "routes": routes, "complete": complete}


def _resolve_node(story: Story, name: str, known: set[str]) -> str:
    name = story.vocabulary.resolve_alias(name.strip())
    matches = [name] if name in known else [n for n in known if normalize_name(n) == normalize_name(name)]
    if len(matches) != 1:
        raise build_not_found_error("node", name, sorted(known))
    return matches[0]


def _build_directed_graph(story: Story) -> _Graph:
    world = story.get_cached(run_story).world
    graph = _Graph({}, {})

    def add_link(source: object, target: object, fact: Fact) -> None:
        if isinstance(source, str) and isinstance(target, str) and source != target:
            known = graph.outgoing.setdefault(source, {}).get(target)
            # Of several facts between two nodes, prefer one that is stated in source.
            if not known or (fact.site and not known.site):
                graph.outgoing[source][target] = graph.incoming.setdefault(target, {})[source] = fact

    for fact in world.store.iter_history():
        if fact.other is not None:
            add_link(fact.subject, fact.other, fact)
            if fact.predicate in SYMMETRIC_EDGES:
                add_link(fact.other, fact.subject, fact)
            continue
        for key, value in fact.params:
            for part in value if isinstance(value, tuple) else (value,):
                if part in world.kinds:
                    add_link(*((part, fact.subject) if key in AGENT_KEYS else (fact.subject, part)), fact)
    return graph


def _build_undirected_graph(story: Story) -> _Graph:
    outgoing, incoming = story.get_cached(_build_directed_graph)
    links = {node: incoming.get(node, {}) | outgoing.get(node, {}) for node in outgoing | incoming}
    return _Graph(links, links)


def _measure_distances(graph: _Graph, end: str, max_steps: int) -> dict[str, tuple[int, str]]:
    """Map each node that reaches `end`, nearest first, to its distance and the next node on the way."""
    distances = {end: (0, end)}
    queue = deque([end])
    while queue:
        steps = distances[node := queue.popleft()][0] + 1
        for predecessor in graph.incoming.get(node, ()) if steps <= max_steps else ():
            if predecessor not in distances:
                distances[predecessor] = steps, node
                queue.append(predecessor)
    return distances


def _find_paths_into(end: str, distances: dict[str, tuple[int, str]]) -> tuple[list[list[str]], bool]:
    """Return the shortest path from each node that reaches `end`, and whether the list is complete."""
    paths = {end: [end]}
    for node in list(distances)[1 : 4 * _MAX_ROUTES + 1]:
        paths[node] = [node, *paths[distances[node][1]]]
    return list(paths.values())[1:], len(paths) == len(distances)


def _find_paths_between(
    graph: _Graph, start: str, end: str, distances: dict[str, tuple[int, str]], max_steps: int
) -> tuple[list[list[str]], bool]:
    """Run an A* search, preferring longer partial paths. Return the paths, and whether that is all."""
    paths: list[list[str]] = []
    heap = [(0, 0, [start])]
    for _ in range(_MAX_PARTIAL_ROUTES):
        if not heap or len(paths) == _MAX_ROUTES:
            break
        path = heappop(heap)[2]
        if path[-1] == end:
            paths.append(path)
            continue
        for node in graph.outgoing.get(path[-1], ()):
            if (
                node in distances
                and node not in path
                and (min_steps := len(path) + distances[node][0]) <= max_steps
            ):
                heappush(heap, (min_steps, -len(path), [*path, node]))
        if len(heap) > 10 * _MAX_PARTIAL_ROUTES:
            break
    return paths, not heap


def _describe_route(story: Story, graph: _Graph, nodes: list[str]) -> Route:
    moments = story.get_cached(run_story).world.moments
    return {
        "nodes": nodes,
        "steps": [
            {
                "source": source,
                "target": target,
                "fact": str(fact := graph.outgoing[source][target]),
                "line": get_story_line(story, fact),
                "rule": fact.firing.clause.rule.name if fact.firing and not fact.site else None,
                "since": moments[fact.since],
                "until": None if fact.until is None else moments[fact.until],
            }
            for source, target in pairwise(nodes)
        ],
    }
