"""The `find` method, which searches for a name or words in the story, its imports and the corpus."""

from collections import Counter
from collections.abc import Iterator

from trl_engine.errors import EngineError
from trl_engine.model.story import Story
from trl_engine.results import FindResult, SearchMatch
from trl_engine.spelling import find_similar, normalize_name
from trl_engine.syntax.source import Source

_MAX_TEXT_MATCHES = 200
_WIDTH = 200


def search_story(story: Story, query: str, kind: str | None = None) -> FindResult:
    words = query.casefold().split()
    if not words:
        raise EngineError("bad_argument", "Give a name or some words to look for.")
    key, names = normalize_name(query), story.get_cached(_index_names)
    ranked = sorted(
        (
            (
                0
                if normalized == key
                else 1
                if normalized.startswith(key)
                else 2
                if key in normalized
                else 3,
                index,
            )
            for index, (normalized, comment, match) in enumerate(names)
            if (key and key in normalized)
            or (match["kind"] != "trope" and all(word in comment for word in words))
        )
    )
    named = [match for _, index in ranked if kind in (None, (match := names[index][2])["kind"])]
    matched_lines = {(match["path"], match["line"]) for match in named}
    lines = [
        (source, number)
        for source in (_list_own_sources(story) if kind in (None, "text") else ())
        for number, line in enumerate(source.text.casefold().split("\n"), 1)
        if words[0] in line
        and all(word in line for word in words)
        and (source.path, number) not in matched_lines
    ]
    matches = [match for match in named if match["kind"] != "trope"]
    matches += [
        _build_match(None, "text", source, number, None) for source, number in lines[:_MAX_TEXT_MATCHES]
    ]
    matches += [match for match in named if match["kind"] == "trope"]
    similar = [] if matches else find_similar(query, (match["name"] or "" for _, _, match in names))
    return {"count": len(named) + len(lines), "matches": matches, "did_you_mean": similar}


def _list_own_sources(story: Story) -> list[Source]:
    """Return the story and the user's .trl files that it references."""
    paths = [path for path in story.needed_paths if path.endswith(".trl") and story.files.texts.get(path)]
    return [story.source, *map(story.files.get_source, paths)]


def _build_match(name: str | None, kind: str, source: Source, line: int, uses: int | None) -> SearchMatch:
    text = source.lines[line - 1].strip()[:_WIDTH]
    return {"name": name, "kind": kind, "path": source.path, "line": line, "text": text, "uses": uses}


def _index_names(story: Story) -> list[tuple[str, str, SearchMatch]]:
    """Return each normalized name with its preceding comment and its search match."""
    matches = _iter_named_matches(story)
    return [(normalize_name(match["name"] or ""), comment.casefold(), match) for comment, match in matches]


def _iter_named_matches(story: Story) -> Iterator[tuple[str, SearchMatch]]:
    counts = Counter(use.name.text for _, use in story.source.iter_uses() if not use.declares)
    seen: set[str] = set()
    for source in _list_own_sources(story):
        for block, use in source.iter_uses():
            name = use.name.text
            if use.declares and use.role != "variable" and not name.isdigit():
                seen.add(name)
                line = block.get_line(use.name)
                comment = source.get_comment_above(line) or ""
                yield comment, _build_match(name, use.declares, source, line, counts[name])
    for block, use in story.source.iter_uses():
        if use.role == "tag" and (name := use.name.text) not in seen:
            seen.add(name)
            yield "", _build_match(name, "tag", story.source, block.get_line(use.name), counts[name])
    for name, trope in story.corpus.tropes.items():
        yield "", {**_build_match(name, "trope", trope.source, 1, None), "text": trope.title}
