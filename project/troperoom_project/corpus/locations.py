"""Resolves and reads corpus locations: local paths and HTTP addresses."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from troperoom_project.corpus.model import MAX_BYTES, CorpusError, Location, check_size

if TYPE_CHECKING:
    import httpx2

_READ_TIMEOUT_SECONDS = 20
_TOTAL_TIMEOUT_SECONDS = 180


class CorpusNotFoundError(CorpusError):
    """No file exists at the location that was read."""


class _ForbiddenError(CorpusError):
    """Status 403, which object stores also return for a key that does not exist."""


_ERRORS_BY_STATUS = {403: _ForbiddenError, 404: CorpusNotFoundError, 410: CorpusNotFoundError}


def is_resolve_address(location: Location) -> bool:
    return isinstance(location, str) and urlsplit(location).path.endswith("/resolve")


def is_html(data: bytes) -> bool:
    return data[:256].lstrip().lower().startswith((b"<!doctype", b"<html"))


def resolve_location(name: str, referrer: Location | None = None) -> Location:
    """Resolve `name` relative to the file `referrer` that contains it, or else to the working directory."""
    scheme, is_address, rest = name.partition("://")
    scheme = scheme.lower() if is_address else ""
    if scheme in ("http", "https"):
        return name
    if isinstance(referrer, str):
        address = urljoin(referrer, name)
        if urlsplit(address).scheme not in ("http", "https"):
            raise CorpusError(f"{referrer} names {name!r}: a corpus from an address cannot use local files.")
        return address
    if scheme == "file":
        # The reference tools write a relative directory as file://trl, so there is no host part.
        name = unquote(rest[len("localhost") :] if rest.startswith("localhost/") else rest)
        name = name.lstrip("/") if name[2:3] == ":" else name
    elif scheme:
        raise CorpusError(f"Cannot load {name}: give a path, or a file://, http:// or https:// address.")
    return ((referrer.parent if referrer else Path.cwd()) / Path(name).expanduser()).absolute()


class LocationReader(ExitStack):
    """Reads the locations of one corpus load, within the size limit, over one connection pool."""

    def __init__(self, check_address: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self._check_address = check_address
        self._deadline = time.monotonic() + _TOTAL_TIMEOUT_SECONDS
        self.timeout_seconds = _READ_TIMEOUT_SECONDS
        self.last_probe_error = ""

    def read_bytes(self, location: Location) -> tuple[bytes, Location]:
        """Return the bytes, and their final location after any redirect."""
        return self._fetch_url(location) if isinstance(location, str) else (read_file(location), location)

    def read_if_exists(self, location: Location) -> tuple[bytes, Location] | None:
        """Return None for a missing file, or for HTML: some hosts send their home page instead of a 404."""
        try:
            data, final_location = self.read_bytes(location)
        except (CorpusNotFoundError, _ForbiddenError) as error:
            self.last_probe_error = str(error)
            return None
        if is_html(data):
            self.last_probe_error = f"{location} is a web page."
            return None
        return data, final_location

    @cached_property
    def _client(self) -> httpx2.Client:
        import httpx2

        client = httpx2.Client(follow_redirects=True)
        if check := self._check_address:
            client.event_hooks = {"request": [lambda request: check(str(request.url))]}
        return self.enter_context(client)

    def _fetch_url(self, address: str) -> tuple[bytes, str]:
        import httpx2

        try:
            with self._client.stream("GET", address, timeout=self.timeout_seconds) as response:
                if not response.is_success:
                    error_class = _ERRORS_BY_STATUS.get(response.status_code, CorpusError)
                    raise error_class(f"{address} answered {response.status_code} {response.reason_phrase}.")
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    check_size(len(body), address)
                    if time.monotonic() > self._deadline:
                        raise CorpusError(f"Gave up on {address} after {_TOTAL_TIMEOUT_SECONDS} seconds.")
                return bytes(body), str(response.url)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise CorpusError(
                f"Cannot fetch {address}: {str(error).rstrip('.') or type(error).__name__}."
            ) from error


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise CorpusNotFoundError(
            f"{path} is not a file." if os.path.lexists(path) else f"{path} does not exist."
        )
    check_size(path.stat().st_size, path)
    with path.open("rb") as file:
        return file.read(MAX_BYTES)
