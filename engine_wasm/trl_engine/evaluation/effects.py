"""Compiles story statements and rule actions to effects, which `World` applies."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from trl_engine.evaluation.patterns import resolve_edge_params, resolve_params
from trl_engine.evaluation.plan import Plan
from trl_engine.evaluation.values import STAT, Params, Value, iter_variables
from trl_engine.model.vocabulary import Vocabulary
from trl_engine.syntax import tree

ADD, REMOVE, DECLARE, ANCHOR = "add", "remove", "declare", "anchor"


class Change(NamedTuple):
    """For DECLARE the predicate is the kind, and for ANCHOR the marker."""

    action: str
    predicate: str
    subject: Value
    other: Value
    params: Params
    facet: str
    level: str
    location: tree.Located

    @property
    def is_plain_addition(self) -> bool:
        varies = self.params or self.predicate[0] in ("$", STAT) or self.predicate in tree.SYMMETRIC_EDGES
        return self.action == ADD and not varies

    @property
    def variables(self) -> list[str]:
        values = self.predicate, self.subject, self.other, *(value for _, value in self.params)
        return list(dict.fromkeys(iter_variables(values)))


class Resolution(NamedTuple):
    name: str
    outcome: tree.Statement
    effects: list[Effect]


class Loop(NamedTuple):
    """A `foreach`. `plans` caches its plan for each set of variables that is bound outside the loop."""

    loop: tree.Foreach
    effects: list[Effect]
    plans: dict[tuple[str, ...], tuple[Plan, tuple[str, ...]]]


class PlaneEffects(NamedTuple):
    plane: str
    effects: list[Effect]


Effect = Change | Resolution | Loop | PlaneEffects | tree.Call | tree.Ambiguity | tree.Plane


def compile_effects(
    statements: Iterable[tree.Statement], vocabulary: Vocabulary, level: str = ""
) -> list[Effect]:
    effects: list[Effect] = []
    for statement in statements:
        if isinstance(statement, tree.Node):
            _compile_node(statement, vocabulary, level, effects)
        elif isinstance(statement, tree.Chain):
            _compile_chain(statement, vocabulary, level, effects)
        elif isinstance(statement, tree.Wrapped):
            inner_level = "".join(sorted({*level, statement.mark}))
            effects += compile_effects([statement.statement], vocabulary, inner_level)
        elif isinstance(statement, tree.Resolve):
            outcome = compile_effects([statement.statement], vocabulary, level)
            effects.append(Resolution(statement.name.text, statement.statement, outcome))
        elif isinstance(statement, tree.Retcon):
            effects += compile_effects(statement.entries, vocabulary, level)
        elif isinstance(statement, tree.Foreach):
            effects.append(Loop(statement, compile_effects(statement.body, vocabulary, level), {}))
        elif isinstance(statement, tree.OnPlane):
            plane_effects = compile_effects([statement.statement], vocabulary, level)
            effects.append(PlaneEffects(statement.path.text, plane_effects))
        elif isinstance(statement, tree.Call | tree.Ambiguity | tree.Plane):
            effects.append(statement)
    return effects


def _compile_node(node: tree.Node, vocabulary: Vocabulary, level: str, effects: list[Effect]) -> None:
    subject = vocabulary.resolve_alias(node.name.text)
    if node.anchor:
        effects.append(Change(ANCHOR, node.anchor.text, subject, None, (), "", "", node))
    if node.kind:
        effects.append(Change(DECLARE, node.kind, subject, None, (), "", "", node))
    for tag in node.tags:
        if tag.action == "?":
            continue
        name, params = vocabulary.resolve_alias(tag.name.text), resolve_params(tag.args, vocabulary)
        if tag.facet == STAT:
            name = STAT + name
            params = tuple((dict(params) | {"cur": tag.comparison[1]}).items()) if tag.comparison else params
        location = node if len(node.tags) == 1 else tag
        action = ADD if tag.action == "+" else REMOVE
        effects.append(Change(action, name, subject, None, params, tag.facet, level, location))


def _compile_chain(chain: tree.Chain, vocabulary: Vocabulary, level: str, effects: list[Effect]) -> None:
    nodes, aliases = chain.nodes, vocabulary.aliases
    for node in nodes:
        if node.kind or node.tags:
            is_edge_marker = node.anchor and node.kind != "evt"
            _compile_node(replace(node, anchor=None) if is_edge_marker else node, vocabulary, level, effects)
    for index, operator in enumerate(chain.operators):
        left, right = nodes[index], nodes[index + 1]
        params: Params = ()
        if (chain.tags or chain.label is not None) and right is nodes[-1]:
            params = resolve_edge_params(chain, vocabulary)
        if left.anchor or right.anchor:
            params += tuple((f"@{side}", n.anchor.text) for side, n in enumerate((left, right)) if n.anchor)
        a, b = left.name.text, right.name.text
        if a in aliases or b in aliases:
            a, b = vocabulary.resolve_alias(a), vocabulary.resolve_alias(b)
        action = ADD
        if operator in tree.ENDING_EDGES:
            action, operator = REMOVE, tree.ENDING_EDGES[operator]
        effects.append(Change(action, operator, a, b, params, "", level, chain))
