"""Reports a missing optional dependency by the name of the extra that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from troperoom_protocol.errors import AppError


def _is_light_distribution() -> bool:
    return find_spec("troperoom_relay") is None


def get_command_name() -> str:
    """Return how the user starts the installed distribution's command, for use in error messages."""
    return "uvx --from … troperoom-mcp" if _is_light_distribution() else "troperoom"


@contextmanager
def report_missing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Convert a ModuleNotFoundError in the block into an AppError that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = (
            f'In the uvx command, replace the wheel\'s URL with "troperoom-mcp[{extra}] @ URL".'
            if _is_light_distribution()
            else f'In Troperoom\'s folder, run: pip install ".[{extra}]"'
        )
        raise AppError(
            "missing_extra", f"{purpose} needs the extra '{extra}' ({error.name} is missing). {remedy}"
        ) from None
