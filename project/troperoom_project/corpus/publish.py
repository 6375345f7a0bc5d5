"""Generates a corpus's index, and its bundle with the manifest."""

import json
import re
from pathlib import Path
from typing import Any

from troperoom_project.corpus.directory import (
    find_entry_point,
    find_tropes_directory,
    read_directory,
    read_settings,
)
from troperoom_project.corpus.index import render_index
from troperoom_project.corpus.locations import read_file, resolve_location
from troperoom_project.corpus.manifest import PUBLISHED_KEYS
from troperoom_project.corpus.model import TROPES, Corpus, CorpusError, decode_corpus_text

_GENERATED_LINE = re.compile(r"\s*(//|import\b|concept\b|$)")


def plan_index(source: str) -> tuple[Path, str, str]:
    """Return the path of a local corpus's index, its current text and its expected text."""
    location = resolve_location(source)
    if isinstance(location, Path) and location.is_dir():
        location = find_entry_point(location)
    if not isinstance(location, Path) or not (location.is_dir() or location.suffix == ".toml"):
        raise CorpusError(f"Cannot write an index in {source}: give a local folder or its corpus.toml.")
    layer = read_directory(location) if location.is_dir() else read_settings(location)
    directory = location / "tropes" if location.is_dir() else find_tropes_directory(location, layer.manifest)
    tropes = layer.manifest.get("tropes", TROPES)
    index = directory / "index.trl"
    if layer.manifest.get("index", f"{tropes}/index.trl") != f"{tropes}/index.trl":
        raise CorpusError(f'{location}: to be assembled, index must be "{tropes}/index.trl".')
    current = decode_corpus_text(read_file(index), index) if index.exists() else ""
    for number, line in enumerate(current.split("\n"), 1):
        if not _GENERATED_LINE.match(line):
            raise CorpusError(f"{index}, line {number}, would be lost. Move it to a module or concept file.")
    return index, current, render_index(layer.files).replace(f'import "{TROPES}/', f'import "{tropes}/')


def build_bundle_files(corpus: Corpus, trope_count: int, built_at: str) -> dict[str, bytes]:
    """Return the files of a published version. The bundle includes its bases, so it names no base."""
    bundle = corpus.serialize_bundle()
    manifest: dict[str, Any] = {"id": corpus.name}
    manifest |= {
        PUBLISHED_KEYS[key]: value for key, value in corpus.manifest.items() if key in PUBLISHED_KEYS
    }
    manifest |= {
        "bundle": "corpus.json",
        "sha256": corpus.digest,
        "bytes": len(bundle),
        "tropeCount": trope_count,
        "builtAt": built_at,
    }
    return {"corpus.json": bundle, "manifest.json": json.dumps(manifest, indent=2).encode() + b"\n"}
