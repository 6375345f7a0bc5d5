"""The JSON forms of a published corpus: a registry names a channel, then a manifest, then the bundle."""

import hashlib
from typing import Any

from troperoom_project.corpus.locations import (
    CorpusNotFoundError,
    LocationReader,
    is_resolve_address,
    resolve_location,
)
from troperoom_project.corpus.manifest import has_any_key, is_manifest, normalise_manifest, parse_json
from troperoom_project.corpus.model import PRELUDE, CorpusError, Layer, Location, is_confined_path


def read_published(data: bytes, location: Location, reader: LocationReader) -> Layer:
    document = parse_json(data, location)
    skipped_version = None
    if has_any_key(document, "corpora", "manifest") or is_resolve_address(location):
        # Imported here, because pydantic would slow the start of every command.
        from troperoom_project.corpus.channels import resolve_channel

        data, location, skipped_version = resolve_channel(data, location, reader)
        document = parse_json(data, location)
    if is_manifest(document):
        manifest = normalise_manifest(document, location)
        bundle = manifest.get("bundle", "corpus.json")
        if not isinstance(location, str) and not is_confined_path(bundle):
            raise CorpusError(f"{location}: bundle = {bundle!r} leads outside the corpus.")
        data, location = reader.read_bytes(resolve_location(bundle, location))
        document = None
    else:
        manifest = _read_sibling_manifest(location, reader)
    _check_digest(data, manifest, location)
    layer = Layer(manifest, skipped_version=skipped_version)
    _add_files(layer, parse_json(data, location) if document is None else document, location)
    # A bundle with a prelude already has its base's files in it.
    if "base" in manifest and PRELUDE not in layer.files:
        layer.base = resolve_location(manifest["base"], location)
    return layer


def _read_sibling_manifest(location: Location, reader: LocationReader) -> dict[str, Any]:
    try:
        data, sibling = reader.read_bytes(resolve_location("manifest.json", location))
    except CorpusNotFoundError:
        return {}
    return normalise_manifest(parse_json(data, sibling), sibling)


def _check_digest(data: bytes, manifest: dict[str, Any], location: Location) -> None:
    actual = hashlib.sha256(data).hexdigest()
    if manifest.get("sha256", actual).lower() != actual:
        raise CorpusError(
            f"{location} was damaged or changed after it was published: its sha256 is {actual}, "
            f"but its manifest says {manifest['sha256']}. Fetch or bundle it again."
        )


def _add_files(layer: Layer, document: object, location: Location) -> None:
    entries = document.get("files") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise CorpusError(f"{location} is not a corpus: expected a list of files, a manifest or a channel.")
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"path": str(path), "source": str(source)}:
                if not is_confined_path(path) or not path.startswith("trl/"):
                    raise CorpusError(f"{location} holds {path!r}, which is outside trl/.")
                if path in layer.files:
                    raise CorpusError(f"{location} holds {path!r} twice.")
                if path.endswith(".trl"):
                    layer.add_file(path, source.encode(errors="replace"))
            case _:
                raise CorpusError(f'{location}: entry {number} needs a "path" and a "source", both text.')
