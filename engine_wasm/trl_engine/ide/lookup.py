"""The `lookup` and `references` methods: the definition and the uses of the symbol at a position."""

from trl_engine.analyses.definitions import SYNTAX, find_definitions
from trl_engine.errors import EngineError
from trl_engine.ide.positions import resolve_position
from trl_engine.ide.results import LookupResult, ReferencesResult, SymbolInfo
from trl_engine.ide.symbols import (
    Occurrence,
    find_occurrence_at,
    find_occurrences,
    get_symbol_kind,
    is_resolved,
)
from trl_engine.model.story import Story
from trl_engine.results import Definition, Span
from trl_engine.syntax import tree
from trl_engine.syntax.lexer import tokenize
from trl_engine.syntax.source import PositionedBlock, Source

_MAX_REFERENCES = 500
_MAX_DEFINITIONS = 20
_MAX_EXCERPT_LENGTH = 300
_TAG_KINDS = {*tree.VOCABULARY_KINDS, "imply"}


def look_up_position(story: Story, line: int, column: int) -> LookupResult:
    if not story.source.blocks:
        return {"meaning": None}
    block, offset = resolve_position(story.source, line, column)
    occurrence = find_occurrence_at(story, line, column)
    if occurrence and offset < occurrence.name.end:
        return {"meaning": _describe_name(story, occurrence)}
    other = _describe_import(story, block, offset) or _describe_syntax(block, offset)
    return {"meaning": other or (occurrence and _describe_name(story, occurrence))}


def _build_info(span: Span, name: str, kind: str, note: str | None = None) -> SymbolInfo:
    return {**span, "name": name, "kind": kind, "note": note, "definitions": [], "implies": [], "used_by": []}


def _describe_syntax(block: PositionedBlock, offset: int) -> SymbolInfo | None:
    tokens = tokenize(block.parsed.text)
    for token, start, end in zip(tokens.texts, tokens.starts, tokens.ends, strict=True):
        is_parameter = token == "=" and block.parsed.text[:start].rstrip()[-1:] not in "[-+?!"
        if start <= offset < end and token in SYNTAX and not is_parameter:
            note = f"{SYNTAX[token][0].upper()}{SYNTAX[token][1:]}."
            return _build_info(block.get_span(tree.Name(token, start, end)), token, "syntax", note)
    return None


def _describe_import(story: Story, block: PositionedBlock, offset: int) -> SymbolInfo | None:
    for statement in block.parsed.index.declarations:
        if isinstance(statement, tree.Import) and statement.start < offset <= statement.end:
            if '"' not in block.parsed.text[statement.start : offset + 1]:
                return None
            info = _build_info(block.get_span(statement), statement.path, "file")
            if path := story.resolve_path(statement.path, story.source.path):
                definition = Definition(name=path, kind="file", path=path, line=1, source="", comment=None)
                info["definitions"] = [definition]
            return info
    return None


def _describe_name(story: Story, occurrence: Occurrence) -> SymbolInfo:
    symbol, vocabulary = occurrence.symbol, story.vocabulary
    info = _build_info(occurrence.span, symbol.name, get_symbol_kind(story, symbol))
    info["definitions"] = _list_definitions(story, occurrence)
    if symbol.space == "tag":
        declared = (entry["kind"] for entry in info["definitions"] if entry["kind"] in tree.VOCABULARY_KINDS)
        info["kind"] = next(declared, "tag")
        if not is_resolved(story, symbol.name):
            info["note"] = "Nothing defines this tag. It is allowed, but no rule looks for it."
    elif info["kind"] == "name" and not info["definitions"]:
        info["note"] = "This name is not declared, so it has no kind."
    if info["kind"] == "concept" or symbol.space == "tag":
        canonical, tropes = vocabulary.resolve_alias(symbol.name), story.corpus.tropes
        info["implies"] = list(dict.fromkeys(tag for tag, _ in vocabulary.list_implications(canonical)[1:]))
        info["used_by"] = [tropes[s].title for s in story.corpus.rule_tags.get(canonical, ()) if s in tropes]
    return info


def _list_definitions(story: Story, occurrence: Occurrence) -> list[Definition]:
    symbol = occurrence.symbol
    if symbol.space in ("variable", "beat", "plane"):
        uses = find_occurrences(story, symbol)
        first_use = next((entry for entry in uses if entry.declares), uses[0])
        return [
            {
                "name": symbol.name,
                "kind": symbol.space,
                "path": first_use.block.path,
                "line": first_use.span["line"],
                "source": _get_excerpt(story, first_use).rstrip(" {"),
                "comment": None,
            }
        ]
    spaces = {"rule": "rule", "plane": "plane", "beat": "beat", **dict.fromkeys(_TAG_KINDS, "tag")}
    is_story_name = symbol.space == "name" and story.kinds.get(symbol.name, "concept") != "concept"
    return [
        entry
        for name in dict.fromkeys((symbol.name, story.vocabulary.resolve_alias(symbol.name)))
        for entry in find_definitions(story, name)
        if (spaces.get(entry["kind"], "name") == symbol.space or entry["kind"] == "alias")
        and not (is_story_name and entry["path"] != story.source.path and entry["path"] in story.corpus.texts)
    ][:_MAX_DEFINITIONS]


def _get_excerpt(story: Story, occurrence: Occurrence) -> str:
    path = occurrence.block.path
    source: Source = story.source if path == story.source.path else story.files.get_source(path)
    return source.lines[occurrence.span["line"] - 1].strip()[:_MAX_EXCERPT_LENGTH]


def find_references(story: Story, line: int, column: int) -> ReferencesResult:
    target = find_occurrence_at(story, line, column) if story.source.blocks else None
    if not target:
        raise EngineError("not_found", f"There is no name at line {line}, column {column}.")
    uses = find_occurrences(story, target.symbol)
    return {
        "name": target.symbol.name,
        "count": len(uses),
        "references": [
            {
                **use.span,
                "path": use.block.path,
                "declares": bool(use.declares),
                "text": _get_excerpt(story, use),
            }
            for use in uses[:_MAX_REFERENCES]
        ],
    }
