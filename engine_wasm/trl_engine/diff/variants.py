"""The `diff` and `preview` methods, which analyse other texts with the story's corpus and imports."""

from trl_engine import limits
from trl_engine.diff.comparison import compare_summaries
from trl_engine.diff.renames import find_renames
from trl_engine.diff.results import DiffResult
from trl_engine.diff.summary import StorySummary
from trl_engine.errors import EngineError
from trl_engine.model.corpus import check_size
from trl_engine.model.story import Cache, Story
from trl_engine.syntax.source import Source, normalize_text


def diff_texts(story: Story, before: str | None = None, after: str | None = None) -> DiffResult:
    """Compare two texts. `before` and `after` each default to the story's current text."""
    old, new = _build_variant(story, before), _build_variant(story, after)
    unknown = (path for path in old.needed_paths | new.needed_paths if path not in story.files.texts)
    unread = [path for path in unknown if path.endswith(".trl") and path not in story.needed_paths]
    renames = find_renames(old, new)
    old_summary = StorySummary(old, renames) if renames else old.get_cached(StorySummary)
    return compare_summaries(old_summary, new.get_cached(StorySummary), renames, unread)


def preview_edits(story: Story, edits: list[object]) -> DiffResult:
    """Each edit is `{old, new, all}`, and applies to the result of the last. An empty `old` appends."""
    text = story.source.text
    for edit in edits:
        text = apply_edit(story, text, edit)
    return diff_texts(story, after=text)


def apply_edit(story: Story, text: str, edit: object) -> str:
    match edit:
        case {"old": "", "new": str(new)}:
            on_a_new_line = not text or text.endswith("\n") or new.startswith("\n")
            return text + (new if on_a_new_line else "\n" + new)
        case {"old": str(old), "new": str(new), **rest}:
            return _replace_text(story, text, old, new, rest.get("all") is True)
    raise EngineError("bad_argument", "Each edit must have `old` and `new`, both text.")


def _replace_text(story: Story, text: str, old: str, new: str, replace_all: bool) -> str:
    matches = text.count(old)
    if not matches or (matches > 1 and not replace_all):
        code = "ambiguous_match" if matches else "no_match"
        raise EngineError(code, f"The text to replace is in the story {matches} times. Read it again.")
    if (size := len(text) + matches * (len(new) - len(old))) > limits.FILE_CHARACTERS:
        raise EngineError("too_large", f"{story.source.path} would have {size:,} characters: too many.")
    return text.replace(old, new)


def _build_variant(story: Story, text: str | None) -> Story:
    if text is None or (text := normalize_text(text)) == story.source.text:
        return story
    check_size(story.source.path, text)
    # Variants use a separate cache, so that they do not evict the entries of the story itself.
    cache = story.cache.get_or_compute("variants", None, Cache)
    return Story(Source(story.source.path, text, story.source), story.corpus, story.files, cache)
