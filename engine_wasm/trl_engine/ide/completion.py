"""The `complete` method. It works on tokens, because an incomplete statement has no syntax tree."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from trl_engine.ide.positions import resolve_position
from trl_engine.ide.results import CompleteResult, Option
from trl_engine.ide.symbols import collect_used_tags
from trl_engine.model import dialog
from trl_engine.model.story import Story
from trl_engine.syntax import tree
from trl_engine.syntax.lexer import NAME, is_name, tokenize

_MAX_OPTIONS = 1000
_WORD = re.compile(rf"\$?(?:{NAME})?\Z")
_REST = re.compile(r"(\w*)(.*)")
_IMPORT = re.compile(r'\s*(?:import|ref\s+\w+\s+from)\s+"([^"]*)')
_SIGILS = {*"+-?!=#%@&~^", "!@", "!="}
_KEYWORDS_FOR = {"&": "verb", "~": "verb", "@": "rel", "^": "stat", "=": "state", "#": "state", "+": "prop"}
_DECLARING_KEYWORDS = {*tree.KINDS, *tree.VOCABULARY_KINDS, "rule", "as"}
_RESERVED_KEYS = {"agent": ("char",), "site": ("set",), "event": ("evt",)}
_DIALOG_KEYS = ("text", "kind", "inject", "context", "inline", "src")
_STATEMENTS = {
    **{kind: f"{kind} ${{}}" for kind in ("char", "obj", "set", "concept", *sorted(tree.VOCABULARY_KINDS))},
    **{kind: f"{kind} ${{name}} {{\n\t${{}}\n}}" for kind in ("arc", "act", "beat")},
    "scene": "scene ${name} {\n\tbeat 1 {\n\t\t${}\n\t}\n}",
    "evt": "evt ${name} [&${}]",
    "dialog": 'dialog(text="${}")',
    "rule": "rule ${Name} {\n\twhen:\n\t\t${}\n\tthen:\n\t\t${}\n}",
    "import": 'import "${}"',
    "imply": "imply ${Tag} -> [${}]",
    "chron": "chron ${earlier} ~> ${later}",
    "resolve": "resolve ${} -> ${}",
}


class _Cursor(NamedTuple):
    """`before` holds the block's tokens up to the word being typed, and `after` the rest of its line."""

    before: list[str]
    word: str
    after: str
    starts_line: bool

    def peek_back(self, steps: int) -> str:
        return self.before[-steps] if steps <= len(self.before) else ""

    def find_open_bracket(self) -> int | None:
        """Return the distance in tokens to the innermost unclosed `(` or `[`."""
        depth = 0
        for steps, token in enumerate(reversed(self.before), 1):
            depth += (token in (")", "]")) - (token in ("(", "["))
            if depth < 0:
                return steps
            if token in ("{", "}"):
                break
        return None


def list_completions(story: Story, line: int, column: int) -> CompleteResult:
    source = story.source
    block, offset = resolve_position(source, line, column) if source.blocks else (None, 0)
    text = block.parsed.text if block else ""
    typed = text[text.rfind("\n", 0, offset) + 1 : offset]
    options: Iterable[Option] = ()
    if path := _IMPORT.fullmatch(typed):
        word = path[1]
        options = (_build_option(name, "file") for name in sorted(story.corpus.texts))
    else:
        match = _WORD.search(typed[-200:])
        word = match[0] if match else ""
        # If the probe does not become a token, the cursor is inside a comment or a string.
        tokens = tokenize(text[: offset - len(word)] + " probe")
        before = [token for token in tokens.texts if token]
        if before[-1:] == ["probe"] and not typed.removesuffix(word)[-1:].isdecimal():
            rest, after = next(_REST.finditer(text, offset)).groups()
            cursor = _Cursor(before[:-1], word + rest, after, typed.strip() == word)
            options = _iter_options(story, cursor, text)
    ranked = sorted({option["label"]: option for option in options}.values(), key=lambda o: -o["rank"])
    more = len(ranked) > _MAX_OPTIONS
    if more:
        ranked = [option for option in ranked if word.casefold() in option["label"].casefold()][:_MAX_OPTIONS]
    return {"column": len(typed) - len(word) + 1, "options": ranked, "more": more}


def _build_option(
    label: str,
    kind: str,
    rank: int = 0,
    detail: str = "",
    snippet: str | None = None,
    info: str | None = None,
) -> Option:
    return {"label": label, "kind": kind, "detail": detail, "info": info, "snippet": snippet, "rank": rank}


def _iter_options(story: Story, cursor: _Cursor, block_text: str) -> Iterator[Option]:
    last, bracket = cursor.peek_back(1), cursor.find_open_bracket()
    opener, owner = (cursor.peek_back(bracket), cursor.peek_back(bracket + 1)) if bracket else ("", "")
    if cursor.word[:1] == "$":
        variables = [token for token in tokenize(block_text).texts if token[:1] == "$" and token != "$_"]
        if cursor.word in variables:
            variables.remove(cursor.word)
        yield from (_build_option(name, "variable") for name in variables)
    elif bracket and opener == "[" and owner != "=":
        sigils = "".join(cursor.before[len(cursor.before) - bracket + 1 :]).rpartition(",")[2]
        if last in ("[", ",") or last in _SIGILS:
            yield from _iter_tag_options(story, cursor, sigils)
    elif last == "=" and cursor.peek_back(2) == "kind" and owner == "dialog":
        yield from (_build_option(kind, "keyword") for kind in dialog.KINDS)
    elif last == "=":
        kinds = _get_slot_types(story, owner, cursor.peek_back(2))
        yield from _iter_name_options(story, kinds, concepts=True)
    elif bracket and opener == "(" and last in ("(", ",") and _accepts_keys(cursor, bracket):
        inside = cursor.before[-bracket:] + tokenize(cursor.after.partition(")")[0]).texts
        given = {key for key, following in pairwise(inside) if following == "="}
        keys = _iter_key_options(story, owner, cursor.peek_back(bracket + 2))
        yield from (key for key in keys if key["label"] not in given)
    elif last in ("@@", "~>", "~~"):
        yield from (_build_option(marker, "marker") for marker in story.chronology.markers)
    elif last == "resolve" and not cursor.starts_line:
        yield from (_build_option(name, kind) for name, kind in story.kinds.items() if kind == "ambiguity")
    elif last not in _DECLARING_KEYWORDS or cursor.starts_line:
        yield from _iter_name_options(story, ("set",) if last in ("@", "!@") else ("char",))
        if cursor.starts_line or last == "{":
            for keyword, snippet in _STATEMENTS.items():
                yield _build_option(keyword, "keyword", 1, "", None if cursor.after.strip(" }") else snippet)


def _accepts_keys(cursor: _Cursor, bracket: int) -> bool:
    owner, before = cursor.peek_back(bracket + 1), cursor.peek_back(bracket + 2)
    return owner == "dialog" or (is_name(owner) and (before == "[" or before in _SIGILS))


def _iter_name_options(
    story: Story, expected_kinds: tuple[str, ...], concepts: bool = False
) -> Iterator[Option]:
    if concepts:
        rank = 1 if "concept" in expected_kinds else -2
        yield from (_build_option(name, "concept", rank, "corpus") for name in story.corpus.concepts)
    for name, kind in story.kinds.items():
        rank = 2 if kind in expected_kinds else 0 if kind in ("char", "obj", "set") else -1
        yield _build_option(name, kind, rank)


def _get_slots(story: Story, tag: str) -> dict[str, tuple[str, ...]]:
    declarations = story.vocabulary.signatures.get(story.vocabulary.resolve_alias(tag), ())
    return {slot.name.text: slot.types for declaration in declarations for slot in declaration.slots}


def _get_slot_types(story: Story, tag: str, key: str) -> tuple[str, ...]:
    return _get_slots(story, tag).get(key) or _RESERVED_KEYS.get(key, ("char",))


def _iter_key_options(story: Story, tag: str, sigil: str) -> Iterator[Option]:
    slots = dict.fromkeys(_DIALOG_KEYS, ()) if tag == "dialog" else _get_slots(story, tag)
    usual = ("agent", "target", "site") if sigil == "&" else ("target",) if sigil == "~" else ()
    required = story.vocabulary.get_required_roles(story.vocabulary.resolve_alias(tag))
    for key in dict.fromkeys((*slots, *usual)):
        detail = " | ".join(slots.get(key, ())) + (", required" if key in required else "")
        rank = 3 if key == "agent" else 2 if key in required else int(key in slots)
        yield _build_option(key, "parameter", rank, detail, f"{key}=${{}}")


def _iter_tag_options(story: Story, cursor: _Cursor, sigils: str) -> Iterator[Option]:
    vocabulary, corpus, used = story.vocabulary, story.corpus, story.get_cached(collect_used_tags)
    facet = sigils[-1:] or "+"
    adds_arguments = sigils[:1] != "-" and not cursor.after.lstrip().startswith("(")
    # Exclude the word being typed, which counts as a used tag only because it is in the text.
    for tag in sorted({*vocabulary.tags, *corpus.rule_tags, *(used - {cursor.word})}):
        declarations = vocabulary.signatures.get(tag, ())
        kind = declarations[0].keyword if declarations else "verb" if tag in vocabulary.classes else "tag"
        facets = corpus.facets.get(tag, {})
        if facet == "&" and kind != "verb" and "&" not in facets and (declarations or tag not in used):
            continue
        keys = list(_get_slots(story, tag))
        if facet == "&":
            keys = list(dict.fromkeys(("agent", *keys)))
        matches_facet = facet in facets or (kind == _KEYWORDS_FOR.get(facet) and not facets)
        required_keys = [key for key in keys if "null" not in _get_slots(story, tag).get(key, ())]
        arguments = ", ".join(f"{key}=${{}}" for key in required_keys)
        snippet = f"{tag}({arguments})" if arguments and adds_arguments and facet in "&@~" else None
        titles = [corpus.tropes[s].title for s in corpus.rule_tags.get(tag, ()) if s in corpus.tropes]
        info = f"Read by {', '.join(titles[:5])}{' and more' * (len(titles) > 5)}" if titles else None
        rank = 2 * matches_facet + (tag in used) * (3 if facet == "-" else 1)
        yield _build_option(tag, kind, rank, f"({', '.join(keys)})" if keys else "", snippet, info)
