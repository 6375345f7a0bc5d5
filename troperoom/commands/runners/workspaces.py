"""Loads the engine's inputs from disk: a corpus, a story and the files that the story imports."""

from pathlib import Path
from typing import NamedTuple

from trl_engine import EngineError, Workspace
from trl_engine.data import get_starter_corpus_directory
from trl_engine.results import LoadResult
from troperoom.output.terminal import print_error
from troperoom.story_files import STDIN, StoryFile, read_story
from troperoom_project.corpus import Corpus, CorpusError, find_nearest_corpus, load_corpus
from troperoom_project.files.paths import match_stored_spelling


class LoadedCorpus(NamedTuple):
    workspace: Workspace
    corpus: Corpus
    result: LoadResult


def load_workspace(source: str | None, print_problems: bool = False) -> LoadedCorpus:
    """Load a corpus into a new workspace. `source` defaults to the one nearest the working directory."""
    corpus = load_corpus(_find_default_corpus(Path.cwd()) if source is None else source)
    workspace = Workspace()
    result = workspace.load_corpus(corpus.files, corpus.manifest)
    if not result["ok"]:
        raise CorpusError(f"Cannot use {corpus.source}. {result['errors'][0]['message']}")
    if print_problems:
        for problem in result["errors"]:
            print_error(f"{problem['path']}:{problem['line']}: {problem['message']}", problem["severity"])
    elif error_count := sum(problem["severity"] == "error" for problem in result["errors"]):
        message = f"The corpus {corpus.source} has errors ({error_count}); `troperoom selfcheck` lists them."
        print_error(message, "note")
    return LoadedCorpus(workspace, corpus, result)


def _find_default_corpus(directory: Path) -> str:
    return str(find_nearest_corpus(directory) or get_starter_corpus_directory())


class WorkspaceCache:
    """Opens one story after another, loading each corpus once."""

    def __init__(self, corpus: str | None) -> None:
        self._corpus = corpus
        self._workspaces: dict[tuple[str, Path], Workspace] = {}

    def open_story(self, story: StoryFile) -> Workspace:
        path = story.path.parent.resolve() / ("stdin.trl" if story.path == STDIN else story.path.name)
        source = _find_default_corpus(path.parent) if self._corpus is None else self._corpus
        root = _find_import_root(path)
        if (source, root) not in self._workspaces:
            self._workspaces[source, root] = load_workspace(source).workspace
        workspace = self._workspaces[source, root]
        workspace.set_story(path.relative_to(root).as_posix(), story.text)
        supplied: set[str] = set()
        while missing := set(workspace.call("needs")["paths"]) - supplied:
            workspace.set_files({name: _read_import(root / name) for name in missing})
            supplied |= missing
        return workspace


def _find_import_root(story: Path) -> Path:
    """Return the equivalent of the served directory: imports can be relative to it and cannot leave it."""
    if corpus := find_nearest_corpus(story.parent):
        return corpus.parent
    return Path.cwd() if story.is_relative_to(Path.cwd()) else story.parent


def _read_import(path: Path) -> str | None:
    """Return None only for a missing file. An analysis without a file that exists would be wrong."""
    path = match_stored_spelling(path)
    try:
        return read_story(path).text if path.is_file() else None
    except EngineError as error:
        raise EngineError(error.code, f"It imports {path}. {error.message}") from error
