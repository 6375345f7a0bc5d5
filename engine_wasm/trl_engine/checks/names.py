"""Checks across the whole file on how names are declared and used."""

from collections import Counter
from collections.abc import Iterator
from sys import intern

from trl_engine.model.story import Story
from trl_engine.results import Diagnostic, Severity
from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import DEPTH_STEPS, PROBLEMS, Column
from trl_engine.syntax.source import PositionedBlock

_DECLARED = Column(lambda outline: [(node.name.text, node.kind) for node in outline.declared])
_SCENES = Column(lambda outline: [header.name for header in outline.headers if header.kind == "scene"])
_ANCHORS = Column(lambda outline: [node.anchor for node in outline.nodes if node.anchor])
_MENTIONS = Column(lambda outline: outline.mentions)
# The facet and name form one interned string, which is hashed only once.
_FACETS = Column(lambda outline: [intern(facet + name) for name, facet in outline.facets])


def diagnose_name(
    block: PositionedBlock,
    name: tree.Name,
    severity: Severity,
    code: str,
    message: str,
    suggestion: str | None = None,
) -> Diagnostic:
    fix = tree.build_spelling_fix(name, suggestion)
    return block.to_diagnostic(
        tree.Problem(severity, code, message + format_hint(suggestion), name.start, name.end, fix)
    )


def check_declarations(story: Story) -> Iterator[Diagnostic]:
    source = story.source
    kinds = source.kinds
    for block in () if all(map(kinds.items().__contains__, source.iter_values(_DECLARED))) else source.blocks:
        for node in block.parsed.index.declared:
            if (first := kinds[node.name.text]) != node.kind:
                message = f"`{node.name.text}` is declared both as {first} and as {node.kind}. Rename one."
                yield diagnose_name(block, node.name, "warning", "name-clash", message)
    rules: dict[str, int] = {}
    for block, rule in source.rules:
        if rule.name.text in rules:
            message = f"The rule `{rule.name.text}` is already defined on line {rules[rule.name.text]}."
            yield diagnose_name(block, rule.name, "warning", "duplicate-rule", message)
        rules.setdefault(rule.name.text, block.get_line(rule))
    scenes: set[str] = set()
    for block, name in source.list_with_blocks(_SCENES):
        if name.text in scenes:
            message = f"There is already a scene `{name.text}`. Rules take the two for one."
            yield diagnose_name(block, name, "warning", "duplicate-scene", message)
        scenes.add(name.text)


def merge_undeclared_names(story: Story, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Report a misspelt declaration once, instead of reporting each use of the name as undeclared."""
    source = story.source
    uses: dict[str, list[Diagnostic]] = {}
    merged = []
    for diagnostic in diagnostics:
        if diagnostic["code"] in ("undeclared-name", "unknown-marker"):
            name = diagnostic["message"].split("`")[-4 if "fixes" in diagnostic else -2]
            uses.setdefault(name, []).append(diagnostic)
        else:
            merged.append(diagnostic)
    # A rule without its `}` parses the declarations after it as actions.
    statements = tree.walk(rule for block, rule in source.rules if block.parsed.problems)
    misparsed = {node.name.text for node in statements if isinstance(node, tree.Node) and node.kind}
    for name, use_errors in uses.items():
        if name not in misparsed:
            merged += _find_misspelt_declaration(story, name, use_errors) or use_errors
    return merged


def _find_misspelt_declaration(story: Story, name: str, use_errors: list[Diagnostic]) -> list[Diagnostic]:
    """Report an unused declaration that is one typo away from `name`, if `name` is used repeatedly."""
    first, blocks = use_errors[0], story.source.blocks
    if len(use_errors) < 2 or "fixes" not in first:
        return []
    suggestion = first["fixes"][0]["edits"][0]["text"]
    if any(suggestion in block.parsed.index.mentions for block in blocks):
        return []
    count = len(use_errors)
    message = f"`{suggestion}` is never used, and `{name}` is used {count} times but never declared."
    declared = ((p, use) for p in blocks if suggestion in p.parsed.text for use in p.parsed.index.uses)
    for block, use in declared:
        if use.declares and use.name.text == suggestion:
            return [diagnose_name(block, use.name, "warning", first["code"], message, name)]
    return []


def check_unused(story: Story) -> Iterator[Diagnostic]:
    """Report unused entities without tags. A file without scopes is skipped: other files import it."""
    blocks = story.source.blocks
    if story.source.syntax_diagnostics or not any(story.source.get_column(DEPTH_STEPS)):
        return
    declared = blocks[0].parsed.index.declared
    untagged = {n.name.text: n for n in declared if n.kind in ("char", "obj", "set") and not n.tags}
    names = set(untagged)
    for mentions in story.source.get_column(_MENTIONS) if names else ():
        names.difference_update(mentions)
        if not names:
            return
    for name in names:
        message = f"`{name}` is declared but never used."
        yield diagnose_name(blocks[0], untagged[name].name, "hint", "unused-entity", message)


def check_facets(story: Story) -> Iterator[Diagnostic]:
    first: dict[str, tuple[str, int]] = {}
    keys = set(story.source.iter_values(_FACETS))
    counts = Counter(key[1:] for key in keys)
    candidates = {k for k in keys if counts[k[1:]] > 1 or k[0] not in story.corpus.facets.get(k[1:], k[0])}
    for index, used in enumerate(story.source.get_column(_FACETS) if candidates else ()):
        if candidates.isdisjoint(used):
            continue
        block = story.source.blocks[index]
        for (name, facet), tag in block.parsed.index.facets.items():
            if facet + name not in candidates:
                continue
            candidates.remove(facet + name)
            other, line = first.setdefault(name, (facet, block.get_line(tag)))
            corpus_facets = story.corpus.facets.get(name)
            if other != facet:
                message = f"`{name}` has the facet `{facet}` here and `{other}` on line {line}."
                yield diagnose_name(
                    block, tag.name, "error", "facet-clash", f"{message} A tag has one facet."
                )
            elif corpus_facets and facet not in corpus_facets:
                other, path = next(iter(corpus_facets.items()))
                message = (
                    f"`{name}` has the facet `{facet}` here and `{other}` in {path}. They match as one tag."
                )
                yield diagnose_name(block, tag.name, "warning", "facet-clash", message)


def check_story_time(story: Story) -> Iterator[Diagnostic]:
    chronology, blocks = story.chronology, story.source.blocks
    has_invalid_chron = any("chron" in b.parsed.text for b, _ in story.source.list_with_blocks(PROBLEMS))
    if not story.import_missing and not has_invalid_chron:
        for block, marker in story.source.list_with_blocks(_ANCHORS):
            if marker.text not in chronology.markers:
                message = f"No `chron` orders `{marker.text}`, so nothing is before or after it."
                suggestion = find_near_word(marker.text, chronology.markers) if chronology.markers else None
                yield diagnose_name(block, marker, "warning", "unknown-marker", message, suggestion)
    for cycle in chronology.find_cycles():
        nodes = (node for block in blocks for node in block.parsed.index.nodes)
        tagged = {node.name.text for node in nodes if any(tag.name.text == "Loop" for tag in node.tags)}
        if (tagged | chronology.loops).isdisjoint(cycle):
            markers = ", ".join(sorted(cycle)[:8])
            message = f"Time runs in a circle through {markers}. Tag a marker `[+Loop]` if it should."
            for block, use in story.source.iter_uses():
                if use.declares == "marker" and use.name.text in cycle:
                    yield diagnose_name(block, use.name, "error", "time-cycle", message)
                    break
