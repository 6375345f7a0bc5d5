"""A view holds the rows that match one pattern shape, with their indexes and unprocessed changes."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from trl_engine.evaluation.values import Row, Serial, Value

# Maps a row's values at some positions, then its other values, to its serial. One value is not in a tuple.
Index = dict[Value, dict[Value, Serial]]
_RowGetter = Callable[[Row], Value]


class Shape(NamedTuple):
    """Identifies a view. A row has the subject, the other end or tag name if any, then values of `keys`."""

    predicate: str
    keys: tuple[str, ...] = ()
    level: str = ""
    verb: bool = False
    more_classes: tuple[str, ...] = ()


class View:
    """A `watched` view records its changes until the chainer calls `drain_changes`."""

    __slots__ = (
        "_added",
        "_changed",
        "_duplicates",
        "_indexes",
        "_removed",
        "_serials",
        "ever_removed",
        "rows",
        "watched",
    )

    def __init__(self, changed: dict[View, None]) -> None:
        self.rows: dict[Row, Serial] = {}
        self.watched = False
        # Every row that has been removed at any time.
        self.ever_removed: set[Row] = set()
        self._added: list[Row] = []
        self._serials: list[Serial] = []
        self._removed: dict[Row, Serial] = {}
        self._changed = changed
        # Other facts that project to the same row. One replaces the first fact when that ends.
        self._duplicates: dict[Row, list[Serial]] = {}
        self._indexes: dict[tuple[int, ...], tuple[_RowGetter, _RowGetter, Index]] = {}

    def get_index(self, positions: tuple[int, ...], width: int) -> Index:
        """Return the index on `positions`, which must be a proper subset of a row's `width` positions."""
        if positions not in self._indexes:
            key, rest = _build_row_getters(positions, width)
            index: Index = {}
            _add_to_index(self.rows.items(), key, rest, index)
            self._indexes[positions] = key, rest, index
        return self._indexes[positions][2]

    def add_row(self, row: Row, serial: Serial) -> None:
        if row in self.rows:
            self._duplicates.setdefault(row, []).append(serial)
        else:
            self.rows[row] = serial
            if self.watched or self._indexes:
                self.register_rows((row,), (serial,))

    def register_rows(self, rows: Iterable[Row], serials: Iterable[Serial]) -> None:
        """Index `rows` and record them as changes. They must already be in `self.rows`."""
        for key, rest, index in self._indexes.values():
            _add_to_index(zip(rows, serials, strict=False), key, rest, index)
        if self.watched:
            self._added += rows
            self._serials += serials
            self._changed[self] = None

    def remove_row(self, row: Row, serial: Serial) -> None:
        duplicates = self._duplicates.get(row, [])
        if self.rows[row] != serial:
            duplicates.remove(serial)
            return
        del self.rows[row]
        self.ever_removed.add(row)
        for key, rest, index in self._indexes.values():
            del index[key(row)][rest(row)]
        if duplicates:
            self.add_row(row, duplicates.pop())
        elif self.watched:
            self._removed[row] = serial
            self._changed[self] = None

    def drain_changes(self) -> tuple[list[Row], list[Serial], bool, dict[Row, Serial]]:
        """Return and reset: added rows, their serials, whether all are first additions, removed rows."""
        rows, serials, removed = self._added, self._serials, self._removed
        self._added, self._serials, self._removed = [], [], {}
        if not self.ever_removed or self.ever_removed.isdisjoint(rows):
            return rows, serials, True, removed
        rows = [row for row in dict.fromkeys(reversed(rows)) if row in self.rows][::-1]
        return rows, [self.rows[row] for row in rows], False, removed


@lru_cache(maxsize=1024)
def _build_row_getters(positions: tuple[int, ...], width: int) -> tuple[_RowGetter, _RowGetter]:
    return itemgetter(*positions), itemgetter(*(p for p in range(width) if p not in positions))


def _add_to_index(
    rows: Iterable[tuple[Row, Serial]], key: _RowGetter, rest: _RowGetter, index: Index
) -> None:
    for row, serial in rows:
        index.setdefault(key(row), {})[rest(row)] = serial
