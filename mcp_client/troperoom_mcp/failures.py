"""Ends a command with a one-line message, not a traceback, after an expected error."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from troperoom_protocol.errors import AppError


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise SystemExit(f"troperoom: {AppError.from_validation(error)}") from None
    except (AppError, OSError) as error:
        raise SystemExit(f"troperoom: {error}") from None
