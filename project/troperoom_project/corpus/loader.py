"""Loading a corpus with its bases, from the last good copy where an address fails."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from troperoom_project.corpus.cache import CorpusCache
from troperoom_project.corpus.directory import find_entry_point
from troperoom_project.corpus.forms import FORMS_HINT, read_layer
from troperoom_project.corpus.layers import merge_layers
from troperoom_project.corpus.locations import CorpusNotFoundError, LocationReader, resolve_location
from troperoom_project.corpus.manifest import describe_unsupported_level, is_level_supported
from troperoom_project.corpus.model import (
    MAX_LAYERS,
    AddressNotAllowedError,
    Corpus,
    CorpusError,
    Layer,
    Location,
    OfflineCopy,
)

logger = logging.getLogger(__name__)

_TIMEOUT_WITH_COPY_SECONDS = 5


def load_corpus(source: str, check_address: Callable[[str], None] | None = None) -> Corpus:
    """`read_corpus` for a command: it uses the default cache, and logs the corpus's notices as warnings."""
    corpus = read_corpus(source, CorpusCache(), check_address)
    for notice in corpus.get_notices():
        # A notice can quote the host, whose control characters must not reach a terminal.
        logger.warning("note: %s", "".join(c if c.isprintable() else "\ufffd" for c in notice))
    return corpus


def read_corpus(
    source: str, cache: CorpusCache | None = None, check_address: Callable[[str], None] | None = None
) -> Corpus:
    """Load the corpus at a path or address. Blocks while it reads; raises `CorpusError`.

    `check_address` sees each address before it is fetched, redirects and bases included, and may raise
    `AddressNotAllowedError`.
    """
    if not source.strip():
        raise CorpusError(f"No corpus was named. {FORMS_HINT}")
    try:
        location = resolve_location(source.strip())
        with LocationReader(check_address) as reader:
            layer = _load_layers(location, reader, cache, chain=[])
    except OSError as error:
        raise CorpusError(f"Cannot read {error.filename or source}: {error.strerror or error}.") from error
    except (ValueError, RuntimeError) as error:  # A malformed address or path, or endless nesting.
        raise CorpusError(f"Cannot load {source}: {error}.") from error
    if not layer.files:
        raise CorpusError(f"{source} holds no .trl files.")
    fallback = re.sub(r"\.(tar\.gz|tgz|tar|json|toml)$", "", Path(urlsplit(str(location)).path).name)
    name = layer.manifest.get("name") or layer.manifest.get("id") or fallback or "corpus"
    return Corpus(
        name=name,
        source=str(location),
        files=[{"path": path, "source": layer.files[path]} for path in sorted(layer.files)],
        manifest={**layer.manifest, "name": name},
        skipped_version=layer.skipped_version,
        offline_copy=layer.offline_copy,
    )


def find_nearest_corpus(story: Path) -> Path | None:
    """Return the nearest `trl/` directory with a corpus, in or above `story` (a file or a directory)."""
    story = story.resolve()
    for directory in (story, *story.parents):
        candidate = directory / "trl"
        # A directory named trl may hold only stories.
        if any((candidate / part).exists() for part in ("prelude.trl", "tropes", "corpus.toml")):
            return candidate
    return None


def _load_layers(
    location: Location, reader: LocationReader, cache: CorpusCache | None, chain: list[Location]
) -> Layer:
    if cache and isinstance(location, str):
        return _load_with_cache(location, reader, cache, chain)
    if isinstance(location, Path) and location.is_dir():
        location = find_entry_point(location)
    identity = location.resolve() if isinstance(location, Path) else location
    if identity in chain:
        raise CorpusError(f"{location} is its own base: {' -> '.join(map(str, [*chain, identity]))}.")
    if len(chain) >= MAX_LAYERS:
        raise CorpusError(f"The corpus has more than {MAX_LAYERS} layers, which is the limit.")
    layer = read_layer(location, reader)
    if layer.base is None:
        if layer.manifest.get("strike") and "base" not in layer.manifest:
            raise CorpusError(f"{location} has a strike list, but no base to strike tropes from.")
        return layer
    try:
        return merge_layers(_load_layers(layer.base, reader, cache, [*chain, identity]), layer)
    except CorpusNotFoundError as error:
        raise CorpusError(f"The base of {location} is missing: {error}") from error


def _load_with_cache(
    address: str, reader: LocationReader, cache: CorpusCache, chain: list[Location]
) -> Layer:
    """Load `address` and its bases, which are cached together. Local layers above it are always reread."""
    if copy := cache.read_copy(address):
        reader.timeout_seconds = _TIMEOUT_WITH_COPY_SECONDS
    try:
        layer = _load_layers(address, reader, None, chain)
        if not layer.files:
            raise CorpusError(f"{address} holds no .trl files.")
        if is_level_supported(engine_min := layer.manifest.get("engine_min")):
            cache.write_copy(address, layer)
        elif copy:
            raise CorpusError(f"{address} {describe_unsupported_level(str(engine_min))}.")
    except CorpusError as error:
        if not copy or isinstance(error, AddressNotAllowedError):
            raise
        offline_copy = OfflineCopy(downloaded_at=copy.downloaded_at, cause=str(error))
        return Layer(copy.manifest, files=copy.files, offline_copy=offline_copy)
    return layer
