"""Checks the conditions and the variable bindings of one rule."""

from collections.abc import Iterable, Iterator

from trl_engine.model.conditions import check_conditions, check_variables_bound
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import list_variables
from trl_engine.syntax.tree import Problem, Statement


def check_rule(rule: tree.Rule) -> Iterator[Problem]:
    yield from check_conditions(rule.when)
    bound = _find_bound_variables(rule.when)
    for statement in tree.walk(rule.then):
        if isinstance(statement, tree.Node) and statement.kind:
            bound.add(statement.name.text)
        elif isinstance(statement, tree.Foreach):
            bound |= _find_bound_variables((statement.node, *statement.where))
        elif isinstance(statement, tree.Call):
            for value in tree.iter_values(statement.args):
                if isinstance(value, tree.Body) and _is_trigger(statement.args, value):
                    bound |= _find_bound_variables(value.statements)
    yield from check_variables_bound(list_variables(rule.then), bound, "so this action is skipped")


def _is_trigger(args: Iterable[tree.Arg], body: tree.Body) -> bool:
    return any(
        (arg.value is body and arg.key == "triggers")
        or (isinstance(arg.value, tree.Items) and _is_trigger(arg.value.args, body))
        for arg in args
    )


def _find_bound_variables(conditions: Iterable[Statement]) -> set[str]:
    binding = (s for s in conditions if not isinstance(s, tree.Not | tree.Compare))
    return {name.text for name in list_variables(binding)}
