"""Validates the conditions of a rule or query. The evaluator skips a rule whose conditions have an error."""

from collections.abc import Iterable, Iterator

from trl_engine import limits
from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import list_variables
from trl_engine.syntax.tree import Problem, Statement


def check_conditions(conditions: tuple[Statement, ...]) -> Iterator[Problem]:
    """Yield the problems that prevent a `when:` section or a query from matching as written."""
    statements = list(tree.walk(conditions))
    size = sum(1 + len(s.tags) if isinstance(s, tree.Node) else 1 for s in statements)
    if size > limits.RULE_CONDITIONS:
        message = f"This pattern has {size} terms; the limit is {limits.RULE_CONDITIONS}."
        yield Problem("error", "too-many-conditions", message, conditions[0].start, conditions[0].end)
    for statement in statements:
        if isinstance(statement, tree.TimeBlock) and not any(statement is other for other in conditions):
            message = "`past`, `future` and `beat +` cannot stand inside another condition."
            yield Problem("error", "nested-time", message, statement.start, statement.end)
        elif isinstance(statement, tree.Call) and statement.name != "ui_click" and len(statement.args) != 2:
            message = f"`{statement.name}` compares two things: `{statement.name}($a, $b)`."
            yield Problem("error", "argument-count", message, statement.start, statement.end)
        elif isinstance(statement, tree.Plane):
            message = "A condition cannot change the plane. Write `<<plane | condition>>`."
            yield Problem("error", "misplaced-statement", message, statement.start, statement.end)
    bound = {v.text for v in list_variables(s for s in statements if isinstance(s, tree.Node | tree.Call))}
    compared = list_variables(s for s in statements if isinstance(s, tree.Compare))
    yield from check_variables_bound(compared, bound, "so this never holds")


def check_variables_bound(names: Iterable[tree.Name], bound: set[str], consequence: str) -> Iterator[Problem]:
    for name in names:
        if name.text not in bound:
            suggestion = find_near_word(name.text, bound) if len(name.text) > 3 else None
            message = f"No condition binds `{name.text}`, {consequence}.{format_hint(suggestion)}"
            fix = tree.build_spelling_fix(name, suggestion)
            yield Problem("warning", "unbound-variable", message, name.start, name.end, fix)
            bound.add(name.text)
