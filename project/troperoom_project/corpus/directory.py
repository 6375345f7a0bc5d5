"""Reads a corpus that is stored as plain local files."""

import os
from pathlib import Path
from typing import Any

from troperoom_project.corpus.locations import read_file, resolve_location
from troperoom_project.corpus.manifest import get_corpus_path, parse_toml
from troperoom_project.corpus.model import SETTINGS, TROPES, CorpusError, Layer


def find_entry_point(directory: Path) -> Path:
    """Return what to load for `directory`: its settings, its bundle, or else its `trl/` directory."""
    for name in (SETTINGS, "tropes/corpus.toml", "corpus.toml", "trl/corpus.toml"):
        if (directory / name).is_file():
            return directory / name
    if (directory / "trl").is_dir():
        return directory / "trl"
    if directory.name == "trl" or (directory / "tropes").is_dir() or (directory / "prelude.trl").is_file():
        return directory
    for name in ("corpus.json", "registry.json"):
        if (directory / name).is_file():
            return directory / name
    raise CorpusError(f"{directory} is not a corpus: it has no trl/ folder, corpus.toml or corpus.json.")


def read_directory(root: Path) -> Layer:
    """Read a `trl/` directory that has no `corpus.toml`."""
    root = Path(os.path.normpath(root))
    name = root.parent.name if root.name == "trl" else root.name
    return _read_files(root, "trl", {"name": name})


def read_settings(settings: Path) -> Layer:
    """Read the layer that a `corpus.toml` describes."""
    manifest = parse_toml(read_file(settings), settings)
    tropes = find_tropes_directory(settings, manifest)
    stored = manifest.get("tropes", TROPES)
    if stored == ".":
        layer = _read_files(tropes, "", manifest)
    else:
        layer = _read_files(tropes.parent, stored.rpartition("/")[0], manifest)
    if "base" in manifest:
        project = tropes.parents[stored.count("/")]
        candidates = [
            resolve_location(manifest["base"], referrer) for referrer in (project / "corpus.toml", settings)
        ]
        layer.base = next((c for c in candidates if isinstance(c, Path) and c.exists()), candidates[0])
    return layer


def find_tropes_directory(settings: Path, manifest: dict[str, Any]) -> Path:
    """Return the tropes' directory. Paths in `settings` are relative to the parent of `trl/`."""
    tropes: str = manifest.get("tropes", TROPES)
    settings = Path(os.path.normpath(settings))
    candidates = [ancestor / tropes for ancestor in settings.parents[: tropes.count("/") + 2]]
    # The settings of a renamed copy of trl/ still give the path trl/tropes.
    if tropes == TROPES and settings.parent.name == "tropes":
        candidates.insert(0, settings.parent)
    for candidate in candidates:
        if candidate.is_dir():
            return candidate
    if "base" in manifest and "tropes" not in manifest:
        return candidates[0]
    raise CorpusError(f"{settings} keeps its tropes in {tropes!r}, but there is no such folder.")


def _read_files(root: Path, stored_root: str, manifest: dict[str, Any]) -> Layer:
    layer = Layer(manifest)
    real_root = root.resolve()
    directories = [(root, stored_root)] if root.is_dir() else []
    for directory, stored_directory in directories:
        for entry in directory.iterdir():
            stored = f"{stored_directory}/{entry.name}".lstrip("/")
            is_directory, is_link = entry.is_dir(), entry.is_symlink()
            path = get_corpus_path(f"{stored}/any.trl" if is_directory else stored, manifest)
            if path is None:
                continue
            if is_link and not entry.resolve().is_relative_to(real_root):
                raise CorpusError(f"{entry} is a link that leads outside the corpus. Copy what it points to.")
            if not is_directory:
                layer.add_file(path, read_file(entry))
            elif not is_link:  # A symlink's target is inside the corpus, and is read under its own path.
                directories.append((entry, stored))
    return layer
