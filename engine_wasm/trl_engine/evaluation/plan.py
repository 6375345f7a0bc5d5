"""Orders conditions into a join, and compiles the join to nested loops over hash indexes.

The generated code contains no text from any file: names and constants are passed as arguments. Rules with the
same structure therefore share their code.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from trl_engine.evaluation.patterns import (
    Absent,
    Atom,
    Condition,
    Counted,
    Kind,
    Test,
    filter_visible,
    find_bound,
    find_variables,
)
from trl_engine.evaluation.values import KIND, Match, Row, Serial, Value, is_variable, iter_variables
from trl_engine.evaluation.views import Shape

Seeds = Iterable[tuple[Row, Serial | None]]
Search = Callable[[Seeds], Iterator[Match]]

# Python allows twenty nested blocks.
_MAX_NESTED_LOOPS = 14
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class LimitExceededError(Exception):
    """A join exceeded its step budget, or the rules derived more than DERIVED_FACTS facts."""


class Lookup(NamedTuple):
    """A view's rows, or with `positions`, its index on them. A row has `width` values."""

    shape: Shape
    positions: tuple[int, ...] = ()
    width: int = 0


class Constant(NamedTuple):
    value: Value


def _compare_values(sign: str, a: Value, b: Value) -> bool:
    if sign in ("==", "!="):
        return bool(a == b) == (sign == "==")
    return isinstance(a, int | float) and isinstance(b, int | float) and bool(_ORDERINGS[sign](a, b))


def _count_distinct(matches: Iterator[Match], width: int, bound: Value) -> int:
    """Count distinct matches, stopping once the count exceeds `bound`."""
    seen = set()
    for match in matches:
        seen.add(match[:width])
        if not isinstance(bound, int | float) or len(seen) > bound:
            break
    return len(seen)


@lru_cache(maxsize=4096)
def compile_search(source: str) -> Callable[..., Search]:
    helpers = LimitExceededError, _compare_values, _count_distinct
    namespace: dict[str, Any] = {"NONE": {}, **{helper.__name__: helper for helper in helpers}}
    exec(source, namespace)
    factory: Callable[..., Search] = namespace["bind_resources"]
    return factory


def _format_tuple(expressions: Iterable[str]) -> str:
    return f"({''.join(f'{expression}, ' for expression in expressions)})"


def convert_kinds_to_atoms(conditions: Iterable[Condition], given: Iterable[Value] = ()) -> list[Condition]:
    """Replace each Kind whose variable is otherwise unbound by an Atom that enumerates its nodes."""
    converted = list(conditions)
    bound = {*iter_variables(given), *find_variables(atom for atom in converted if isinstance(atom, Atom))}
    for index, kind in enumerate(converted):
        if isinstance(kind, Kind) and is_variable(kind.terms[0]) and kind.terms[0] not in bound:
            converted[index] = Atom(Shape(KIND + kind.kind), kind.terms)
            bound.add(kind.terms[0])
    return converted


class Plan:
    """A compiled search that yields the `outputs` of each match of a seed, which is a row shaped like `head`.

    With `seed_in_support`, each match includes the seed's fact. With `distinct`, duplicate seeds are skipped.
    """

    def __init__(
        self,
        conditions: Iterable[Condition],
        head: Row,
        outputs: Iterable[str],
        *,
        seed_in_support: bool = False,
        distinct: bool = False,
    ) -> None:
        self.resources: list[Lookup | Plan | Constant] = []
        self._names: dict[str, str] = {}
        self._lines: list[str] = []
        self._depth = 0
        self._support = ["fact"] if seed_in_support else []
        # Where the innermost loop starts, and the variables that it binds.
        self._innermost: tuple[int, list[str]] = (0, [])
        self._emit_loop(head, "for {row}, fact in seeds:")
        if distinct:
            self._emit_line(f"if {self._compile_tuple(self._names)} in done: continue")
            self._emit_line(f"done.add({self._compile_tuple(self._names)})")
        outputs = tuple(outputs)
        self._emit_join(convert_kinds_to_atoms(conditions, head), outputs)
        self._emit_line(f"yield {_format_tuple([*map(self._compile_term, outputs), *self._support])}")
        arguments = "".join(f", r{number}" for number in range(len(self.resources)))
        signature = f"def bind_resources(budget, kind, precedes{arguments}):"
        start = [signature, " def search(seeds):", "  done = set()" * distinct]
        self.bind_resources = compile_search("\n".join([*start, *self._lines, " return search"]))

    def _emit_line(self, text: str) -> None:
        self._lines.append(" " * (self._depth + 2) + text)

    def _add_resource(self, resource: Lookup | Plan | Constant) -> str:
        self.resources.append(resource)
        return f"r{len(self.resources) - 1}"

    def _compile_term(self, term: Value) -> str:
        if type(term) is tuple:
            return self._compile_tuple(term)
        return self._names[term] if term in self._names else self._add_resource(Constant(term))

    def _compile_tuple(self, terms: Iterable[Value]) -> str:
        return _format_tuple(map(self._compile_term, terms))

    def _is_known(self, term: Value) -> bool:
        if type(term) is tuple:
            return all(map(self._is_known, term))
        return not is_variable(term) or term in self._names

    def _compile_key(self, terms: Row) -> str:
        return self._compile_tuple(terms) if len(terms) > 1 else self._compile_term(terms[0])

    def _emit_loop(self, terms: Row, header: str, *extra_targets: str) -> list[str]:
        """Emit a `for` line. `header` has a `{row}` or `{value}` field. Return the loop targets."""
        name_count = len(self._names)
        targets, checks = self._compile_targets(terms, f"x{self._depth}")
        self._innermost = len(self._lines), list(self._names)[name_count:]
        self._emit_line(header.format(row=_format_tuple([*targets, *extra_targets]), value="".join(targets)))
        self._depth += 1
        for check in checks:
            self._emit_line(check)
        return targets

    def _compile_targets(self, terms: Row, prefix: str) -> tuple[list[str], list[str]]:
        """Return the names that a row unpacks into, and the lines that check it and unpack its lists."""
        targets: list[str] = []
        checks: list[str] = []
        for index, term in enumerate(terms):
            name = f"{prefix}_{index}"
            if term is None:
                name = "_"
            elif self._is_known(term):
                checks.append(f"if {name} != {self._compile_term(term)}: continue")
            elif type(term) is tuple:
                items, inner = self._compile_targets(term, name)
                checks.append(f"if type({name}) is not tuple or len({name}) != {len(term)}: continue")
                checks += [f"{_format_tuple(items)} = {name}", *inner]
            else:
                name = self._names[term] = f"v{len(self._names)}"
            targets.append(name)
        return targets, checks

    def _emit_join(self, pending: list[Condition], outputs: tuple[str, ...]) -> None:
        in_scope = {*self._names, *find_bound(pending)}
        while pending:
            ready = [condition for condition in pending if self._is_ready(condition, in_scope)]
            atoms = [condition for condition in pending if isinstance(condition, Atom)]
            if ready:
                chosen = min(ready, key=lambda condition: isinstance(condition, Absent | Counted))
                self._emit_check(chosen)
            elif not atoms:
                # The remaining conditions test a variable that nothing binds.
                self._emit_line("continue")
                return
            elif self._depth > _MAX_NESTED_LOOPS:
                unbound = tuple(name for name in outputs if name not in self._names)
                search = self._compile_subsearch(pending, tuple(self._names), unbound)
                self._emit_loop(unbound, f"for {{row}} in {search}:", "*rest")
                self._support.append("*rest")
                return
            else:
                chosen = atom = max(atoms, key=self._rank_atom)
                self._emit_scan(atom)
            del pending[next(index for index, condition in enumerate(pending) if condition is chosen)]

    def _is_ready(self, condition: Condition, in_scope: set[str]) -> bool:
        needed = find_variables([condition])
        if isinstance(condition, Absent | Counted):
            needed = [name for name in needed if name in in_scope]
        return all(name in self._names for name in needed)

    def _rank_atom(self, atom: Atom) -> tuple[bool, bool, int, bool]:
        joined = [is_variable(term) and term in self._names for term in atom.terms]
        known_count = sum(map(self._is_known, atom.terms))
        return joined[0], any(joined), known_count, not atom.shape.predicate.startswith(KIND)

    def _compile_rows(self, atom: Atom, positions: tuple[int, ...]) -> str:
        """Return an expression for the rows that match `atom` at `positions`, keyed by their other values."""
        if not positions:
            return self._add_resource(Lookup(atom.shape))
        index = self._add_resource(Lookup(atom.shape, positions, len(atom.terms)))
        return f"{index}.get({self._compile_key(tuple(atom.terms[p] for p in positions))}, NONE)"

    def _get_known_positions(self, atom: Atom) -> tuple[int, ...]:
        return tuple(position for position, term in enumerate(atom.terms) if self._is_known(term))

    def _emit_scan(self, atom: Atom) -> None:
        positions = self._get_known_positions(atom)
        rest = tuple(term for position, term in enumerate(atom.terms) if position not in positions)
        rows, fact = f"rows{self._depth}", f"f{self._depth}"
        self._emit_line(f"{rows} = {self._compile_rows(atom, positions)}")
        # A single row does not multiply the work, so it is not charged to the step budget.
        self._emit_line(f"if len({rows}) > 1:")
        self._emit_line(f" budget[0] -= len({rows})")
        self._emit_line(" if budget[0] < 0: raise LimitExceededError")
        if positions and len(rest) == 1:
            [value] = self._emit_loop(rest, f"for {{value}} in {rows}:")
            self._support.append(f"{rows}[{value}]")
        else:
            self._emit_loop(rest, f"for {{row}}, {fact} in {rows}.items():")
            self._support.append(fact)

    def _compile_probe(self, atom: Atom) -> tuple[str, str]:
        """Return expressions for the key of a fully bound atom, and for the dict to look it up in.

        If only one term varies in the innermost loop, the lookup of the other terms is hoisted out of the
        loop.
        """
        start, changing = self._innermost
        fixed = tuple(position for position, term in enumerate(atom.terms) if term not in changing)
        has_list = any(type(term) is tuple for term in atom.terms)
        if self._depth == 1 or has_list or not fixed or len(fixed) != len(atom.terms) - 1:
            return self._compile_tuple(atom.terms), self._compile_rows(atom, ())
        rows = f"near{len(self._lines)}"
        self._lines.insert(start, f"{' ' * (self._depth + 1)}{rows} = {self._compile_rows(atom, fixed)}")
        return next(self._compile_term(term) for term in atom.terms if term in changing), rows

    def _compile_subsearch(self, conditions: Iterable[Condition], shared: Row, outputs: Iterable[str]) -> str:
        search = self._add_resource(Plan(conditions, shared, outputs))
        return f"{search}((({self._compile_tuple(shared)}, None),))"

    def _emit_check(self, condition: Condition) -> None:
        if isinstance(condition, Atom):
            key, rows = self._compile_probe(condition)
            self._emit_line(f"if {key} not in {rows}: continue")
            self._support.append(f"{rows}[{key}]")
        else:
            self._emit_line(f"if not ({self._compile_condition(condition)}): continue")

    def _compile_condition(self, condition: Kind | Test | Absent | Counted) -> str:
        if isinstance(condition, Kind):
            node = self._compile_term(condition.terms[0])
            return f"kind({node}) == {self._add_resource(Constant(condition.kind))}"
        if isinstance(condition, Test):
            return self._compile_test(condition)
        if isinstance(condition, Absent) and (lookup := self._compile_absence(condition)):
            return lookup
        shared = tuple(name for name in find_variables(condition.conditions) if name in self._names)
        if isinstance(condition, Absent):
            return f"next({self._compile_subsearch(condition.conditions, shared, ())}, None) is None"
        distinct = filter_visible(name for name in find_bound(condition.conditions) if name not in shared)
        distinct = tuple(name for name in distinct if name == condition.subject) or distinct
        counted = self._compile_subsearch(condition.conditions, shared, distinct)
        bound = self._compile_term(condition.bound)
        count = f"_count_distinct({counted}, {len(distinct)}, {bound})"
        return f"_compare_values({condition.operator!r}, {count}, {bound})"

    def _compile_absence(self, absent: Absent) -> str | None:
        """Compile one negated atom as a lookup. Return None unless its free terms are distinct variables."""
        match absent.conditions:
            case [Atom() as atom]:
                positions = self._get_known_positions(atom)
                free = [term for term in atom.terms if not self._is_known(term)]
                if not free:
                    return " not in ".join(self._compile_probe(atom))
                if len(set(filter(is_variable, free))) == len(free):
                    return f"not {self._compile_rows(atom, positions)}"
        return None

    def _compile_test(self, test: Test) -> str:
        if test.operator == "never":
            return "False"
        a, b = map(self._compile_term, test.terms)
        if test.operator == "before":
            return f"precedes({a}, {b})"
        if test.operator in ("==", "!="):
            return f"{a} {test.operator} {b}"
        edge = f" or ({a}, {b}) in {self._add_resource(Lookup(test.edge.shape))}" if test.edge else ""
        return f"_compare_values({test.operator!r}, {a}, {b}){edge}"
