"""The user's own files, as the caller supplied them, and the resolution of paths in them."""

import re
from collections.abc import Mapping
from posixpath import dirname, join, normpath

from trl_engine.model.corpus import Corpus, check_size
from trl_engine.syntax.dialog_yaml import Yaml, YamlError, try_parse_yaml
from trl_engine.syntax.source import Source, normalize_text

# The file types that a story can request. Guests cannot read other files in the served directory.
STORY_SUFFIXES = (".trl",)
SIDECAR_SUFFIXES = (".yml", ".yaml")


class Files:
    def __init__(self) -> None:
        self.texts: dict[str, str | None] = {}
        self._sources: dict[str, Source] = {}
        self._sidecars: dict[str, tuple[str, Yaml | YamlError]] = {}

    def find_changes(self, files: Mapping[str, str | None]) -> dict[str, str | None]:
        """Return the normalized entries of `files` that differ from `texts`."""
        for path, text in files.items():
            check_size(path, text or "")
        normalized = {normpath(path): text and normalize_text(text) for path, text in files.items()}
        return {path: text for path, text in normalized.items() if self.texts.get(path, False) != text}

    def apply_changes(self, changes: dict[str, str | None]) -> None:
        for path in changes:
            self._sources.pop(path, None)
            self._sidecars.pop(path, None)
        self.texts.update(changes)

    def get_source(self, path: str) -> Source:
        if path not in self._sources:
            self._sources[path] = Source(path, self.texts[path] or "")
        return self._sources[path]

    def get_sidecar(self, path: str, corpus: Corpus) -> Yaml | YamlError:
        if (text := self.texts.get(path)) is None:
            text = corpus.texts[path]
        if path not in self._sidecars or self._sidecars[path][0] != text:
            self._sidecars[path] = text, try_parse_yaml(text)
        return self._sidecars[path][1]


def get_candidate_paths(import_path: str, importer: str, suffixes: tuple[str, ...]) -> list[str]:
    """Return the paths to try, in order: relative to `importer`, then to the served directory."""
    import_path = import_path.replace("\\", "/")
    if re.match(r"/|\w+:", import_path) or "\0" in import_path or not import_path.lower().endswith(suffixes):
        return []
    directories = [dirname(importer), ""]
    if suffixes is SIDECAR_SUFFIXES:
        directories += [join(dirname(importer), "prose"), "trl/prose"]
    paths = (normpath(join(directory, import_path)) for directory in directories)
    return [path for path in dict.fromkeys(paths) if not path.startswith(("../", "/"))]
