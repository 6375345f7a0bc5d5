"""Facts, the rule firings that derive them, and the table that stores facts by serial number."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from weakref import proxy

from trl_engine.evaluation.effects import Change
from trl_engine.evaluation.program import Clause
from trl_engine.evaluation.values import (
    INTERNAL,
    LABEL,
    STAT,
    Match,
    Params,
    Row,
    Serial,
    Value,
    format_value,
)
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

Site = tuple[PositionedBlock, tree.Located]


@dataclass(slots=True, eq=False, repr=False)
class Fact:
    """A tag on a node, or an edge between two nodes. It holds from moment `since` to moment `until`.

    `level` has its epistemic marks. It is stated in source at `site`, derived by `firing`, or both.
    """

    serial: Serial
    predicate: str
    ends: Row
    params: Params
    facet: str
    level: str
    since: int
    cause: Firing | FactBatch | None
    until: int | None = None
    site: Site | None = None

    @property
    def subject(self) -> Value:
        return self.ends[0]

    @property
    def other(self) -> Value:
        return self.ends[1] if len(self.ends) > 1 else None

    @property
    def firing(self) -> Firing | None:
        cause = self.cause
        return cause.get_firing(self.serial) if isinstance(cause, FactBatch) else cause

    def __str__(self) -> str:
        if self.other is None:
            params = ", ".join(f"{key}={format_value(value)}" for key, value in self.params)
            sigil = "" if self.predicate[0] == STAT else self.facet or "+"
            text = f"{format_value(self.subject)} [{sigil}{self.predicate}{f'({params})' if params else ''}]"
        else:
            params_by_key = dict(self.params)
            ends = [
                f"{format_value(end)} @@ {params_by_key[key]}" if key in params_by_key else format_value(end)
                for end, key in ((self.subject, "@0"), (self.other, "@1"))
            ]
            label = f" : {params_by_key[LABEL]}" if LABEL in params_by_key else ""
            tags = "".join(f" [{key}]" for key in params_by_key if key[0] == "+" and "." not in key)
            text = f"{ends[0]} {self.predicate} {ends[1]}{label}{tags}"
        return f"{self.level}{text}{self.level[::-1]}"


class Firing:
    """One match of a rule. It refers to facts by serial number, to avoid a reference cycle with them."""

    __slots__ = ("_table", "asserted_serials", "clause", "match", "moment")

    def __init__(self, clause: Clause, match: Match, table: FactTable, moment: int) -> None:
        self.clause = clause
        self.match = match
        self.moment = moment
        self.asserted_serials: list[Serial] = []
        self._table = table.weak_proxy

    @property
    def values(self) -> Row:
        return self.match[: len(self.clause.variables)]

    @property
    def support(self) -> list[Fact]:
        return self._table.get_facts(self.match[len(self.clause.variables) :])

    @property
    def asserted_facts(self) -> list[Fact]:
        """The facts that it asserted, whether or not they were new."""
        return self._table.get_facts(self.asserted_serials)

    @property
    def bindings(self) -> dict[str, str]:
        return dict(zip(self.clause.labels, map(format_value, self.match), strict=False))

    def list_story_facts(self) -> list[Fact]:
        return list(dict.fromkeys(iter_story_facts(self.support)))


class FiringBatch:
    """The matches of one clause that fire in one round. Firing objects are created on first access.

    `asserted_serials` has one list for each action that was applied in bulk, with one serial for each match.
    """

    __slots__ = ("_firings", "_table", "asserted_serials", "clause", "matches", "moment")

    def __init__(self, clause: Clause, matches: list[Match], table: FactTable, moment: int) -> None:
        self.clause = clause
        self.matches = matches
        self.moment = moment
        self.asserted_serials: list[list[Serial]] = []
        self._table = table.weak_proxy
        self._firings: list[Firing] = []

    @property
    def firings(self) -> list[Firing]:
        if not self._firings:
            table = self._table
            firings = [Firing(self.clause, match, table, self.moment) for match in self.matches]
            for serials in self.asserted_serials:
                for firing, serial in zip(firings, serials, strict=True):
                    firing.asserted_serials.append(serial)
            self._firings = firings
        return self._firings


@dataclass(slots=True, eq=False, repr=False)
class FactBatch:
    """One `change` applied to many `rows`, which come from a FiringBatch or consecutive statements."""

    change: Change
    rows: list[Row]
    since: int
    origin: FiringBatch | tuple[PositionedBlock, list[Change]]
    first_serial: Serial = 0

    def get_firing(self, serial: Serial) -> Firing | None:
        origin = self.origin
        return origin.firings[serial - self.first_serial] if isinstance(origin, FiringBatch) else None

    def build_fact(self, serial: Serial) -> Fact:
        change, index = self.change, serial - self.first_serial
        ends = self.rows[index]
        fact = Fact(serial, change.predicate, ends, (), change.facet, change.level, self.since, self)
        if not isinstance(self.origin, FiringBatch):
            block, changes = self.origin
            fact.site, fact.cause = (block, changes[index].location), None
        return fact


class FactTable(dict[Serial, Fact]):
    """All facts, current and ended. A fact from a FactBatch becomes an object on first access."""

    def __init__(self) -> None:
        self.size = 0
        self.weak_proxy: FactTable = proxy(self)
        self._batches: list[FactBatch] = []
        self._first_serials: list[Serial] = []

    def reserve_serials(self, batch: FactBatch) -> range:
        """Allocate a serial for each row of `batch`. The serial of a row that already holds is unused."""
        batch.first_serial = self.size
        self.size += len(batch.rows)
        self._batches.append(batch)
        self._first_serials.append(batch.first_serial)
        return range(batch.first_serial, self.size)

    def __missing__(self, serial: Serial) -> Fact:
        fact = self[serial] = self._batches[bisect_right(self._first_serials, serial) - 1].build_fact(serial)
        return fact

    def get_facts(self, serials: Iterable[Serial]) -> list[Fact]:
        return list(map(self.__getitem__, serials))


def iter_story_facts(support: Iterable[Fact]) -> Iterator[Fact]:
    """Yield the tags and edges in `support`, replacing each internal fact by its own support."""
    for fact in support:
        if fact.predicate[0] != INTERNAL:
            yield fact
        elif fact.firing:
            yield from iter_story_facts(fact.firing.support)
