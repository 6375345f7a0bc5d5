"""A loaded corpus, one layer of it, and the limits on both."""

import hashlib
import json
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from troperoom_project.text.encoding import NotTextError, decode_bytes

MAX_BYTES = 64 * 1024 * 1024
MAX_FILES = 20_000
MAX_LAYERS = 8

PRELUDE = "trl/prelude.trl"
VERB_CLASSES = "trl/ontology/verb_classes.trl"
TROPES = "trl/tropes"
INDEX = "trl/tropes/index.trl"
SETTINGS = "trl/tropes/corpus.toml"

# A local file or directory, or an http(s) address.
Location = Path | str


class CorpusError(Exception):
    """A corpus could not be loaded. The message is written for the user."""


class AddressNotAllowedError(CorpusError):
    """The caller's policy forbids an address, so a cached copy must not be used either."""


class CorpusFile(TypedDict):
    path: str
    source: str


@dataclass(frozen=True)
class OfflineCopy:
    """The corpus is the last good copy of an address, which now fails with the error `cause`."""

    downloaded_at: float
    cause: str


@dataclass(frozen=True)
class Corpus:
    name: str
    source: str
    files: list[CorpusFile] = field(repr=False)
    manifest: dict[str, Any]
    skipped_version: str | None = None
    offline_copy: OfflineCopy | None = None

    def get_notices(self) -> list[str]:
        """Describe how this corpus differs from what its source currently names."""
        notices = []
        if self.skipped_version:
            notices.append(
                f"Corpus version {self.skipped_version} needs a newer engine or was withdrawn, "
                "so an older version is in use."
            )
        if copy := self.offline_copy:
            date = time.strftime("%Y-%m-%d %H:%M", time.localtime(copy.downloaded_at))
            notices.append(f"Using the copy of the corpus that was downloaded on {date}. {copy.cause}")
        return notices

    def serialize_bundle(self) -> bytes:
        """Return the files as the canonical `corpus.json`."""
        return json.dumps(self.files, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the bundle: equal for equal files, whichever form they came in."""
        return hashlib.sha256(self.serialize_bundle()).hexdigest()


@dataclass
class Layer:
    """One corpus as it is stored, before it is merged with its base."""

    manifest: dict[str, Any]
    base: Location | None = None
    files: dict[str, str] = field(default_factory=dict)
    size: int = 0
    skipped_version: str | None = None
    offline_copy: OfflineCopy | None = None

    def add_file(self, path: str, data: bytes) -> str:
        """Decode and store one file, within the size and count limits, and return its text."""
        self.size += len(data)
        check_size(self.size, "The corpus")
        if len(self.files) >= MAX_FILES:
            raise CorpusError(f"The corpus has more than {MAX_FILES:,} files, which is the limit.")
        self.files[path] = text = decode_corpus_text(data, path)
        return text


def check_size(size: int, description: Location) -> None:
    if size > MAX_BYTES:
        raise CorpusError(
            f"{description} is larger than {MAX_BYTES // 2**20} MB, which is the limit for a corpus."
        )


def decode_corpus_text(data: bytes, description: Location) -> str:
    try:
        return decode_bytes(data)[0]
    except NotTextError as error:
        raise CorpusError(f"{description} cannot be read: {error}.") from error


def is_confined_path(path: str) -> bool:
    """Whether the relative `path` stays inside the directory that it is relative to."""
    parts = path.replace("\\", "/").split("/")
    return bool(parts[0]) and not parts[0].endswith(":") and ".." not in parts and "\0" not in path


def is_trope(path: str) -> bool:
    return path.startswith(f"{TROPES}/") and not path.endswith("/index.trl")


def get_stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".trl")
