"""Checks from the language's style guide. Their findings do not affect evaluation."""

from collections.abc import Iterator
from itertools import accumulate

from trl_engine.checks.names import diagnose_name
from trl_engine.model.story import Story
from trl_engine.results import Diagnostic, Severity
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import DEPTH_STEPS, Column
from trl_engine.syntax.source import PositionedBlock
from trl_engine.syntax.tree import strip_positions

# A scope may be referenced before it opens, and ambiguities have their own order check.
_ENTITIES = tree.KINDS.difference(tree.SCOPE_KINDS)
_UNDECLARED_USES = Column(lambda outline: outline.undeclared_uses)
_DECLARED = Column(lambda outline: outline.kinds)
_TAGGED_HEADERS = Column(lambda outline: [header.name.text for header in outline.headers if header.tags])
_TAGGED = Column(lambda outline: {node.name.text for node in outline.nodes if node.tags})


def check_early_uses(story: Story) -> Iterator[Diagnostic]:
    """Report a name's first use before its declaration: a warning inside a scope, otherwise a hint."""
    source = story.source
    pending = set(source.kinds)
    early: dict[str, tuple[int, tree.Name]] = {}
    depths: list[int] = []
    for index, (uses, declared) in enumerate(
        zip(source.get_column(_UNDECLARED_USES), source.get_column(_DECLARED), strict=True)
    ):
        if not pending.isdisjoint(uses):
            for text, name in source.parsed_blocks[index].index.undeclared_uses.items():
                is_early = text in pending and source.kinds[text] in _ENTITIES
                if is_early and not _is_declared_externally(story, text):
                    early[text] = index, name
            pending.difference_update(uses)
        pending.difference_update(declared)
        for text in filter(early.__contains__, declared) if early else ():
            depths = depths or list(accumulate(map(sum, source.get_column(DEPTH_STEPS)), initial=0))
            use_index, name = early.pop(text)
            brace_count = sum(b.start < name.start for b in source.parsed_blocks[use_index].index.braces)
            in_scope = depths[use_index] + sum(source.get_column(DEPTH_STEPS)[use_index][:brace_count]) > 0
            block = source.blocks[index]
            lines = (block.get_line(node) for node in block.parsed.index.declared if node.name.text == text)
            message = f"`{text}` is used before line {next(lines)} declares it."
            severity: Severity = "warning" if in_scope else "hint"
            yield diagnose_name(source.blocks[use_index], name, severity, "early-use", message)


def _is_declared_externally(story: Story, name: str) -> bool:
    return name in story.corpus.concepts or name in story.imported_kinds


def check_header_tags(story: Story) -> Iterator[Diagnostic]:
    """Report a tag from a scope's header that is added again while it still holds."""
    source = story.source
    names = set(source.iter_values(_TAGGED_HEADERS))
    header_tags: dict[object, dict[str, tuple[int, tree.Tag]]] = {}
    for index, tagged in enumerate(source.get_column(_TAGGED) if names else ()):
        if names.isdisjoint(tagged):
            continue
        block = source.blocks[index]
        for statement in block.parsed.statements:
            node = statement.node if isinstance(statement, tree.Open) else statement
            if isinstance(node, tree.Node) and node.name.text in names:
                # A beat's name is local, so only its own header can repeat a tag.
                tags = {} if node.kind == "beat" else header_tags.setdefault(node.name.text, {})
                yield from _check_repeated_tags(block, node, tags, is_header=node is not statement)


def _check_repeated_tags(
    block: PositionedBlock, node: tree.Node, header_tags: dict[str, tuple[int, tree.Tag]], *, is_header: bool
) -> Iterator[Diagnostic]:
    for tag in node.tags:
        name = tag.name.text
        if tag.action in "-!":
            header_tags.pop(name, None)
        elif tag.action == "+" and name in header_tags:
            line, first = header_tags[name]
            if strip_positions((first.args, first.comparison)) != strip_positions((tag.args, tag.comparison)):
                del header_tags[name]
                continue
            message = f"The header on line {line} already tags `{node.name.text}` with `{name}`."
            yield diagnose_name(block, tag.name, "hint", "repeated-tag", message)
        elif tag.action == "+" and is_header:
            header_tags[name] = block.get_line(tag), tag
