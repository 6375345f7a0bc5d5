"""The `symbols`, `links` and `scene` methods, which read the syntax tree and run no rule."""

from collections import Counter
from collections.abc import Iterator

from trl_engine.model.story import Story
from trl_engine.results import LinksResult, SceneResult, Symbol, SymbolsResult
from trl_engine.spelling import build_ambiguous_error, build_not_found_error
from trl_engine.syntax import tree
from trl_engine.syntax.source import Scope

_Link = tuple[tree.Name, tree.Name, str, str | None]


def find_scope(story: Story, name: str) -> Scope:
    """Find an arc, act or scene by name, or a beat as `scene.beat` or by its name if that is unique."""
    scopes = story.source.scopes
    words = name.replace("/", " ").replace(":", " ").split()
    dotted_name = ".".join(word for word in words if word not in tree.SCOPE_KINDS)
    for matches in (
        [scope for scope in scopes if scope.full_name == name and scope.kind == "scene"],
        [scope for scope in scopes if scope.full_name in (name, dotted_name)],
        [scope for scope in scopes if scope.name in (name, dotted_name)],
    ):
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise build_ambiguous_error(name, [f"{s.full_name} (line {s.extent['line']})" for s in matches])
    names = [scope.full_name for scope in scopes if scope.kind != "beat" or "." in dotted_name]
    raise build_not_found_error("scene or beat", name, names)


def locate_scene(story: Story, name: str) -> SceneResult:
    scope = find_scope(story, name)
    return {"name": scope.full_name, "line": scope.extent["line"], "end_line": scope.extent["end_line"]}


def list_symbols(story: Story) -> SymbolsResult:
    source = story.source
    references = Counter(use.name.text for _, use in source.iter_uses() if not use.declares)
    scopes = iter(source.scopes)
    symbols: dict[object, Symbol] = {}
    current: Scope | None = None
    for block in source.blocks:
        events = [*block.parsed.index.braces, *(use for use in block.parsed.index.uses if use.declares)]
        rules = [rule for rule in block.parsed.index.declarations if isinstance(rule, tree.Rule)]
        opened = None
        events.sort(key=lambda e: e.start if isinstance(e, tree.Open | tree.Close) else e.name.start)
        for event in events:
            if isinstance(event, tree.Open):
                current = opened = next(scopes)
            elif isinstance(event, tree.Close):
                current = current and current.parent
            elif not any(rule.name.end < event.name.start < rule.end for rule in rules):
                statement, name = event.statement, event.name.text
                own_scope = opened if opened and opened.header.node is statement else None
                container = own_scope.parent if own_scope else current
                tags = getattr(statement, "tags" if isinstance(statement, tree.Node) else "parents", ())
                symbols.setdefault(
                    own_scope or (name, event.declares),
                    {
                        "name": name,
                        "kind": event.declares or "",
                        "label": source.get_comment_above(block.get_line(statement)),
                        "container": container.full_name if container else None,
                        "tags": [tag.name.text for tag in tags],
                        **block.get_span(event.name),
                        "extent": own_scope.extent if own_scope else block.get_span(statement),
                        "references": references[name],
                    },
                )
    return {"symbols": list(symbols.values())}


def list_links(story: Story) -> LinksResult:
    return {
        "links": [
            {
                "source": source.text,
                "target": target.text,
                "kind": kind,
                "label": label,
                **block.get_span(target),
            }
            for block, statement in story.source.iter_statements()
            for source, target, kind, label in _iter_links(statement)
        ]
    }


def _iter_links(statement: tree.Statement) -> Iterator[_Link]:
    if isinstance(statement, tree.Rule):
        for child in tree.walk([statement]):
            for tag in child.tags if isinstance(child, tree.Node) else ():
                is_condition = any(part.start <= tag.start < part.end for part in statement.when)
                yield statement.name, tag.name, "when" if is_condition else "then", None
        return
    for child in tree.walk([statement]):
        match child:
            case tree.Node():
                for tag in child.tags:
                    for arg in tag.args:
                        names = (value for value in tree.iter_values([arg]) if isinstance(value, tree.Name))
                        yield from ((child.name, n, "parameter", f"{tag.name.text}.{arg.key}") for n in names)
                if child.anchor:
                    yield child.name, child.anchor, "@@", None
            case tree.Open(slot=tree.Name() as slot):
                yield child.node.name, slot, "@", None
            case tree.Chain():
                yield from _iter_edges(child)
            case tree.Chron():
                yield from (edge for chain in child.chains for edge in _iter_edges(chain))
            case tree.Declare():
                yield from ((child.name, parent.name, "is-a", None) for parent in child.parents)
            case tree.Imply():
                yield from ((child.source.name, tag.name, "imply", None) for tag in child.components)
            case tree.Alias():
                yield child.name, child.target, "alias", None
            case tree.Assoc():
                yield from ((child.name, name, "assoc", label) for name, label in child.targets)


def _iter_edges(chain: tree.Chain) -> Iterator[_Link]:
    for index, operator in enumerate(chain.operators, 1):
        label = chain.label if index == len(chain.operators) else None
        yield chain.nodes[index - 1].name, chain.nodes[index].name, operator, label
