"""Reads a corpus served as plain files. HTTP has no directory listing, so it follows imports."""

from urllib.parse import quote, urljoin

from troperoom_project.corpus.index import find_imports
from troperoom_project.corpus.locations import CorpusNotFoundError, LocationReader, resolve_location
from troperoom_project.corpus.manifest import get_corpus_path, parse_toml
from troperoom_project.corpus.model import PRELUDE, TROPES, VERB_CLASSES, Layer, is_confined_path


def read_served(settings: bytes, address: str, reader: LocationReader) -> Layer:
    layer = Layer(parse_toml(settings, address))
    tropes = layer.manifest.get("tropes", TROPES)
    root_address = _get_root_address(urljoin(address, "."), tropes)
    index = layer.manifest.get("index", f"{tropes}/index.trl")
    queue = [index, PRELUDE, VERB_CLASSES, "trl/concepts/index.trl", "trl/modules/index.trl"]
    seen = set(queue)
    for stored in queue:
        path = get_corpus_path(stored, layer.manifest) if is_confined_path(stored) else None
        if path is None:
            continue
        try:
            data, _ = reader.read_bytes(root_address + quote(stored))
        except CorpusNotFoundError:
            if stored == index:
                raise
            continue  # The engine reports a missing import where it is written.
        new_imports = [
            name for name in dict.fromkeys(find_imports(layer.add_file(path, data))) if name not in seen
        ]
        seen.update(new_imports)
        queue += new_imports
    if "base" in layer.manifest:
        layer.base = resolve_location(layer.manifest["base"], root_address)
    return layer


def _get_root_address(directory: str, tropes: str) -> str:
    """Return the address that the settings' paths are relative to. `directory` holds the settings."""
    for inner in (tropes, tropes.rpartition("/")[0]):
        if inner and directory.endswith(f"/{quote(inner)}/"):
            return directory.removesuffix(f"{quote(inner)}/")
    return directory
