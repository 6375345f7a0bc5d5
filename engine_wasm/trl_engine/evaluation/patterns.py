"""Compiles a `when:` section to conditions: atoms over views, and tests on the variables they bind."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, count
from typing import NamedTuple

from trl_engine.evaluation.values import (
    ANY_TAG,
    LABEL,
    POSITION,
    STAT,
    VERB_CLASS,
    Params,
    Row,
    Value,
    is_hidden,
    is_variable,
    iter_variables,
)
from trl_engine.evaluation.views import Shape
from trl_engine.model.vocabulary import Vocabulary
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import list_variables
from trl_engine.syntax.source import PositionedBlock


class Atom(NamedTuple):
    """Matches the rows of a view. A change to a `passive` atom's view does not trigger the rule."""

    shape: Shape
    terms: Row
    passive: bool = False


class Kind(NamedTuple):
    kind: str
    terms: Row


class Test(NamedTuple):
    """A comparison, `before` or `never`. For `$a > $b`, `edge` is matched if the values are not numbers."""

    operator: str
    terms: Row
    edge: Atom | None = None


class Absent(NamedTuple):
    conditions: tuple[Condition, ...]


class Counted(NamedTuple):
    """Counts the distinct values of `subject`, or of all its local variables if `subject` is not one."""

    conditions: tuple[Condition, ...]
    operator: str
    bound: Value
    subject: str | None


Condition = Atom | Kind | Test | Absent | Counted


class Term(NamedTuple):
    """One condition as it is shown to the user. `role` is event, state, kind or gate (a constraint)."""

    text: str
    role: str
    conditions: tuple[Condition, ...]


def flatten_terms(terms: Iterable[Term]) -> tuple[Condition, ...]:
    return tuple(condition for term in terms for condition in term.conditions)


def find_variables(conditions: Iterable[Condition]) -> list[str]:
    """Return every variable in `conditions`, including those in nested conditions."""
    values: list[Value] = []
    for condition in conditions:
        if isinstance(condition, Absent | Counted):
            values += find_variables(condition.conditions)
            values += [condition.bound] if isinstance(condition, Counted) else []
        else:
            values += condition.terms
    return list(dict.fromkeys(iter_variables(values)))


def find_bound(conditions: Iterable[Condition]) -> list[str]:
    return find_variables(condition for condition in conditions if isinstance(condition, Atom | Kind))


def resolve_params(args: tuple[tree.Arg, ...], vocabulary: Vocabulary) -> Params:
    if not args:
        return ()
    return tuple({key: vocabulary.resolve_value(value) for key, value, _ in args if key}.items())


def resolve_edge_params(chain: tree.Chain, vocabulary: Vocabulary) -> Params:
    """The label and tags of a chain's last edge, as parameters."""
    params: dict[str, Value] = {} if chain.label is None else {LABEL: f'"{chain.label}"'}
    for tag in chain.tags:
        if tag.action in "+?":
            name = "+" + vocabulary.resolve_alias(tag.name.text)
            params[name] = "true"
            params |= {f"{name}.{key}": value for key, value in resolve_params(tag.args, vocabulary)}
    return tuple(params.items())


class PatternCompiler:
    """Compiles the conditions of one rule or query. The constructor must receive all of them."""

    def __init__(
        self, block: PositionedBlock, conditions: tuple[tree.Statement, ...], vocabulary: Vocabulary
    ) -> None:
        self.block = block
        self.vocabulary = vocabulary
        self._numbers = count()
        statements = list(tree.walk(conditions))
        nodes = [statement for statement in statements if isinstance(statement, tree.Node)]
        self.events = {node.name.text for node in nodes if node.kind == "evt" and is_variable(node.name.text)}
        values = tree.iter_values(arg for node in nodes for tag in node.tags for arg in tag.args)
        as_values = {v.text for v in values if isinstance(v, tree.Name) and is_variable(v.text)}
        self._maybe_numbers = as_values - {node.name.text for node in nodes if node.kind or node.tags}

    def create_variable(self) -> str:
        return f"$'{next(self._numbers)}"

    def compile_terms(self, conditions: Iterable[tree.Statement], level: str = "") -> list[Term]:
        return list(dict.fromkeys(term for s in conditions for term in self._compile_condition(s, level)))

    def build_distinct_terms(self, terms: Iterable[Term]) -> list[Term]:
        events = [name for name in find_bound(flatten_terms(terms)) if name in self.events]
        return [Term(f"{a} != {b}", "gate", (Test("!=", (a, b)),)) for a, b in combinations(events, 2)]

    def _compile_condition(self, statement: tree.Statement, level: str) -> Iterator[Term]:
        text = self.block.get_one_line(statement)
        match statement:
            case tree.Wrapped():
                yield from self._compile_condition(statement.statement, level + statement.mark)
            case tree.OnPlane():
                yield from self._compile_condition(statement.statement, level)
            case tree.Node():
                yield from self._compile_node(statement, level)
            case tree.Chain():
                yield from self._compile_chain(statement, level)
            case tree.Not():
                inner = self.compile_terms(statement.conditions, level)
                yield Term(text, "gate", (Absent(flatten_terms(inner + self.build_distinct_terms(inner))),))
            case tree.Count():
                first = tree.unwrap_marks(statement.conditions[0])[1] if statement.conditions else None
                first = first.nodes[0] if isinstance(first, tree.Chain) and first.nodes[0].kind else first
                subject = first.name.text if isinstance(first, tree.Node) else None
                counted = flatten_terms(self.compile_terms(statement.conditions, level))
                bound = self._resolve_value(statement.bound)
                yield Term(text, "state", (Counted(counted, statement.operator, bound, subject),))
            case tree.Compare():
                role = "gate" if statement.operator == "!=" else "state"
                operands = self._resolve_value(statement.left), self._resolve_value(statement.right)
                yield Term(text, role, (Test(statement.operator, operands),))
            case tree.Call(name="before" | "after", args=[first_arg, second_arg]):
                markers = self.create_variable(), self.create_variable()
                ends = self._resolve_value(first_arg.value), self._resolve_value(second_arg.value)
                positions = (Atom(Shape(POSITION), pair) for pair in zip(ends, markers, strict=True))
                order = Test("before", markers if statement.name == "before" else markers[::-1])
                yield Term(text, "gate", (*positions, order))
            case _:
                # `ui_click`, or a condition that validation rejects. Neither can match a story.
                yield Term(text, "state", (Test("never", ()),))

    def _resolve_value(self, value: tree.Value) -> Value:
        return self.vocabulary.resolve_value(value)

    def _compile_node(self, node: tree.Node, level: str) -> Iterator[Term]:
        subject = self._resolve_value(node.name)
        if node.kind:
            yield Term(f"{node.kind} {node.name.text}", "kind", (Kind(node.kind, (subject,)),))
        if node.anchor:
            position = Atom(Shape(POSITION), (subject, node.anchor.text))
            yield Term(f"{node.name.text} @@ {node.anchor.text}", "state", (position,))
        for tag in node.tags:
            text = f"{level}{node.name.text} {self.block.get_one_line(tag)}{level[::-1]}"
            conditions = self._compile_tag(subject, tag, level)
            if tag.action in "-!":
                yield Term(text, "gate", (Absent(conditions),))
            else:
                is_event = tag.facet == "&" and subject in self.events
                yield Term(text, "event" if is_event else "state", conditions)

    def _compile_tag(self, subject: Value, tag: tree.Tag, level: str) -> tuple[Condition, ...]:
        name = self.vocabulary.resolve_alias(tag.name.text)
        params = dict(resolve_params(tag.args, self.vocabulary))
        tests: tuple[Condition, ...] = ()
        if tag.comparison:
            operator, number = tag.comparison
            params["cur"] = self.create_variable()
            tests = (Test("==" if operator == "=" else operator, (params["cur"], number)),)
        keys = tuple(sorted(params))
        values = [params[key] for key in keys]
        if is_variable(name):
            return (Atom(Shape(ANY_TAG, keys, level), (subject, name, *values)),)
        shape = Shape(STAT + name if tag.facet == STAT else name, keys, level, verb=tag.facet == "&")
        if shape.verb and (classes := self.vocabulary.get_direct_classes(name)):
            shape = shape._replace(predicate=VERB_CLASS + classes[0], more_classes=classes[1:])
        return (Atom(shape, (subject, *values)), *tests)

    def _compile_chain(self, chain: tree.Chain, level: str) -> Iterator[Term]:
        # As in a story, the marker of an operand belongs to the edge, unless the operand is an event.
        nodes = [
            n if n.name.text in self.events or n.kind == "evt" else replace(n, anchor=None)
            for n in chain.nodes
        ]
        for node in nodes:
            yield from self._compile_node(node, level)
        for index, operator in enumerate(chain.operators, 1):
            left, right = chain.nodes[index - 1].name, chain.nodes[index].name
            is_last = index == len(chain.operators)
            params = dict(resolve_edge_params(chain, self.vocabulary)) if is_last else {}
            for side in (0, 1):
                if (anchor := chain.nodes[index - 1 + side].anchor) and not nodes[index - 1 + side].anchor:
                    params[f"@{side}"] = anchor.text
            shape = Shape(tree.ENDING_EDGES.get(operator, operator), tuple(params), level)
            edge = Atom(shape, (self._resolve_value(left), self._resolve_value(right), *params.values()))
            text = f"{left.text} {operator} {right.text}" + (f" : {params[LABEL]}" if LABEL in params else "")
            if operator in tree.ENDING_EDGES:
                yield Term(text, "gate", (Absent((edge,)),))
            elif operator == ">" and not params and self._maybe_numbers.issuperset(edge.terms):
                yield Term(text, "state", (Test(">", edge.terms, edge),))
            else:
                yield Term(text, "state", (edge,))

    def build_grouping_terms(self, terms: list[Term], actions: Iterable[tree.Statement]) -> list[Term]:
        """Return terms that group a `count` by each variable that only it and the actions mention."""
        conditions = flatten_terms(terms)
        unbound = {name.text for name in list_variables(actions)}.difference(find_bound(conditions))
        extra: list[Condition] = []
        for counted in conditions:
            if isinstance(counted, Counted) and (unbound - {counted.subject}) & set(
                find_bound(counted.conditions)
            ):
                shared = (unbound - {counted.subject}).union(find_bound(conditions))
                renames = {
                    v: self.create_variable() for v in find_bound(counted.conditions) if v not in shared
                }
                atoms = (condition for condition in counted.conditions if isinstance(condition, Atom | Kind))
                extra += [atom._replace(terms=_rename_variables(atom.terms, renames)) for atom in atoms]
        return [Term("", "kind", tuple(extra))] if extra else []


def _rename_variables(terms: Row, names: dict[str, str]) -> Row:
    return tuple(_rename_variables(t, names) if type(t) is tuple else names.get(t, t) for t in terms)


def filter_visible(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if not is_hidden(name))
