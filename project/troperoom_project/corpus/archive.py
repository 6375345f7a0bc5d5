"""A corpus in a tarball. It is read in memory; nothing is ever unpacked to disk."""

import gzip
import io
import tarfile
import zlib

from troperoom_project.corpus.locations import resolve_location
from troperoom_project.corpus.manifest import get_corpus_path, parse_toml
from troperoom_project.corpus.model import (
    MAX_BYTES,
    SETTINGS,
    CorpusError,
    Layer,
    Location,
    check_size,
    is_confined_path,
)

_GZIP = b"\x1f\x8b"


def is_archive(data: bytes) -> bool:
    return data.startswith(_GZIP) or data[257:263] in (b"ustar\0", b"ustar ")


def read_archive(data: bytes, location: Location) -> Layer:
    try:
        members = _read_members(data, location)
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{location} is not a whole tarball: {error}.") from error
    # Code hosts wrap everything in one directory named after the release.
    roots = [name[: f"/{name}".index("/trl/")] for name in members if "/trl/" in f"/{name}"]
    if not roots:
        raise CorpusError(f"{location} is not a corpus: it has no trl/ folder.")
    root = min(roots, key=len)
    settings = members.get(root + SETTINGS)
    layer = Layer(parse_toml(settings, f"{SETTINGS} in {location}") if settings else {})
    for name, content in members.items():
        if name.startswith(root) and (path := get_corpus_path(name.removeprefix(root), layer.manifest)):
            layer.add_file(path, content)
    if "base" in layer.manifest:
        layer.base = resolve_location(layer.manifest["base"], location)
    return layer


def _read_members(data: bytes, location: Location) -> dict[str, bytes]:
    if data.startswith(_GZIP):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        check_size(len(data), f"{location}, unpacked,")
    members: dict[str, bytes] = {}
    size = 0
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:", errors="replace") as archive:
        for member in archive:
            if not is_confined_path(member.name):
                raise CorpusError(f"{location} holds {member.name!r}, which leads outside the archive.")
            if member.isdir() or not member.name.endswith((".trl", "corpus.toml")):
                continue
            if not member.isfile():
                raise CorpusError(f"{location} holds {member.name!r}, which is a link or device, not a file.")
            size += member.size  # A sparse file is larger than the bytes that store it.
            check_size(size, f"{location}, unpacked,")
            if content := archive.extractfile(member):
                members[member.name.removeprefix("./")] = content.read()
    return members
