"""Resolves occurrences of names to symbols, in a story and in the user's files that it imports."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from trl_engine.ide.positions import find_rule_at, resolve_position
from trl_engine.model.corpus import list_rule_tags
from trl_engine.model.story import Story
from trl_engine.results import Span
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import BlockIndex, Use
from trl_engine.syntax.lexer import is_name, tokenize
from trl_engine.syntax.source import PositionedBlock, Source

Space = Literal["name", "tag", "rule", "plane", "variable", "beat"]


class Symbol(NamedTuple):
    """`owner` is the line of a variable's rule or of a beat's parent, or the parent path of a plane."""

    space: Space
    name: str
    owner: int | str = 0


class Occurrence(NamedTuple):
    symbol: Symbol
    block: PositionedBlock
    name: tree.Name
    declares: str | None

    @property
    def span(self) -> Span:
        return self.block.get_span(self.name)


def may_contain(block: PositionedBlock, name: str) -> bool:
    """A fast filter. The lexer normalizes accents, so only an ASCII name can be searched for as text."""
    return name in block.parsed.text or not name.isascii()


def collect_used_tags(story: Story) -> set[str]:
    return {u.name.text for source in story.own_sources for _, u in source.iter_uses() if u.role == "tag"}


def _map_beats_to_parents(story: Story) -> dict[int, int]:
    scopes = (scope for scope in story.source.scopes if scope.kind == "beat" and scope.parent)
    return {
        scope.block.get_line(scope.header): scope.parent.block.get_line(scope.parent.header)
        for scope in scopes
        if scope.parent
    }


def _resolve_symbol(story: Story, block: PositionedBlock, use: Use) -> Symbol:
    name = use.name.text
    if use.role == "variable":
        return Symbol("variable", name, block.get_line(find_rule_at(block, use.name.start) or use.name))
    if use.role == "rule":
        return Symbol("rule", name)
    own_beat = use.declares == "beat" and block.path == story.source.path
    if own_beat and (owner := story.get_cached(_map_beats_to_parents).get(block.get_line(use.name))):
        return Symbol("beat", name, owner)
    kind = story.kinds.get(name) or ("concept" if name in story.corpus.concepts else None)
    # A concept can be used as a tag, and a tag as a parameter's value or as either side of an alias.
    if use.role == "tag":
        return Symbol("name" if kind == "concept" else "tag", name)
    is_untyped = not kind and use.role in ("parameter", "link")
    is_tag = is_untyped and (name in story.vocabulary.tags or name in story.get_cached(collect_used_tags))
    return Symbol("tag" if is_tag else "name", name)


def _iter_plane_names(block: PositionedBlock) -> Iterator[Occurrence]:
    """Yield each segment of each plane path. It reads tokens, because the tree lacks their offsets."""
    tokens = tokenize(block.parsed.text)
    for index in (index for index, token in enumerate(tokens.texts) if token == "<<"):
        outer = ""
        while tokens.texts[index] in ("<<", ".") and is_name(text := tokens.texts[index + 1]):
            name = tree.Name(text, tokens.starts[index + 1], tokens.ends[index + 1])
            index += 2
            declares = "plane" if tokens.texts[index] in (">>", ":") else None
            yield Occurrence(Symbol("plane", text, outer), block, name, declares)
            outer += f"{text}."


def _iter_quoted_variables(block: PositionedBlock) -> Iterator[Occurrence]:
    """Yield the variables inside the string literals of rules."""
    tokens = tokenize(block.parsed.text)
    for token, start, end in zip(tokens.texts, tokens.starts, tokens.ends, strict=True):
        if token[:1] == '"' and (rule := find_rule_at(block, start)):
            for match in re.compile(r"\$\w+").finditer(block.parsed.text, start, end):
                symbol = Symbol("variable", match[0], block.get_line(rule))
                yield Occurrence(symbol, block, tree.Name(match[0], *match.span()), None)


def _iter_occurrences(story: Story, block: PositionedBlock, name: str | None = None) -> Iterator[Occurrence]:
    for use in block.parsed.index.uses:
        if name in (None, use.name.text) and use.role != "plane" and use.name.text not in ("true", "false"):
            yield Occurrence(_resolve_symbol(story, block, use), block, use.name, use.declares)
    for mark, iter_extra in (("<<", _iter_plane_names), ("$", _iter_quoted_variables)):
        if mark in block.parsed.text:
            yield from (extra for extra in iter_extra(block) if name in (None, extra.name.text))


def find_occurrence_at(story: Story, line: int, column: int) -> Occurrence | None:
    """Return the name that contains this position or ends at it."""
    block, offset = resolve_position(story.source, line, column)
    candidates = (o for o in _iter_occurrences(story, block) if o.name.start <= offset <= o.name.end)
    return max(candidates, key=lambda occurrence: occurrence.name.start, default=None)


def find_by_spelling(story: Story, name: str, sources: list[Source]) -> list[Occurrence]:
    """Return every occurrence of `name` in source order, whichever symbol it refers to."""
    return [
        occurrence
        for source in sources
        for block in source.blocks
        if may_contain(block, name)
        for occurrence in sorted(
            _iter_occurrences(story, block, name), key=lambda occurrence: occurrence.name.start
        )
    ]


def list_sharing_sources(story: Story, name: str) -> list[Source]:
    """Return the story, and its imports if they export `name`. A name inside a scene is not exported."""
    supplied = [*story.imported_facts, *(pair for source in story.imported for pair in source.declarations)]
    supplied += [pair for source in story.retconned for pair in source.iter_statements()]
    paths = [
        block.path
        for block, statement in supplied
        if may_contain(block, name) and any(use.name.text == name for use in BlockIndex((statement,)).uses)
    ]
    if paths:
        # For a `ref`, `imported` holds only an excerpt of the file, which this comparison excludes.
        paths += [s.path for s in story.imported if s.text == story.files.texts.get(s.path)]
    own_paths = (path for path in dict.fromkeys(paths) if path not in story.corpus.texts)
    return [story.source, *map(story.files.get_source, own_paths)]


def find_occurrences(story: Story, symbol: Symbol) -> list[Occurrence]:
    local = symbol.space in ("variable", "beat")
    sources = [story.source] if local else list_sharing_sources(story, symbol.name)
    return [use for use in find_by_spelling(story, symbol.name, sources) if use.symbol == symbol]


def get_symbol_kind(story: Story, symbol: Symbol) -> str:
    if symbol.space != "name":
        return symbol.space
    if symbol.name in story.kinds:
        return story.kinds[symbol.name]
    if symbol.name in story.chronology.markers:
        return "marker"
    return "concept" if story.vocabulary.resolve_alias(symbol.name) in story.corpus.concepts else "name"


def is_resolved(story: Story, tag: str) -> bool:
    """Whether a declaration, an `imply`, a concept or a rule defines or uses `tag`."""
    corpus = story.corpus
    return (
        tag in story.vocabulary.tags
        or tag in corpus.rule_tags
        or tag in corpus.concepts
        or story.kinds.get(tag) == "concept"
        or tag in story.get_cached(collect_own_rule_tags)
    )


def collect_own_rule_tags(story: Story) -> set[str]:
    return {tag for source in story.own_sources for tag in list_rule_tags(source)}
