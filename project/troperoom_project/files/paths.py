"""Blocking look-ups of names in the served directory."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from troperoom_protocol.errors import AppError

_MAX_LISTED_DIRECTORIES = 5000


def confine_path(root: Path, name: str, suffixes: tuple[str, ...]) -> Path:
    """Return the real path of `name`, or raise an AppError unless it is a file that `root` serves."""
    try:
        path = match_stored_spelling(root / name).resolve()
        str(path).encode()
    except OSError, ValueError, RuntimeError:
        raise AppError("bad_request", "That is not a valid file name.") from None
    if not path.is_relative_to(root):
        raise AppError("forbidden", "That file is outside the served folder.")
    if any(part.startswith(".") for part in path.relative_to(root).parts):
        raise AppError("forbidden", "Hidden files and folders are not served.")
    if path.suffix.lower() not in suffixes:
        raise AppError("bad_file", f"The file's name must end in {' or '.join(suffixes)}.")
    return path


def walk_directories(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each served directory with the names of its files. It does not `stat` any file."""
    for directory, subdirectories, names in islice(root.walk(), _MAX_LISTED_DIRECTORIES):
        # trl/ is a corpus, whose hundreds of files would outnumber the stories in a listing.
        subdirectories[:] = [s for s in subdirectories if s[0] != "." and s not in ("trl", "node_modules")]
        yield directory, names


def match_stored_spelling(path: Path) -> Path:
    """Respell each absent component as an existing name that differs only in Unicode normalisation."""
    if unicodedata.normalize("NFD", str(path)).isascii() or os.path.lexists(path) or path.parent == path:
        return path
    parent, normalized_name = match_stored_spelling(path.parent), unicodedata.normalize("NFC", path.name)
    if not os.path.lexists(parent / path.name):
        with suppress(OSError):
            for sibling in sorted(parent.iterdir()):
                if unicodedata.normalize("NFC", sibling.name) == normalized_name:
                    return sibling
    return parent / path.name
