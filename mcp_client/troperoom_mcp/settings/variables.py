"""Expands `$VAR`, `${VAR}` and `${VAR:-default}` as a shell does. `$$` is a dollar sign."""

import os
import re

VARIABLE = re.compile(
    r"\$(?:\$|(?P<bare>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}|(?P<broken>\{))",
    re.ASCII,
)


def expand_variables(text: str) -> str:
    """Return `text` with variables expanded. A ValueError names the variable, never its value."""
    return VARIABLE.sub(_substitute_variable, text)


def _substitute_variable(match: re.Match[str]) -> str:
    if match["broken"]:
        raise ValueError("write a variable as $NAME, ${NAME} or ${NAME:-default}")
    name = match["bare"] or match["braced"]
    if not name:
        return "$"
    if match["default"] is not None:
        return os.environ.get(name) or match["default"]
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set")
    return os.environ[name]
