"""The `define` and `describe` methods, which explain a name in the corpus and in the story."""

from collections.abc import Iterable

from trl_engine.analyses.provenance import get_story_line
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import STAT
from trl_engine.model.story import Story
from trl_engine.results import DefineResult, Definition, DescribeResult, FactHistory
from trl_engine.spelling import build_ambiguous_error, build_not_found_error, normalize_name
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import Use
from trl_engine.syntax.source import PositionedBlock, Source

_Sites = dict[str, list[tuple[Source, PositionedBlock, Use]]]
_CAST = tree.KINDS - {"concept"} | {"marker", "plane", "ambiguity"}
SYNTAX = {
    "char": "declares a character: anything that acts, groups included",
    "obj": "declares an object",
    "set": "declares a place or container",
    "evt": "declares an event, whose verb is a `&` tag",
    "concept": "declares an idea",
    "work": "declares the piece itself",
    **dict.fromkeys(tree.SCOPE_KINDS, "opens a scope; scopes nest as arc, act, scene, beat"),
    **dict.fromkeys(sorted(tree.VOCABULARY_KINDS), "declares a tag; `[+Parent]` after it means is-a"),
    "rule": "declares a rule: when all of `when:` holds, `then:` is applied",
    "when": "starts a rule's conditions, all of which must hold",
    "then": "starts a rule's actions",
    "not": "holds when what follows cannot be shown now",
    "count": "compares the number of matches so far with a number",
    "imply": "gives the tags on the right to whoever has the tag on the left",
    "alias": "makes the name on the left mean the one on the right",
    "assoc": "lists related ideas for browsing; it is never matched",
    "import": "brings in a file's vocabulary, cast and rules",
    "ref": "brings in one name from a file",
    "chron": "orders time markers",
    "resolve": "settles a named ambiguity inside the story",
    "retcon": "settles named ambiguities from outside the story",
    "dialog": "attaches prose; rules ignore it",
    ">": "an edge: holds or controls",
    "--": "an edge, either way round: a bond",
    "->": "an edge: causes or involves",
    "><": "an edge, either way round: conflict",
    "@": "an edge: is present at; in a tag, the relation facet",
    **{ending: f"ends a `{edge}` edge" for ending, edge in tree.ENDING_EDGES.items()},
    "@@": "anchors a scope, event or edge operand to a time marker",
    "~>": "comes before, in story time",
    "~~": "is the same moment as",
    "+": "adds a tag",
    "-": "removes a tag",
    "=": "the body facet of a tag",
    "#": "the mind facet of a tag",
    "%": "the essence facet of a tag",
    "&": "the verb facet of a tag",
    "~": "marks a tag as an intent, aimed at a node",
    "^": "marks a tag as a stat",
    "!": "round a statement: absolute; in a tag: absent",
    "*": "round a statement: true from some viewpoint",
    "?": "round a statement: latent, known to nobody; in a tag: a test",
}


def _index_sites(sources: Iterable[Source], *, cast: bool) -> _Sites:
    sites: _Sites = {}
    for source in sources:
        for block, use in source.iter_uses():
            if use.declares and use.role != "variable" and (cast or use.declares not in _CAST):
                sites.setdefault(use.name.text, []).append((source, block, use))
    return sites


def _get_corpus_sites(story: Story) -> _Sites:
    corpus = story.corpus
    return story.cache.get_or_compute("definitions", corpus, lambda: _index_sites(corpus.sources, cast=False))


def _index_own_sites(story: Story) -> _Sites:
    return _index_sites(reversed(story.own_sources), cast=True)


def find_definitions(story: Story, name: str) -> list[Definition]:
    """Return the declarations of `name` in the story, then in its imports, then in the corpus."""
    inherited = [site for site in _get_corpus_sites(story).get(name, []) if site[0].path != story.source.path]
    inherited.sort(key=lambda site: site[2].declares in ("imply", "rule"))
    return [
        {
            "name": name,
            "kind": use.declares or "",
            "path": source.path,
            "line": block.get_line(use.statement),
            "source": block.get_text(use.statement).rstrip(" {"),
            "comment": source.get_comment_above(block.get_line(use.statement)),
        }
        for source, block, use in story.get_cached(_index_own_sites).get(name, []) + inherited
    ]


def _resolve_word(word: str, category: str, known: set[str]) -> str:
    if word in known:
        return word
    matches = sorted(name for name in known if normalize_name(name) == normalize_name(word))
    if len(matches) > 1:
        raise build_ambiguous_error(word, matches)
    if not matches:
        raise build_not_found_error(category, word, sorted(known))
    return matches[0]


def _strip_tag_syntax(token: str) -> str:
    return token.strip().strip("[]").lstrip("+-~?!=#%@&^").partition("(")[0].strip()


def define_term(story: Story, term: str) -> DefineResult:
    vocabulary, corpus = story.vocabulary, story.corpus
    known = {*_get_corpus_sites(story), *story.get_cached(_index_own_sites), *vocabulary.tags}
    known.update(corpus.rule_tags, corpus.tropes)
    name = _resolve_word(_strip_tag_syntax(term), "term", known)
    canonical = vocabulary.resolve_alias(name)
    definitions = [d for word in dict.fromkeys((name, canonical)) for d in find_definitions(story, word)]
    if trope := corpus.tropes.get(name):
        path, title = trope.source.path, trope.title
        definitions.append(Definition(name=name, kind="trope", path=path, line=1, source=title, comment=None))
    return {
        "term": name,
        "definitions": definitions,
        "implies": list(dict.fromkeys(tag for tag, _ in vocabulary.list_implications(canonical)[1:])),
        "verb_classes": vocabulary.list_all_classes(canonical),
        "used_by": corpus.rule_tags.get(name, []),
    }


def describe_token(story: Story, token: str, line: int | None = None) -> DescribeResult:
    """Describe a name, tag or keyword. `line` selects one of several symbols with the same name."""
    uses = list(story.source.iter_uses())
    used = {use.name.text for _, use in uses}
    token = token.strip()
    if token in SYNTAX and token not in used:
        summary = f"`{token}`: {SYNTAX[token]}."
        return DescribeResult(token=token, kind="syntax", summary=summary, definitions=[], facts=[], uses=[])
    name = _strip_tag_syntax(token)
    if name not in used:
        known = used.union(story.vocabulary.tags, story.kinds, story.corpus.concepts)
        name = _resolve_word(name, "name", known)
    name_uses = [(block, use) for block, use in uses if use.name.text == name]
    line_uses = [(block, use) for block, use in name_uses if block.get_line(use.name) == line] or name_uses
    role = line_uses[0][1].role if line_uses else "tag" if name in story.vocabulary.tags else "node"
    definitions = find_definitions(story, name)
    if role == "variable":
        if len({id(block) for block, _ in line_uses}) > 1:
            raise build_ambiguous_error(
                name, list(dict.fromkeys(f"line {block.get_line(use.name)}" for block, use in line_uses))
            )
        name_uses = [(block, use) for block, use in name_uses if block is line_uses[0][0]]
    is_rule, position = role == "rule", (story.source.path, line)
    definitions.sort(key=lambda d: ((d["kind"] == "rule") != is_rule, (d["path"], d["line"]) != position))
    declared = next((use.declares for _, use in name_uses if use.declares), None)
    kind = definitions[0]["kind"] if definitions else "tag" if role == "tag" else "undeclared"
    kind = "variable" if role == "variable" else kind
    kind = "tag" if kind == "imply" else kind
    summary = f"`{name}`: {kind}" + (f" ({declared})" if role == "variable" and declared else "")
    if definitions:
        summary += f", declared in {definitions[0]['path']} on line {definitions[0]['line']}"
    summary += f". It occurs {len(name_uses)} time{'s' * (len(name_uses) != 1)} here."
    if implied := [tag for tag, _ in story.vocabulary.list_implications(name)[1:]]:
        summary += f" It implies {', '.join(dict.fromkeys(implied))}."
    return {
        "token": name,
        "kind": kind,
        "summary": summary,
        "definitions": definitions,
        "facts": _list_fact_history(story, story.vocabulary.resolve_alias(name)),
        "uses": [block.get_span(use.name) for block, use in name_uses],
    }


def _list_fact_history(story: Story, name: str) -> list[FactHistory]:
    world = story.get_cached(run_story).world
    facts = [
        fact
        for fact in world.store.iter_history()
        if name in (fact.subject, fact.other, fact.predicate.lstrip(STAT), *dict(fact.params).values())
        or (fact.firing and fact.firing.clause.rule.name == name)
    ]
    return [
        {
            "fact": str(fact),
            "since": world.moments[fact.since],
            "until": None if fact.until is None else world.moments[fact.until],
            "rule": fact.firing.clause.rule.name if fact.firing else None,
            "line": get_story_line(story, fact),
        }
        for fact in sorted(facts, key=lambda fact: fact.since)
    ]
