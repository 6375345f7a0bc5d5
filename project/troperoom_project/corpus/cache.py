"""The last good copy of each corpus that was loaded from an address."""

import gzip
import hashlib
import json
import logging
import os
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_data_path

from troperoom_project.corpus.model import Layer

logger = logging.getLogger(__name__)

MAX_COPIES = 32


class CachedCorpus(NamedTuple):
    downloaded_at: float
    manifest: dict[str, Any]
    files: dict[str, str]


class CorpusCache:
    """One file for each address. Writes are atomic, so several processes may share the directory."""

    def __init__(self, data_directory: Path | None = None) -> None:
        """`data_directory` defaults to that of a relay which is started without `--data-dir`."""
        default = os.environ.get("TROPEROOM_DATA_DIR") or user_data_path("troperoom", appauthor=False)
        self._directory = (data_directory or Path(default)) / "corpora"

    def read_copy(self, address: str) -> CachedCorpus | None:
        """Return None if the copy is absent or corrupt."""
        try:
            return CachedCorpus(**json.loads(gzip.decompress(self._get_path(address).read_bytes())))
        except OSError, EOFError, TypeError, ValueError, zlib.error:
            return None

    def write_copy(self, address: str, layer: Layer) -> None:
        """Store `layer`, and delete the oldest copies beyond MAX_COPIES. A failure is only logged."""
        copy = CachedCorpus(downloaded_at=time.time(), manifest=layer.manifest, files=layer.files)
        try:
            self._directory.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._directory.mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._directory, delete_on_close=False) as temporary:
                temporary.write(gzip.compress(json.dumps(copy._asdict()).encode(), compresslevel=1))
                temporary.flush()
                os.fsync(temporary.fileno())
                temporary.close()
                Path(temporary.name).replace(self._get_path(address))
            paths = sorted(self._directory.glob("*.json.gz"), key=lambda path: path.stat().st_mtime_ns)
            for path in paths[:-MAX_COPIES]:
                path.unlink(missing_ok=True)
        except OSError as error:
            logger.warning(
                "Cannot store an offline copy of the corpus in %s: %s", self._directory, error.strerror
            )

    def _get_path(self, address: str) -> Path:
        return self._directory / f"{hashlib.sha256(address.encode(errors='replace')).hexdigest()}.json.gz"
