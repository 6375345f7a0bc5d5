"""Indexes the statements of one block, so that whole-file passes need not traverse its syntax tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from trl_engine.syntax import tree
from trl_engine.syntax.tree import Name, Node, Statement, Tag

Role = Literal["node", "parameter", "tag", "marker", "variable", "rule", "plane", "link"]
_NameUse = tuple[Name, Role, str | None]
_DECLARATIONS = (tree.Import, tree.Declare, tree.Imply, tree.Alias, tree.Assoc, tree.Chron, tree.Rule)
_SEQUENCED = (tree.Wrapped, tree.Ambiguity, tree.Resolve, tree.Retcon, tree.Plane, tree.OnPlane)


class Use(NamedTuple):
    """One occurrence of a name. `declares` is the kind or keyword if it is a declaration."""

    name: Name
    role: Role
    declares: str | None
    statement: Statement


class BlockIndex:
    """`story_statements` are the statements other than declarations, including nested ones."""

    def __init__(self, statements: tuple[Statement, ...], problems: Sequence[tree.Problem] = ()) -> None:
        self._statements = statements
        self.problems = problems
        self.declarations: list[Statement] = []
        self.braces: list[tree.Open | tree.Close] = []
        # Statements whose meaning depends on earlier statements.
        self.sequenced: list[Statement] = []
        self.story_statements: list[Statement] = []
        self.nodes: list[Node] = []
        for statement in statements:
            if isinstance(statement, Node):
                self.story_statements.append(statement)
                self.nodes.append(statement)
                if any(tag.action in "-!" for tag in statement.tags):
                    self.sequenced.append(statement)
            elif isinstance(statement, tree.Chain):
                self.story_statements += statement, *statement.nodes
                self.nodes += statement.nodes
            elif isinstance(statement, _DECLARATIONS):
                self.declarations.append(statement)
            else:
                nested = tree.walk((statement,))
                self.story_statements += nested
                self.nodes += [child for child in nested if isinstance(child, Node)]
                if isinstance(statement, (tree.Open, tree.Close)):
                    self.braces.append(statement)
                elif isinstance(statement, _SEQUENCED):
                    self.sequenced.append(statement)
        self.declared = [n for n in self.nodes if n.kind and n.kind != "beat" and n.name.text[:1] != "$"]
        self.kinds = {node.name.text: node.kind or "" for node in reversed(self.declared)}
        self.sidecars: list[tree.Call] = []
        others = [s for s in self.story_statements if not isinstance(s, (Node, tree.Chain))]
        for statement in others:
            if isinstance(statement, tree.Ambiguity) and statement.name:
                self.kinds[statement.name.text] = "ambiguity"
        for statement in others + tree.walk(self.declarations):
            if isinstance(statement, tree.Call) and statement.get_field("src"):
                self.sidecars.append(statement)

    @cached_property
    def uses(self) -> list[Use]:
        return [
            Use(name, "variable" if name.text[:1] == "$" else role, declares, statement)
            for statement in tree.walk(self._statements)
            for name, role, declares in _list_names((statement,))
        ]

    @cached_property
    def _name_uses(self) -> list[_NameUse]:
        return _list_names(self.story_statements + tree.walk(self.declarations))

    @cached_property
    def mentions(self) -> set[str]:
        """The names that the block uses other than in their declarations."""
        return {name.text for name, _, declares in self._name_uses if not declares}

    @cached_property
    def undeclared_uses(self) -> dict[str, Name]:
        """The first use of each node name that precedes any declaration of it in this block."""
        uses: dict[str, Name] = {}
        declared = set()
        for name, role, declares in (
            _list_names(self.story_statements) if self.declarations else self._name_uses
        ):
            if declares:
                declared.add(name.text)
            elif (role == "node" or role == "parameter") and name.text not in declared:
                uses.setdefault(name.text, name)
        return uses

    @property
    def headers(self) -> list[Node]:
        return [brace.node for brace in self.braces if isinstance(brace, tree.Open)]

    @property
    def cross_plane_names(self) -> list[Name]:
        return [name for name, _, _ in self._name_uses if name.plane]

    @cached_property
    def facets(self) -> dict[tuple[str, str], Tag]:
        """The first use of each pair of tag name and facet."""
        first_tags: dict[tuple[str, str], Tag] = {}
        for statement in tree.walk(self._statements) if self.declarations else self.nodes:
            if isinstance(statement, Node):
                for tag in statement.tags:
                    if tag.facet in tree.FACETS and tag.name.text[0] != "$":
                        first_tags.setdefault((tag.name.text, tag.facet), tag)
        return first_tags


class Column[T]:
    """A query that extracts a few values from a block. `Source` caches its result for every block."""

    def __init__(self, extract: Callable[[BlockIndex], Iterable[T]]) -> None:
        self.extract = extract


PROBLEMS = Column(lambda index: index.problems)
DECLARATIONS = Column(lambda index: index.declarations)
SEQUENCED = Column(lambda index: index.sequenced)
SIDECARS = Column(lambda index: index.sidecars)
CROSSINGS = Column(lambda index: index.cross_plane_names)
ALIASED_NODES = Column(lambda index: [node for node in index.declared if node.aka])
KINDS = Column(lambda index: index.kinds.items())
DEPTH_STEPS = Column(lambda index: [1 if isinstance(brace, tree.Open) else -1 for brace in index.braces])


def _list_value_names(values: Iterable[tree.Value | None]) -> list[_NameUse]:
    return [(value, "parameter", None) for value in values if isinstance(value, Name)]


def _list_tag_names(tags: Iterable[Tag]) -> list[_NameUse]:
    uses: list[_NameUse] = []
    for tag in tags:
        uses.append((tag.name, "tag", None))
        if tag.args:
            uses += _list_value_names(tree.iter_values(tag.args))
    return uses


def _list_names(statements: Iterable[Statement]) -> list[_NameUse]:
    """List the names in `statements`, excluding those in nested statements."""
    uses: list[_NameUse] = []
    for statement in statements:
        if isinstance(statement, Node):
            uses.append((statement.name, "node", statement.kind))
            if statement.tags:
                uses += _list_tag_names(statement.tags)
            if statement.aka:
                uses += [(name, "node", "alias") for name in statement.aka]
            if statement.anchor:
                uses.append((statement.anchor, "marker", None))
        elif isinstance(statement, tree.Chain):
            if statement.tags:
                uses += _list_tag_names(statement.tags)
        elif not isinstance(statement, tree.Close):
            uses += _iter_other_names(statement)
    return uses


def _iter_other_names(statement: Statement) -> Iterator[_NameUse]:
    match statement:
        case tree.Call():
            yield from _list_value_names(tree.iter_values(arg for arg in statement.args if arg.key != "kind"))
        case tree.Open(slot=Name() as name) | tree.Resolve(name=name) | tree.Import(only=Name() as name):
            yield name, "node", None
        case tree.Ambiguity(name=Name() as name):
            yield name, "node", "ambiguity"
        case tree.Plane():
            yield statement.path, "plane", "plane"
            yield from _list_value_names(arg.value for arg in statement.options if arg.key)
        case tree.OnPlane():
            yield statement.path, "plane", None
        case tree.Chron():
            yield from ((node.name, "marker", "marker") for chain in statement.chains for node in chain.nodes)
        case tree.Declare():
            yield statement.name, "tag", statement.keyword
            yield from _list_tag_names(statement.parents)
            yield from _list_tag_names(tag for slot in statement.slots for tag in slot.constraints)
        case tree.Imply():
            yield statement.source.name, "tag", "imply"
            yield from ((tag.name, "tag", None) for tag in statement.components)
        case tree.Alias():
            yield statement.name, "link", "alias"
            yield statement.target, "link", None
        case tree.Assoc():
            yield statement.name, "link", None
            yield from ((name, "link", None) for name, _ in statement.targets)
        case tree.Rule():
            yield statement.name, "rule", "rule"
        case tree.Compare():
            yield from _list_value_names((statement.left, statement.right))
        case tree.Count():
            yield from _list_value_names((statement.bound,))
        case tree.Foreach():
            yield from _list_value_names((statement.group,))


def list_variables(statements: Iterable[Statement]) -> list[Name]:
    return [name for name, _, _ in _list_names(tree.walk(statements)) if name.text[:1] == "$"]
