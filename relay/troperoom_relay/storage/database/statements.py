"""Multi-row SQL statements for the commit path."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row

# The drivers cache each prepared statement, so none should be large.
_MAX_ROWS_PER_STATEMENT = 128


def execute_for_rows(
    connection: Connection, statement: str, rows: Sequence[tuple[object, ...]]
) -> list[Row[Any]]:
    """Replace `{}` in `statement` with placeholders for `rows`, and execute it directly on the driver.

    Compiling a statement, or running one for each row, costs more than storing them.
    """
    placeholder = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    results: list[Row[Any]] = []
    for start in range(0, len(rows), _MAX_ROWS_PER_STATEMENT):
        batch = rows[start : start + _MAX_ROWS_PER_STATEMENT]
        placeholders = ",".join([f"({','.join(placeholder for _ in batch[0])})"] * len(batch))
        result = connection.exec_driver_sql(statement.format(placeholders), tuple(chain.from_iterable(batch)))
        results += result.all() if result.returns_rows else ()
    return results
