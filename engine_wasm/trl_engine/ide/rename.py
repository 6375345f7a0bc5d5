"""The `rename` method, which returns the edits that rename a symbol without changing the story's meaning."""

import re
import unicodedata
from itertools import groupby

from trl_engine.errors import EngineError
from trl_engine.ide.results import RenameResult
from trl_engine.ide.symbols import (
    Occurrence,
    Symbol,
    find_by_spelling,
    find_occurrence_at,
    find_occurrences,
    get_symbol_kind,
    list_sharing_sources,
    may_contain,
)
from trl_engine.model.story import Story
from trl_engine.spelling import build_ambiguous_error, build_not_found_error
from trl_engine.syntax.block_index import BlockIndex
from trl_engine.syntax.lexer import NAME, tokenize
from trl_engine.syntax.parser import KEYWORDS

_RESERVED = {*KEYWORDS, "true", "false", "not", "when", "then", "as", "in", "aka", "past", "future"}
# Names that have a built-in meaning in the engine.
_BUILT_IN = {("tag", "Loop"), ("plane", "ground")}


def rename_symbol(
    story: Story, new_name: str, symbol: str | None = None, line: int | None = None, column: int | None = None
) -> RenameResult:
    """Rename the symbol that is selected by `symbol`, by `symbol` and `line`, or by `line` and `column`."""
    old = _select_symbol(story, symbol, line, column)
    if _belongs_to_corpus(story, old):
        message = f"`{old.name}` is the corpus's name. Its rules would not recognise another."
        raise EngineError("corpus_name", message)
    new = old._replace(name=_validate_new_name(old, new_name))
    uses = find_occurrences(story, old)
    _check_name_unused(story, new, old)
    _check_no_hidden_uses(story, old)
    return {
        "name": old.name,
        "new_name": new.name,
        "kind": get_symbol_kind(story, old),
        "count": len(uses),
        "files": [
            {"path": path, "edits": [{**use.span, "text": new.name} for use in file_uses]}
            for path, file_uses in groupby(uses, key=lambda use: use.block.path)
        ],
    }


def _select_symbol(story: Story, name: str | None, line: int | None, column: int | None) -> Symbol:
    if line is not None and column is not None:
        occurrence = find_occurrence_at(story, line, column)
        if not occurrence or name not in (None, occurrence.name.text):
            description = f"`{name}`" if name else "name"
            raise EngineError("not_found", f"There is no {description} at line {line}, column {column}.")
        return occurrence.symbol
    if name is None:
        raise EngineError("bad_argument", "Say what to rename: give `symbol`, or `line` and `column`.")
    name = unicodedata.normalize("NFC", name.strip())
    uses = find_by_spelling(story, name, [story.source])
    if line is not None:
        uses = [use for use in uses if use.span["line"] == line]
    elif not uses:
        uses = find_by_spelling(story, name, list_sharing_sources(story, name))
        uses = [use for use in uses if use.symbol.space in ("name", "tag", "rule")]
    first: dict[Symbol, Occurrence] = {}
    for use in uses:
        first.setdefault(use.symbol, use)
    if len(first) > 1:
        raise build_ambiguous_error(name, [_describe_use(story, use) for use in first.values()])
    if first:
        return next(iter(first))
    if line is not None:
        raise EngineError("not_found", f"There is no `{name}` on line {line}.")
    raise build_not_found_error("name", name, sorted({use.name.text for _, use in story.source.iter_uses()}))


def _describe_use(story: Story, use: Occurrence) -> str:
    position = f"line {use.span['line']}, column {use.span['column']}"
    return f"the {get_symbol_kind(story, use.symbol)} at {position} of {use.block.path}"


def _validate_new_name(old: Symbol, new_name: str) -> str:
    word = unicodedata.normalize("NFC", new_name.strip())
    sigil = "$" if old.space == "variable" else ""
    word = word.removeprefix(sigil)
    if not (re.fullmatch(NAME, word) or (old.space == "beat" and re.fullmatch("[1-9][0-9]{0,8}", word))):
        message = f"`{word[:100]}` cannot be a name. Use letters, digits and `_`, and start with a letter."
        raise EngineError("bad_name", message)
    if sigil + word in _RESERVED:
        raise EngineError("bad_name", f"`{word}` is a keyword. Choose another name.")
    if sigil + word == old.name:
        raise EngineError("bad_name", f"It is already called `{old.name}`.")
    return sigil + word


def _get_corpus_names(story: Story) -> set[tuple[str, str]]:
    """The corpus's tags and rules, and the names that its rules mention."""
    corpus = story.corpus

    def collect_names() -> set[tuple[str, str]]:
        rules = BlockIndex(tuple(rule for source in corpus.sources for _, rule in source.rules))
        words = {(u.role if u.role in ("tag", "rule") else "name", u.name.text) for u in rules.uses}
        return words | {("tag", tag) for tag in corpus.vocabulary.tags} | _BUILT_IN

    return story.cache.get_or_compute("corpus words", corpus, collect_names)


def _belongs_to_corpus(story: Story, symbol: Symbol) -> bool:
    name, corpus = symbol.name, story.corpus
    # A story's `evt homecoming` is its own, even if the corpus has a concept of that name.
    like_concept = symbol.space == "name" and story.kinds.get(name, "concept") == "concept"
    words = _get_corpus_names(story)
    is_corpus_concept = like_concept and (name in corpus.concepts or ("tag", name) in words)
    return is_corpus_concept or (symbol.space, name) in words


def _check_name_unused(story: Story, new: Symbol, old: Symbol) -> None:
    local = new.space in ("variable", "beat")
    sources = [*list_sharing_sources(story, old.name), *list_sharing_sources(story, new.name)]
    for other in find_by_spelling(story, new.name, [story.source] if local else sources):
        if other.symbol == new or {other.symbol.space, new.space} == {"name", "tag"}:
            raise EngineError("name_taken", f"`{new.name}` is taken: see {_describe_use(story, other)}.")
    if _belongs_to_corpus(story, new):
        message = f"`{new.name}` is taken: the corpus gives it a meaning, which the story would take on."
        raise EngineError("name_taken", message)


def _check_no_hidden_uses(story: Story, old: Symbol) -> None:
    """Raise if a statement with a syntax error may contain a use of `old` that the rename would miss."""
    for source in list_sharing_sources(story, old.name):
        for block in source.blocks:
            if block.parsed.problems and may_contain(block, old.name):
                parsed_count = sum(use.name.text == old.name for use in block.parsed.index.uses)
                has_open_string = any(problem.code == "unclosed-string" for problem in block.parsed.problems)
                if has_open_string or tokenize(block.parsed.text).texts.count(old.name) > parsed_count:
                    line = block.get_span(block.parsed.problems[0])["line"]
                    message = f"Mend the syntax error on line {line} of {source.path} first."
                    raise EngineError("syntax_error", f"{message} It may hide a use of `{old.name}`.")
