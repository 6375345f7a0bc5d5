"""Parses a corpus's settings from `corpus.toml` or `manifest.json` into the same keys."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import PurePosixPath
from typing import Any

from pydantic_core import from_json

from troperoom_project.corpus.model import TROPES, CorpusError, Location, decode_corpus_text, is_confined_path

# The engine's LANGUAGE_LEVEL. The relay may not import the engine, so a test keeps the two equal.
SUPPORTED_LANGUAGE_LEVEL = "0.12.0"

# Keys as `corpus.toml` spells them, and as `manifest.json` does.
PUBLISHED_KEYS = {
    "id": "id",
    "version": "version",
    "display_name": "displayName",
    "description": "description",
    "author": "author",
    "homepage": "homepage",
    "license": "license",
    "tags": "tags",
    "engine_min": "engineMin",
}
_TEXT_KEYS = {*PUBLISHED_KEYS, "name", "tropes", "index", "base", "bundle", "sha256"} - {"tags"}
_LIST_KEYS = {"tags", "strike"}
_PASTE_ERROR_HINTS = {
    "[“”‘’]": " It has curly quotes; use straight ones.",
    "\u00a0": " It has a no-break space; use a plain one.",
    "```": " It has a Markdown fence; remove the ``` lines.",
}
_STANDARD_PARTS = ("prelude.trl", "ontology", "concepts", "modules")


def parse_toml(data: bytes, location: Location) -> dict[str, Any]:
    text = decode_corpus_text(data, location)
    try:
        raw = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "".join(advice for pattern, advice in _PASTE_ERROR_HINTS.items() if re.search(pattern, text))
        raise CorpusError(f"{location} is not valid TOML: {error}.{hint}") from error
    # Unknown keys are allowed, but a misspelt one of these would silently load the wrong tropes.
    for key in raw.keys() - _TEXT_KEYS - _LIST_KEYS - {*PUBLISHED_KEYS.values()}:
        for name in get_close_matches(key.lower(), ("base", "strike", "tropes", "engine_min"), cutoff=0.85):
            raise CorpusError(f"{location} has an unknown key {key!r}. Did you mean {name!r}?")
    return normalise_manifest(raw, location)


def parse_json(data: bytes, location: Location) -> Any:
    text = decode_corpus_text(data, location)
    try:
        return from_json(text)
    except ValueError as error:
        raise CorpusError(f"{location} is not valid JSON: {error}.") from error


def has_any_key(document: object, *keys: str) -> bool:
    return isinstance(document, dict) and not document.keys().isdisjoint(keys)


def is_manifest(document: object) -> bool:
    return has_any_key(document, "bundle", "sha256") or (
        has_any_key(document, "version") and not has_any_key(document, "files")
    )


def normalise_manifest(raw: object, location: Location) -> dict[str, Any]:
    """Return the known keys of `raw`, spelt as in `corpus.toml`, after checking their types."""
    if not isinstance(raw, dict):
        raise CorpusError(f"{location} is not a manifest: it must be a JSON object.")
    spelling = {published: key for key, published in PUBLISHED_KEYS.items()}
    manifest: dict[str, Any] = {}
    for raw_key, value in raw.items():
        key = spelling.get(raw_key, raw_key)
        if value is None or value == "" or key not in _TEXT_KEYS | _LIST_KEYS:
            continue
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise CorpusError(f"{location}: {raw_key} must be text in double quotes, not {value!r}.")
        if key in _LIST_KEYS and not (isinstance(value, list) and all(isinstance(v, str) for v in value)):
            raise CorpusError(f'{location}: {raw_key} must be a list of names, such as ["a", "b"].')
        manifest[key] = value.strip() if isinstance(value, str) else value
    for key in manifest.keys() & {"tropes", "index"}:
        if not is_confined_path(manifest[key]):
            raise CorpusError(f"{location}: {key} = {manifest[key]!r} leads outside the corpus.")
        manifest[key] = str(PurePosixPath(manifest[key].replace("\\", "/")))
    if "engine_min" in manifest and not parse_version(manifest["engine_min"]):
        raise CorpusError(f'{location}: engine_min must be a version such as "0.8.1".')
    return manifest


def parse_version(version: str) -> tuple[int, ...]:
    numbers = re.match(r"v?(\d{1,9}(?:\.\d{1,9})*)", version)
    return tuple(map(int, numbers[1].split("."))) if numbers else ()


def is_level_supported(engine_min: str | None) -> bool:
    return parse_version(engine_min or "") <= parse_version(SUPPORTED_LANGUAGE_LEVEL)


def describe_unsupported_level(engine_min: str) -> str:
    return f"has engine_min {engine_min}, but this engine implements TropeLang {SUPPORTED_LANGUAGE_LEVEL}"


def get_corpus_path(stored: str, manifest: dict[str, Any]) -> str | None:
    """Return the `trl/…` path of the file stored at `stored`, or None if it is not part of this layer."""
    if not stored.endswith(".trl") or any(part.startswith(".") for part in stored.split("/")):
        return None
    tropes = manifest.get("tropes", TROPES)
    if tropes == "." or stored.startswith(f"{tropes}/"):
        return f"{TROPES}/{stored.removeprefix(f'{tropes}/')}"
    root = tropes[: tropes.rfind("/") + 1]
    if not stored.startswith(root):
        return None
    inner = stored.removeprefix(root)
    top = inner.partition("/")[0]
    # A directory that is not called trl/ may also hold the user's stories.
    return f"trl/{inner}" if top in _STANDARD_PARTS or (root == "trl/" and top != "tropes") else None
