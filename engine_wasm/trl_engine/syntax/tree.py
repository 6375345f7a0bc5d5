"""The syntax tree. `start` and `end` are offsets within the node's block, so a block can move.

Scopes are not nested in the tree: `Open` and `Close` are items of the statement list.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, dataclass_transform

from trl_engine.results import Severity

SCOPE_KINDS = ("arc", "act", "scene", "beat")
KINDS = frozenset({"char", "obj", "set", "evt", "concept", "work", *SCOPE_KINDS})
VOCABULARY_KINDS = frozenset({"attr", "prop", "state", "rel", "verb", "stat"})
ENDING_EDGES = {"!>": ">", "!--": "--", "!@": "@"}
SYMMETRIC_EDGES = frozenset({"--", "><", "~~"})
EDGES = frozenset({">", "->", "@", *SYMMETRIC_EDGES, *ENDING_EDGES})
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
FACETS = frozenset("=#%@&")


@dataclass_transform(eq_default=False, frozen_default=True)
def _define_node[T](node: type[T]) -> type[T]:
    """Make `node` a dataclass that is frozen only for mypy: a frozen one takes three times as long to create.

    Named tuples are unsuitable, because mypy takes minutes to compare recursive tuples field by field.
    """
    return dataclass(slots=True, eq=False, repr=False)(node)


@_define_node
class Name:
    """A name or `$variable`. `plane` is set for `<<plane|name>>`."""

    text: str
    start: int
    end: int
    plane: str | None = None


@_define_node
class Literal:
    value: str | float
    start: int
    end: int


@_define_node
class Items:
    """`[a, b]`, `[key=value]`, or the braced fields and labelled choices of a prompt or fork."""

    args: tuple[Arg, ...]
    start: int
    end: int


@_define_node
class Body:
    statements: tuple[Statement, ...]
    start: int
    end: int


Value = Name | Literal | Items | Body


class Arg(NamedTuple):
    key: str | None
    value: Value
    start: int


@_define_node
class Tag:
    """`action` is one of `+ - ? !`. `facet` is a facet, `~`, `^` or empty."""

    action: str
    facet: str
    name: Name
    args: tuple[Arg, ...]
    comparison: tuple[str, float] | None
    start: int
    end: int


@_define_node
class Node:
    kind: str | None
    name: Name
    tags: tuple[Tag, ...]
    anchor: Name | None
    aka: tuple[Name, ...]
    start: int
    end: int


@_define_node
class Chain:
    nodes: tuple[Node, ...]
    operators: tuple[str, ...]
    label: str | None
    tags: tuple[Tag, ...]
    start: int
    end: int


@_define_node
class Call:
    """`dialog(…)`, `surface(…)`, `prompt(…)`, `fork(…)`, `before(…)`, `print "…"` and the like."""

    name: str
    args: tuple[Arg, ...]
    start: int
    end: int

    def get_field(self, key: str) -> Value | None:
        return next((arg.value for arg in self.args if arg.key == key), None)


@_define_node
class Wrapped:
    mark: str
    statement: Statement
    start: int
    end: int


@_define_node
class Ambiguity:
    branches: tuple[Body, ...]
    open_ended: bool
    name: Name | None
    start: int
    end: int


@_define_node
class Resolve:
    name: Name
    statement: Statement
    start: int
    end: int


@_define_node
class Retcon:
    entries: tuple[Statement, ...]
    start: int
    end: int


@_define_node
class Open:
    node: Node
    slot: Name | None
    marks: str
    start: int
    end: int


@_define_node
class Close:
    start: int
    end: int


@_define_node
class Plane:
    path: Name
    options: tuple[Arg, ...]
    start: int
    end: int


@_define_node
class OnPlane:
    path: Name
    statement: Statement
    start: int
    end: int


@_define_node
class Chron:
    chains: tuple[Chain, ...]
    start: int
    end: int


@_define_node
class Import:
    """`import "path"`, or with `only`, `ref only from "path"`."""

    path: str
    only: Name | None
    start: int
    end: int


class Slot(NamedTuple):
    name: Name
    types: tuple[str, ...]
    constraints: tuple[Tag, ...]


@_define_node
class Declare:
    keyword: str
    name: Name
    slots: tuple[Slot, ...]
    parents: tuple[Tag, ...]
    start: int
    end: int


@_define_node
class Imply:
    source: Tag
    components: tuple[Tag, ...]
    start: int
    end: int


@_define_node
class Alias:
    name: Name
    target: Name
    start: int
    end: int


@_define_node
class Assoc:
    name: Name
    targets: tuple[tuple[Name, str | None], ...]
    start: int
    end: int


@_define_node
class Rule:
    """A `broken` rule has a syntax error. It is never run, because a condition may be missing."""

    name: Name
    unique: bool
    when: tuple[Statement, ...]
    then: tuple[Statement, ...]
    broken: bool
    start: int
    end: int


@_define_node
class Not:
    conditions: tuple[Statement, ...]
    start: int
    end: int


@_define_node
class Compare:
    left: Value
    operator: str
    right: Value
    start: int
    end: int


@_define_node
class Count:
    conditions: tuple[Statement, ...]
    operator: str
    bound: Value
    start: int
    end: int


@_define_node
class TimeBlock:
    """`past scene $s {…}`, `future scene $s {…}` or `beat + N {…}`."""

    direction: str
    beats: int
    scene: Node | None
    conditions: tuple[Statement, ...]
    start: int
    end: int


@_define_node
class Foreach:
    node: Node
    group: Value | None
    where: tuple[Statement, ...]
    body: tuple[Statement, ...]
    start: int
    end: int


Statement = (
    Node | Chain | Call | Wrapped | Ambiguity | Resolve | Retcon | Open | Close | Plane | OnPlane | Chron
) | (Import | Declare | Imply | Alias | Assoc | Rule | Not | Compare | Count | TimeBlock | Foreach)
Located = Statement | Value | Tag


class QuickFix(NamedTuple):
    title: str
    start: int
    end: int
    text: str


class Problem(NamedTuple):
    """A diagnostic with offsets within a block, before conversion to lines and columns."""

    severity: Severity
    code: str
    message: str
    start: int
    end: int
    fix: QuickFix | None = None


def build_spelling_fix(name: Name, spelling: str | None) -> QuickFix | None:
    return QuickFix(f"Change to {spelling}", name.start, name.end, spelling) if spelling else None


def iter_values(args: Iterable[Arg]) -> Iterator[Value]:
    """Yield every value in an argument list, flattening nested lists."""
    for arg in args:
        if isinstance(arg.value, Items):
            yield from iter_values(arg.value.args)
        else:
            yield arg.value


def get_children(statement: Statement) -> tuple[Statement, ...]:
    match statement:
        case Chain():
            return statement.nodes
        case Open():
            return (statement.node,)
        case Call():
            return tuple(s for v in iter_values(statement.args) if isinstance(v, Body) for s in v.statements)
        case Wrapped() | Resolve() | OnPlane():
            return (statement.statement,)
        case Ambiguity():
            return tuple(inner for branch in statement.branches for inner in branch.statements)
        case Retcon():
            return statement.entries
        case Rule():
            return statement.when + statement.then
        case Not() | Count():
            return statement.conditions
        case TimeBlock():
            return (statement.scene, *statement.conditions) if statement.scene else statement.conditions
        case Foreach():
            return (statement.node, *statement.where, *statement.body)
    return ()


def walk(statements: Iterable[Statement]) -> list[Statement]:
    """Return `statements` and all their descendants, in source order."""
    descendants = []
    for statement in statements:
        descendants.append(statement)
        if not isinstance(statement, (Node, Close)):
            descendants += walk(get_children(statement))
    return descendants


def strip_positions(value: object) -> object:
    """Return a syntax tree without its offsets, so that two trees can be compared."""
    if fields := getattr(value, "__match_args__", None):
        names = (name for name in fields if name not in ("start", "end"))
        return type(value), [strip_positions(getattr(value, name)) for name in names]
    return [strip_positions(item) for item in value] if isinstance(value, tuple | list) else value


def unwrap_marks(statement: Statement) -> tuple[str, Statement]:
    """Return the epistemic marks (`!`, `*`, `?`) around a statement, and the inner statement."""
    marks = ""
    while isinstance(statement, Wrapped):
        marks += statement.mark
        statement = statement.statement
    return marks, statement
