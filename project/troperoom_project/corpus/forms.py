"""Detecting the form of a corpus, and reading one layer of it."""

from pathlib import Path
from urllib.parse import urlsplit

from troperoom_project.corpus.archive import is_archive, read_archive
from troperoom_project.corpus.directory import read_directory, read_settings
from troperoom_project.corpus.locations import CorpusNotFoundError, LocationReader, is_html, resolve_location
from troperoom_project.corpus.model import SETTINGS, CorpusError, Layer, Location, decode_corpus_text
from troperoom_project.corpus.published import read_published
from troperoom_project.corpus.served import read_served

FORMS_HINT = "Give a folder, a corpus.toml, a corpus.json or a .tar.gz."
_FILE_SUFFIXES = (".json", ".toml", ".gz", ".tgz", ".tar", ".zip", ".trl")
_ENTRY_POINTS = (
    "manifest.json",
    SETTINGS,
    "tropes/corpus.toml",
    "corpus.toml",
    "registry.json",
    "resolve?channel=stable",
)


def read_layer(location: Location, reader: LocationReader) -> Layer:
    if str(location).endswith(".trlb"):
        raise CorpusError(f"{location} is in a private binary format. Load the corpus.json beside it.")
    if isinstance(location, Path):
        if location.is_dir():
            return read_directory(location)
        if location.suffix.lower() == ".toml":
            return read_settings(location)
        return _parse_layer(*reader.read_bytes(location), reader)
    parts = urlsplit(location)
    if parts.path.endswith(("/", "/trl", "/versions.json")):
        return _read_served_directory(location.removesuffix("versions.json"), reader)
    if parts.query or parts.path.lower().endswith(_FILE_SUFFIXES):
        return _parse_layer(*reader.read_bytes(location), reader)
    # An address without a known suffix is either a file, or a directory without its trailing slash.
    if parts.path and (response := reader.read_if_exists(location)):
        return _parse_layer(*response, reader)
    return _read_served_directory(location, reader)


def _parse_layer(data: bytes, location: Location, reader: LocationReader) -> Layer:
    if is_archive(data):
        return read_archive(data, location)
    if data.startswith(b"PK\3\4"):
        raise CorpusError(f"{location} is a zip file. Unpack it and give the folder.")
    if isinstance(location, str) and is_html(data):
        raise CorpusError(f"{location} is not a corpus: it is a web page. {FORMS_HINT}")
    if isinstance(location, str) and urlsplit(location).path.endswith(".toml"):
        return read_served(data, location, reader)
    if str(location).endswith(".json") or decode_corpus_text(data, location).lstrip().startswith(("[", "{")):
        return read_published(data, location, reader)
    raise CorpusError(f"{location} is not a corpus. {FORMS_HINT}")


def _read_served_directory(address: str, reader: LocationReader) -> Layer:
    directory = f"{address.rstrip('/')}/"
    names = list(_ENTRY_POINTS)
    # A static host has no resolve route, so a corpus's directory leads to its channel pointer.
    if corpus_id := urlsplit(directory).path.split("/")[-2]:
        names.append(f"../channels/{corpus_id}.stable.json")
    for name in names:
        if response := reader.read_if_exists(resolve_location(name, directory)):
            return _parse_layer(*response, reader)
    raise CorpusNotFoundError(
        f"{directory} is not a corpus: it has none of {', '.join(_ENTRY_POINTS)}. {reader.last_probe_error}"
    )
