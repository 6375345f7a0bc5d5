"""The `outline` method, which returns the story's structure as navigation entries and as a summary."""

from collections import Counter
from collections.abc import Iterable
from math import ceil

from trl_engine.errors import EngineError
from trl_engine.ide.results import OutlineEntry, OutlineResult
from trl_engine.model.corpus import get_stem
from trl_engine.model.story import Story
from trl_engine.model.vocabulary import AGENT_KEYS, PATIENT_KEYS
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock, Scope, Source

_CAST = {"char": "Characters", "set": "Places", "obj": "Objects", "concept": "Ideas"}
_MIN_LINES = 8
_WIDTH = 200
_Events = dict[Scope | None, list[str]]


def build_outline(story: Story, lines: int = 20, entries: bool = False) -> OutlineResult:
    """Build the outline. Its `text` has at most `lines` lines, and its lists are filled if `entries`."""
    if lines < _MIN_LINES:
        raise EngineError("bad_argument", f"An outline needs at least {_MIN_LINES} lines.")
    source = story.source
    title = source.get_directive("title") or source.get_directive("trope") or get_stem(source.path)
    events, cast = _collect_events(source), _list_cast(source)
    header = _format_header(story, title, cast)
    text = "\n".join(header + _format_plot(source, events, lines - len(header)))
    if not entries:
        return {"title": title, "text": text, "scopes": [], "cast": [], "rules": []}
    return {
        "title": title,
        "text": text,
        "scopes": [_build_scope_entry(source, scope, events) for scope in source.scopes],
        "cast": [_build_entry(source, block, node, node.kind or "") for block, node in cast],
        "rules": [_build_entry(source, block, rule, "rule") for block, rule in source.rules],
    }


def _build_entry(
    source: Source, block: PositionedBlock, statement: tree.Node | tree.Rule, kind: str
) -> OutlineEntry:
    span = block.get_span(statement)
    tags = statement.tags if isinstance(statement, tree.Node) else ()
    return {
        "name": statement.name.text,
        "kind": kind,
        "about": source.get_comment_above(span["line"]) or ", ".join(tag.name.text for tag in tags),
        "depth": 0,
        "line": span["line"],
        "end_line": span["end_line"],
    }


def _build_scope_entry(source: Source, scope: Scope, events: _Events) -> OutlineEntry:
    entry = _build_entry(source, scope.block, scope.header.node, scope.kind)
    if scope.kind == "beat":
        entry["about"] = _join_truncated(events.get(scope, ()), "; ") or entry["about"]
    entry["end_line"] = scope.extent["end_line"]
    parent = scope.parent
    while parent:
        entry["depth"], parent = entry["depth"] + 1, parent.parent
    return entry


def _list_cast(source: Source) -> list[tuple[PositionedBlock, tree.Node]]:
    first: dict[str, tuple[PositionedBlock, tree.Node]] = {}
    for block in source.blocks:
        for node in block.parsed.index.declared:
            if node.kind in _CAST:
                first.setdefault(node.name.text, (block, node))
    return list(first.values())


def _format_event(tag: tree.Tag) -> str:
    """Format a verb tag as agent, verb and patient, such as `bram Taught nessa`."""
    names = {arg.key: arg.value.text for arg in tag.args if isinstance(arg.value, tree.Name)}
    agent = next((names.pop(key) for key in AGENT_KEYS if key in names), "")
    patient = next((names[key] for key in (*PATIENT_KEYS, *names) if key in names), "")
    return f"{agent} {tag.name.text} {patient}".strip()


def _collect_events(source: Source) -> _Events:
    """Return the formatted events that are directly inside each scope."""
    scopes = iter(source.scopes)
    current: Scope | None = None
    events: _Events = {}
    for block in source.blocks:
        for statement in block.parsed.index.story_statements:
            if isinstance(statement, tree.Open):
                current = next(scopes)
            elif isinstance(statement, tree.Close):
                current = current and current.parent
            elif isinstance(statement, tree.Node):
                for tag in statement.tags:
                    if tag.facet == "&" and tag.action == "+":
                        events.setdefault(current, []).append(_format_event(tag))
    return events


def _join_truncated(items: Iterable[str], separator: str = ", ") -> str:
    """Join as many `items` as fit in `_WIDTH` characters, followed by the number of the rest."""
    items = list(items)
    remaining = _WIDTH
    for count, item in enumerate(items):
        remaining -= len(item) + len(separator)
        if remaining < 0:
            return separator.join([*items[:count], f"and {len(items) - count} more"])
    return separator.join(items)


def _format_header(story: Story, title: str, cast: list[tuple[PositionedBlock, tree.Node]]) -> list[str]:
    source = story.source
    counts = Counter(scope.kind for scope in source.scopes)
    counts["rule"] = len(source.rules)
    counts["syntax error"] = len(source.syntax_diagnostics)
    sizes = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    header = [f"{title[:_WIDTH]} ({', '.join(sizes) or 'no scenes yet'})"]
    mention_counts = Counter(name for block in source.blocks for name in block.parsed.index.mentions)
    roles = {node.name.text: node.tags[0].name.text for _, node in cast if node.kind == "char" and node.tags}
    for kind, heading in _CAST.items():
        names = sorted((name for name in story.kinds if story.kinds[name] == kind), key=str.casefold)
        names.sort(key=lambda name: -mention_counts[name])
        if names:
            labels = (f"{name} ({roles[name]})" if name in roles else name for name in names)
            header.append(f"{heading}: {_join_truncated(labels)}")
    return header


def get_scene(scope: Scope) -> Scope:
    """Return the parent of a beat, which is normally a scene. Return any other scope unchanged."""
    return scope.parent if scope.kind == "beat" and scope.parent else scope


def list_scenes(source: Source) -> list[Scope]:
    parents = {scope.parent for scope in source.scopes}
    return list(dict.fromkeys(get_scene(scope) for scope in source.scopes if scope not in parents))


def group_scenes(scenes: list[Scope], max_groups: int) -> list[list[Scope]]:
    size = ceil(len(scenes) / max_groups) or 1
    return [scenes[start : start + size] for start in range(0, len(scenes), size)]


def _format_plot(source: Source, events: _Events, max_lines: int) -> list[str]:
    """Return one line for each scene, or for each group of scenes if there are more than `max_lines`."""
    scenes = list_scenes(source)
    if not scenes:
        return [f"Events: {_join_truncated(events[None], '; ')}"] if events else []
    scene_events: _Events = {}
    for scope, items in events.items():
        scene_events.setdefault(scope and get_scene(scope), []).extend(items)
    lines = []
    for group in group_scenes(scenes, max_lines):
        first, last = group[0], group[-1]
        name = f"{first.parent.name} / {first.name}" if first.parent else first.name
        if len(group) > 1:
            name += f" to {last.name}, {len(group)} scenes"
        # For a group, list only the first few events of each scene.
        event_lists = [scene_events.get(scene, []) for scene in group]
        per_scene = max(1, 8 // len(group))
        first_events = (event for items in event_lists for event in items[:per_scene])
        summary = _join_truncated(event_lists[0] if len(group) == 1 else first_events, "; ")
        line_range = f"lines {first.extent['line']}-{last.extent['end_line']}"
        lines.append(f"{name[:_WIDTH]} ({line_range}){': ' * bool(summary)}{summary}")
    return lines
