"""Reads the user's story files, and replaces files atomically."""

import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import typer

from trl_engine import EngineError, limits
from troperoom_project.files import atomic
from troperoom_project.text.encoding import (
    AmbiguousEncodingError,
    NotTextError,
    TextFormat,
    UnencodableTextError,
    decode_bytes,
    encode_text,
    lookup_encoding,
)

STDIN = Path("-")
# No encoding that we read spends more than four bytes on a character or a line end.
_MAX_BYTES = 4 * limits.FILE_CHARACTERS + 3
_POLL_SECONDS = 0.05
_named_encoding: ContextVar[str | None] = ContextVar("named_encoding", default=None)


@dataclass(frozen=True)
class StoryFile:
    path: Path
    text: str
    format: TextFormat
    data: bytes = b""
    """The bytes that were read."""

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STDIN else str(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


@contextmanager
def use_encoding(label: str | None) -> Iterator[None]:
    """Apply `--encoding` to each story and import that is neither UTF-8 nor marked by a byte-order mark."""
    try:
        lookup_encoding(label or "utf-8")
    except NotTextError as error:
        raise typer.BadParameter(str(error), param_hint="--encoding") from None
    with _named_encoding.set(label):
        yield


def read_story(path: Path) -> StoryFile:
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(_MAX_BYTES + 1)
        else:
            with path.open("rb") as file:
                data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise EngineError("too_large", f"The limit is {limits.FILE_CHARACTERS:,} characters. Split it.")
        return StoryFile(path, *decode_bytes(data, _named_encoding.get()), data)
    except OSError as error:
        raise EngineError("unreadable", f"Cannot read it: {error.strerror}.") from error
    except AmbiguousEncodingError as error:
        advice = "Name its encoding, as in `--encoding windows-1252`, or save it as UTF-8."
        raise EngineError("not_text", f"Cannot read it: {error}. {advice}") from error
    except NotTextError as error:
        raise EngineError("not_text", f"Cannot read it: {error}.") from error


def rewrite_story(story: StoryFile, text: str) -> None:
    """Replace the story's text, unless another program has changed the file since it was read."""
    try:
        _write_file(story.path, encode_text(text, story.format), story.data)
    except UnencodableTextError as error:
        raise EngineError("unwritable", f"Cannot write {story.path}: {error}.") from error


def replace_file(path: Path, data: bytes) -> None:
    """Create or replace an output file. A failure leaves the old file intact."""
    _write_file(path, data, None)


def _write_file(path: Path, data: bytes, expected: bytes | None) -> None:
    try:
        path = path.resolve()
        if expected is None and not path.exists():
            atomic.create_file(path, data)
            return
        result = atomic.replace_file(path, data, lambda current: expected in (None, current))
        for displaced in result.displaced:
            if late_write := _wait_for_late_write(displaced):
                _save_late_write(path, late_write.after)
    except atomic.FileChangedError, atomic.FileBusyError:
        message = f"Another program is changing {path}, so it was left as it is. Try again."
        raise EngineError("unwritable", message) from None
    except OSError as error:
        raise EngineError("unwritable", f"Cannot write {path}: {error.strerror}.") from error


def _wait_for_late_write(displaced: atomic.DisplacedFile) -> atomic.LateWrite | None:
    """Wait for a program that opened the file just before it was replaced."""
    while not (late_write := displaced.poll(is_last_poll=True)) and not displaced.file.closed:
        time.sleep(_POLL_SECONDS)
    return late_write


def _save_late_write(path: Path, data: bytes) -> None:
    copy = path.with_stem(f"{path.stem} (recovered {time.strftime('%Y%m%d-%H%M%S')})")
    atomic.create_file(copy, data, stat.S_IMODE(path.stat().st_mode))
    raise EngineError("unwritable", f"Another program wrote {path} meanwhile. Its version is in {copy}.")
