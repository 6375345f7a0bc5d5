"""Checks that follow the story in reading order: ambiguities, absolute facts and planes."""

from collections.abc import Iterable
from itertools import pairwise

from trl_engine.model.planes import GROUND_PLANE, is_non_canon, is_within_plane
from trl_engine.model.story import Story
from trl_engine.results import Diagnostic, Severity
from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import CROSSINGS, SEQUENCED
from trl_engine.syntax.source import PositionedBlock
from trl_engine.syntax.tree import Ambiguity, Statement

_Assertion = tuple[object, ...]


def _get_plain_value(value: tree.Value) -> object:
    if isinstance(value, tree.Items):
        return tuple(_get_plain_value(arg.value) for arg in value.args)
    return value.text if isinstance(value, tree.Name) else getattr(value, "value", ())


def _collect_assertions(statements: Iterable[Statement]) -> frozenset[_Assertion]:
    """Normalize `statements` for comparison, ignoring spacing, order, facets, labels and marks."""
    assertions: set[_Assertion] = set()
    for statement in statements:
        statement = tree.unwrap_marks(statement)[1]
        if isinstance(statement, tree.Node):
            for tag in statement.tags:
                args = frozenset((arg.key, _get_plain_value(arg.value)) for arg in tag.args)
                assertions.add((statement.name.text, tag.action, tag.name.text, args))
            if not statement.tags:
                assertions.add((statement.name.text,))
        elif isinstance(statement, tree.Chain):
            for operator, (a, b) in zip(statement.operators, pairwise(statement.nodes), strict=True):
                ends = (a.name.text, b.name.text)
                assertions.add((operator, *(sorted(ends) if operator in tree.SYMMETRIC_EDGES else ends)))
    return frozenset(assertions)


class SequenceCheck:
    def __init__(self, story: Story) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._story = story
        self._ambiguities: dict[str, tuple[Ambiguity, bool]] = {}
        self._resolutions: dict[str, frozenset[_Assertion]] = {}
        self._absolute: set[tuple[str, str]] = set()
        self._node_planes: dict[str, str] = {}
        source = story.source
        sequenced = source.list_with_blocks(SEQUENCED)
        planes = [inner for _, inner in sequenced if isinstance(inner, tree.Plane)]
        self._planes = {GROUND_PLANE, *(plane.path.text for plane in planes)}
        self._non_canon = {plane.path.text for plane in planes if is_non_canon(plane)}
        earlier = story.imported_facts + [pair for file in story.retconned for pair in file.iter_statements()]
        for _, statement in earlier:
            marks, inner = tree.unwrap_marks(statement)
            if isinstance(inner, Ambiguity) and inner.name:
                self._ambiguities[inner.name.text] = inner, "!" in marks
        plane = GROUND_PLANE
        for self._block, statement in source.iter_statements() if planes else sequenced:
            if isinstance(statement, tree.Plane):
                plane = statement.path.text
            elif not isinstance(statement, tree.Rule):
                self._check_statement(statement, plane)
        for self._block, name in source.list_with_blocks(CROSSINGS):
            self._check_plane(name.plane or "", name)
        del self._story

    def _add_diagnostic(
        self,
        severity: Severity,
        code: str,
        message: str,
        location: tree.Located,
        fix: tree.QuickFix | None = None,
    ) -> None:
        block: PositionedBlock = self._block
        problem = tree.Problem(severity, code, message, location.start, location.end, fix)
        self.diagnostics.append(block.to_diagnostic(problem))

    def _check_statement(self, statement: Statement, plane: str, *, is_asserted: bool = True) -> None:
        marks, inner = tree.unwrap_marks(statement)
        if "!" in marks and any(is_within_plane(plane, outer) for outer in self._non_canon):
            message = f"The plane `{plane}` is non_canon, so nothing on it can be absolute."
            self._add_diagnostic("error", "absolute-non-canon", message, statement)
        if isinstance(inner, tree.Node):
            self._check_node(inner, plane, absolute=is_asserted and "!" in marks)
            return
        if isinstance(inner, tree.OnPlane):
            self._check_plane(inner.path.text, inner.path)
            plane = inner.path.text
        elif isinstance(inner, tree.Resolve):
            self._check_resolve(inner)
        elif isinstance(inner, tree.Retcon):
            self._check_outside_scenes(inner)
        elif isinstance(inner, Ambiguity) and inner.name:
            self._ambiguities[inner.name.text] = inner, "!" in marks
            self._resolutions.pop(inner.name.text, None)
        for child in tree.get_children(inner):
            self._check_statement(child, plane, is_asserted=is_asserted and not isinstance(inner, Ambiguity))

    def _check_node(self, node: tree.Node, plane: str, *, absolute: bool) -> None:
        name = node.name
        if node.kind and node.kind not in tree.SCOPE_KINDS and not name.plane:
            self._node_planes[name.text] = plane
        node_plane = self._node_planes.get(name.text, plane)
        if not name.plane and node_plane != plane and node_plane in self._planes and plane in self._planes:
            spelling = f"<<{node_plane}|{name.text}>>"
            message = f"`{name.text}` belongs to the plane `{node_plane}`. On `{plane}`, write `{spelling}`."
            fix = tree.build_spelling_fix(name, spelling)
            self._add_diagnostic("error", "foreign-name", message, name, fix)
        for tag in node.tags:
            if tag.action == "+" and absolute:
                self._absolute.add((name.text, tag.name.text))
            elif tag.action in "-!" and (name.text, tag.name.text) in self._absolute:
                message = f"`{name.text} [+{tag.name.text}]` is absolute, so removing it has no effect."
                self._add_diagnostic("warning", "absolute-removed", message, tag)

    def _check_plane(self, plane: str, location: tree.Name) -> None:
        if plane not in self._planes:
            advice = format_hint(find_near_word(plane, self._planes))
            message = f"No `<<{plane}>>` line declares this plane.{advice}"
            self._add_diagnostic("error", "unknown-plane", message, location)

    def _check_outside_scenes(self, retcon: tree.Retcon) -> None:
        span = self._block.get_span(retcon)
        position = span["line"], span["column"]
        for scope in self._story.source.scopes:
            if scope.kind in ("scene", "beat"):
                extent = scope.extent
                if (extent["line"], extent["column"]) < position < (extent["end_line"], extent["end_column"]):
                    message = "A `retcon` stands outside scenes. Use `resolve` here."
                    self._add_diagnostic("error", "retcon-in-scene", message, retcon)
                    return

    def _check_resolve(self, resolve: tree.Resolve) -> None:
        name = resolve.name
        if name.text not in self._ambiguities:
            if not self._story.import_missing and not self._is_named_in_invalid_block(name.text):
                suggestion = find_near_word(name.text, self._ambiguities)
                hint = format_hint(suggestion)
                message = f"`{name.text}` is not an ambiguity named earlier with `as`.{hint}"
                fix = tree.build_spelling_fix(name, suggestion)
                self._add_diagnostic("error", "unknown-ambiguity", message, name, fix)
            return
        ambiguity, absolute = self._ambiguities[name.text]
        if absolute:
            message = f"`{name.text}` is absolute, so it stays open for good."
            self._add_diagnostic("error", "absolute-ambiguity", message, name)
            return
        outcome = tree.unwrap_marks(resolve.statement)[1]
        bodies = [b.statements for b in outcome.branches] if isinstance(outcome, Ambiguity) else [(outcome,)]
        chosen = list(map(_collect_assertions, bodies))
        listed = [_collect_assertions(branch.statements) for branch in ambiguity.branches]
        closed = not ambiguity.open_ended and len(listed) > 1
        if closed and not all(any(b <= c or c <= b for b in listed) for c in chosen):
            message = (
                f"`{name.text}` is closed, and this is none of its branches. List it there, or add `| ...`."
            )
            self._add_diagnostic("error", "unlisted-branch", message, resolve.statement)
        elif isinstance(outcome, Ambiguity):
            self._ambiguities[name.text] = outcome, False
        elif self._resolutions.setdefault(name.text, chosen[0]) != chosen[0]:
            self._resolutions[name.text] = chosen[0]
            message = f"`{name.text}` was already settled another way. This answer replaces that one."
            self._add_diagnostic("hint", "resolved-twice", message, name)

    def _is_named_in_invalid_block(self, name: str) -> bool:
        return any(b.parsed.problems and f"as {name}" in b.parsed.text for b in self._story.source.blocks)
