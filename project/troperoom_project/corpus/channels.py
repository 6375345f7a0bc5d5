"""Discovery on a corpus host: from a registry or a channel to the manifest of a usable version."""

from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

from pydantic import AliasChoices, BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from troperoom_project.corpus.locations import LocationReader, is_resolve_address, resolve_location
from troperoom_project.corpus.manifest import (
    describe_unsupported_level,
    has_any_key,
    is_level_supported,
    is_manifest,
    normalise_manifest,
    parse_json,
    parse_version,
)
from troperoom_project.corpus.model import CorpusError, Location

_PathSegment = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")]


class _RegistryEntry(BaseModel):
    id: _PathSegment
    channels: dict[_PathSegment, Any] | list[_PathSegment]


class _Registry(BaseModel):
    corpora: list[_RegistryEntry] = Field(min_length=1)


class _Release(BaseModel):
    version: _PathSegment
    engine_min: str | None = Field(default=None, validation_alias=AliasChoices("engineMin", "engine_min"))
    yanked: bool | str | None = None


_REGISTRY = TypeAdapter(_Registry)
_RELEASES = TypeAdapter(list[_Release])


class SelectedVersion(NamedTuple):
    data: bytes
    location: Location
    skipped_version: str | None
    """The channel's own version, if an older one was selected."""


def resolve_channel(data: bytes, location: Location, reader: LocationReader) -> SelectedVersion:
    """Follow `data`, which is a registry, a channel pointer or the response of a resolve route."""
    document = parse_json(data, location)
    if has_any_key(document, "corpora"):
        data, location = reader.read_bytes(_locate_default_channel(document, location))
        document = parse_json(data, location)
    if has_any_key(document, "manifest"):
        data, location = _read_pointer_target(document["manifest"], location, reader)
        document = parse_json(data, location)
    if not is_manifest(document):
        return SelectedVersion(data, location, None)
    if is_resolve_address(location) and (version := normalise_manifest(document, location).get("version")):
        # The response is the manifest itself, and its paths are relative to the version's directory.
        location = resolve_location(f"{quote(version, safe='+')}/manifest.json", location)
    return _select_version(data, location, reader)


def _locate_default_channel(document: object, location: Location) -> Location:
    """Return the stable channel of the registry's only corpus, or else that of its "standard" corpus."""
    corpora = _validate(_REGISTRY, document, location, "registry").corpora
    for entry in corpora:
        if "stable" in entry.channels and (len(corpora) == 1 or entry.id == "standard"):
            return resolve_location(f"channels/{entry.id}.stable.json", location)
    pointers = [
        resolve_location(f"channels/{e.id}.{name}.json", location) for e in corpora for name in e.channels
    ]
    if not pointers:
        raise CorpusError(f"{location} lists no channel, so nothing is published there yet.")
    raise CorpusError(f"{location} has no default corpus. Load one of {', '.join(map(str, pointers[:20]))}")


def _read_pointer_target(
    target: object, location: Location, reader: LocationReader
) -> tuple[bytes, Location]:
    """Read the manifest `target`, which the channel pointer at `location` names."""
    if not isinstance(target, str):
        raise CorpusError(f"{location}: manifest must be the address of a manifest.json.")
    # A path starts at the host's root, one directory above the pointer. That root may be below the origin's.
    is_root_relative = "://" not in target and not target.startswith((".", "//"))
    if is_root_relative and (
        response := reader.read_if_exists(resolve_location(f"../{target.lstrip('/')}", location))
    ):
        return response
    return reader.read_bytes(resolve_location(target, location))


def _select_version(data: bytes, location: Location, reader: LocationReader) -> SelectedVersion:
    """Select the newest version up to the channel's that is neither yanked nor above our language level.

    `data` is the channel's manifest, and `location` is in that version's directory.
    """
    manifest = normalise_manifest(parse_json(data, location), location)
    channel_version = manifest.get("version", "")
    is_supported = is_level_supported(manifest.get("engine_min"))
    reason = "has been withdrawn" if is_supported else describe_unsupported_level(manifest["engine_min"])
    try:
        releases = _read_releases(resolve_location("../versions.json", location), reader)
    except CorpusError as error:
        # Static hosts have no version list.
        if is_supported:
            return SelectedVersion(data, location, None)
        raise CorpusError(f"{location} {reason}, and no older version can be found: {error}") from error
    if is_supported and not any(r.yanked and r.version == channel_version for r in releases):
        return SelectedVersion(data, location, None)

    for release in sorted(releases, key=lambda release: _get_precedence(release.version), reverse=True):
        if (
            release.yanked
            or not is_level_supported(release.engine_min)
            or _get_precedence(release.version) >= _get_precedence(channel_version)
            or (_is_prerelease(release.version) and not _is_prerelease(channel_version))
        ):
            continue
        data, older_location = reader.read_bytes(
            resolve_location(f"../{release.version}/manifest.json", location)
        )
        older = normalise_manifest(parse_json(data, older_location), older_location)
        if is_level_supported(older.get("engine_min")):
            return SelectedVersion(data, older_location, channel_version)
    raise CorpusError(f"{location} {reason}, and versions.json lists no older version that can be used.")


def _read_releases(location: Location, reader: LocationReader) -> list[_Release]:
    document = parse_json(reader.read_bytes(location)[0], location)
    entries = document.get("versions") if isinstance(document, dict) else document
    return _validate(_RELEASES, entries, location, "version list")


def _is_prerelease(version: str) -> bool:
    return "-" in version.partition("+")[0]


def _get_precedence(version: str) -> tuple[tuple[int, ...], bool]:
    return parse_version(version), not _is_prerelease(version)


def _validate[T](adapter: TypeAdapter[T], document: object, location: Location, description: str) -> T:
    try:
        return adapter.validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "top level"
        raise CorpusError(f"{location} is not a valid {description}: {field}: {first['msg']}.") from None
