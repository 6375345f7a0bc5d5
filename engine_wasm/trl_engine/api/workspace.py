"""The engine's entry point: it holds a corpus, a story and its files, and runs methods on them."""

from collections.abc import Mapping, Sequence
from posixpath import normpath
from typing import Any

from trl_engine.api.garbage_collection import run_without_gc
from trl_engine.api.methods import METHODS
from trl_engine.errors import EngineError
from trl_engine.model.corpus import Corpus, check_size
from trl_engine.model.files import Files
from trl_engine.model.story import Cache, Story
from trl_engine.results import CorpusProblem, LoadResult
from trl_engine.spelling import build_not_found_error
from trl_engine.syntax.source import Source, normalize_text

_MAX_CACHED_RESULTS = 32
_JsonObject = Mapping[str, Any]


class Workspace:
    def __init__(self) -> None:
        self._corpus = Corpus([], {})
        self._files = Files()
        self._cache = Cache()
        self._path, self._text = "story.trl", ""
        self._source: Source | None = None
        self._story: Story | None = None
        self._results: dict[str, dict[str, Any]] = {}

    def load_corpus(self, files: Sequence[_JsonObject], manifest: _JsonObject | None = None) -> LoadResult:
        """Replace the corpus. If loading fails, the previous corpus stays in use."""
        try:
            corpus = run_without_gc(lambda: Corpus(files, manifest or {}))
            if not any(source.declarations or source.kinds for source in corpus.sources):
                raise EngineError("empty_corpus", "There is no prelude, concept, module or trope under trl/.")
        except EngineError as error:
            problem = CorpusProblem(severity="error", code=error.code, path="", line=0, message=error.message)
            return {"ok": False, "count": 0, "errors": [problem]}
        self._invalidate_story()
        self._corpus = corpus
        return {"ok": True, "count": len(corpus.tropes), "errors": corpus.problems}

    def set_story(self, path: str, text: str) -> None:
        path, text = normpath(path), normalize_text(text)
        if (path, text) != (self._path, self._text):
            self._invalidate_story()
            self._path, self._text = path, text

    def set_files(self, files: Mapping[str, str | None]) -> None:
        """Add or refresh imported files and sidecars. None means that the file does not exist."""
        if changes := self._files.find_changes(files):
            self._invalidate_story()
            self._files.apply_changes(changes)

    def _invalidate_story(self) -> None:
        if self._story and not self._cache.previous_version:
            self._cache.previous_version = self._story, self._results
        self._story, self._results = None, {}

    def get_story(self) -> Story:
        if self._story is None:
            check_size(self._path, self._text)
            self._source = Source(self._path, self._text, self._source)
            self._story = Story(self._source, self._corpus, self._files, self._cache)
        return self._story

    def call(self, method: str, args: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return the unpaged result of `method`. It is cached, so the caller must not mutate it."""
        if method not in METHODS:
            raise EngineError("unknown_method", build_not_found_error("method", method, METHODS).message)
        arguments = METHODS[method].validate_arguments(args or {})
        key = repr((method, arguments))
        if key not in self._results:
            result = run_without_gc(lambda: METHODS[method].import_function()(self.get_story(), **arguments))
            if len(self._results) >= _MAX_CACHED_RESULTS:
                del self._results[next(iter(self._results))]
            self._results[key] = result
        return self._results[key]


def try_corpus(_: Story, files: Sequence[_JsonObject], manifest: _JsonObject | None = None) -> LoadResult:
    """Report whether a corpus would load, without replacing the corpus in use."""
    return Workspace().load_corpus(files, manifest)
