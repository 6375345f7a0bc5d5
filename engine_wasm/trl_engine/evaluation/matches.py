"""Records the matches of one clause during an evaluation, so that each binding fires only once."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from operator import iadd, itemgetter

from trl_engine import limits
from trl_engine.evaluation.program import Clause
from trl_engine.evaluation.values import Match, Row, Serial, Value


class MatchRecord:
    """The first `fired_count` of `matches` have fired, and have added `derived_count` facts.

    An omitted repeat is reduced to a count, its supporting facts and its values. The values are stored in one
    list for each variable, which takes far less memory than a tuple for each match.
    """

    __slots__ = (
        "_bindings",
        "_indexed_count",
        "_indexed_omitted",
        "clause",
        "derived_count",
        "fired_count",
        "matches",
        "may_recur",
        "omitted_count",
        "omitted_support",
        "omitted_values",
        "order",
    )

    def __init__(self, clause: Clause, order: int) -> None:
        self.clause = clause
        self.order = order
        self.matches: list[Match] = []
        self.fired_count = self.derived_count = self.omitted_count = 0
        self.omitted_support: set[Serial] = set()
        self.omitted_values: list[list[Value]] = [[] for _ in clause.variables]
        # Whether a match that includes a new row can still repeat an earlier binding.
        self.may_recur = not clause.reports_every_value
        # The bindings of the first `_indexed_count` matches. It is filled lazily: most are never looked up.
        self._bindings: set[Row] = set()
        self._indexed_count = 0
        # How many of the omitted bindings are in `_bindings`.
        self._indexed_omitted = 0

    def add_matches(self, matches: Iterator[Match], has_new_row: bool, capacity: int) -> int:
        """Add the matches whose binding is new, stopping once past `capacity`. Return how many were added.

        `has_new_row` says that each match includes a row which no earlier round had.
        """
        stored, clause = self.matches, self.clause
        old_count = len(stored)
        if clause.unique:
            stored += islice(matches, 0 if stored else 1)
        elif has_new_row and old_count == self.fired_count and not self.may_recur:
            stored += islice(matches, capacity + 1)
        else:
            known, width, max_count = self._bindings, clause.identity_width, old_count + capacity
            has_unindexed = self._indexed_omitted < self.omitted_count and (self.may_recur or not has_new_row)
            for match in matches:
                if has_unindexed:
                    has_unindexed = False
                    self._index_omitted()
                if self._indexed_count < old_count:
                    known.update(self._iter_bindings(stored[self._indexed_count :]))
                    self._indexed_count = old_count
                if (binding := match[:width]) not in known:
                    known.add(binding)
                    stored.append(match)
                    self._indexed_count += 1
                    if self._indexed_count > max_count:
                        break
        return len(stored) - old_count

    @property
    def repeat_budget(self) -> int:
        """How many more firings that add no fact can be stored."""
        return max(0, limits.STORED_REPEATS - max(0, self.fired_count - self.derived_count))

    @property
    def is_repetitive(self) -> bool:
        """Whether to filter out repeats. For a rule that fires in bulk, firing is cheaper than filtering."""
        clause, budget = self.clause, self.repeat_budget
        if len(self.matches) - self.fired_count <= budget or not clause.only_adds:
            return False
        return not budget or not clause.bulk_additions or bool(clause.rule.calls)

    def omit_except(self, retained: set[int]) -> None:
        """Omit the pending matches whose index is not in `retained`."""
        pending, positions = self.matches[self.fired_count :], sorted(retained)
        indexed = self.matches[self.fired_count : self._indexed_count]
        self._bindings.difference_update(self._iter_bindings(indexed))
        self._indexed_count = min(self._indexed_count, self.fired_count)
        self.matches[self.fired_count :] = [pending[index] for index in positions]
        self.omitted_count += len(pending) - len(retained)
        width = len(pending[0])
        for index in positions:
            pending[index] = ()
        # Flattening the matches once and slicing each column is faster than one pass for each column.
        cells: list[Value] = reduce(iadd, pending, [])
        for index, values in enumerate(self.omitted_values):
            values += cells[index::width]
        for index in range(len(self.clause.variables), width):
            self.omitted_support.update(cells[index::width])

    def _index_omitted(self) -> None:
        columns = self.omitted_values[: self.clause.identity_width]
        self._bindings.update(zip(*(values[self._indexed_omitted :] for values in columns), strict=True))
        self._indexed_omitted = self.omitted_count

    def _iter_bindings(self, matches: list[Match]) -> Iterator[Row]:
        return map(itemgetter(slice(self.clause.identity_width)), matches)
