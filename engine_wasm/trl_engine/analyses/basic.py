"""The methods that need no evaluation: `needs`, `engine_version`, `syntax` and `format`."""

from trl_engine.model.story import Story
from trl_engine.results import NeedsResult, TextResult, VersionResult
from trl_engine.syntax.formatter import format_source
from trl_engine.version import LANGUAGE_LEVEL, VERSION


def list_needed_paths(story: Story) -> NeedsResult:
    return {"paths": sorted(story.needed_paths)}


def get_engine_version(story: Story) -> VersionResult:
    manifest = story.corpus.manifest
    name = next(filter(None, map(manifest.get, ("display_name", "displayName", "name", "id"))), None)
    return {
        "engine": "trl-engine",
        "version": VERSION,
        "language_level": LANGUAGE_LEVEL,
        "corpus": str(name) if name else None,
        "corpus_version": str(manifest["version"]) if manifest.get("version") else None,
        "tropes": len(story.corpus.tropes),
    }


def get_primer(story: Story) -> TextResult:
    from trl_engine.data import read_primer

    return {"text": read_primer()}


def format_story(story: Story) -> TextResult:
    return {"text": format_source(story.source)}
