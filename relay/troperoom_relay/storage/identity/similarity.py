"""Whether two texts are revisions of one story."""

import re
from collections.abc import Hashable, Iterator, Set

_WORD = re.compile(r"\w+")
# Unrelated stories share these lines, so they are no evidence.
_BOILERPLATE = re.compile(r"import\b.*|(?:act|scene|beat)?[\W\d]*")
_MIN_SHARED_FRACTION = 0.5
_MIN_EXCERPT_FRACTION = 0.9
_MAX_RENAMED_FRACTION = 0.2
_MIN_PHRASE_COUNT = 8
_PHRASE_SAMPLE_LENGTH = 100_000


def has_content(text: str) -> bool:
    return any(not _BOILERPLATE.fullmatch(line.strip()) for line in text.split("\n"))


def is_revision_of(earlier: str, later: str) -> bool:
    """Whether `later` keeps half of `earlier`, or is an excerpt of it with next to nothing added."""
    return _is_mostly_retained(earlier, later) or _is_retained_ignoring_names(earlier, later)


def _is_retained_ignoring_names(earlier: str, later: str) -> bool:
    """One name that is replaced throughout can change most lines and phrases of a story."""
    earlier, later = earlier[:_PHRASE_SAMPLE_LENGTH], later[:_PHRASE_SAMPLE_LENGTH]
    earlier_words, later_words = set(_WORD.findall(earlier)), set(_WORD.findall(later))
    removed, added = earlier_words - later_words, later_words - earlier_words
    if not 0 < len(added) <= len(removed) <= _MAX_RENAMED_FRACTION * len(earlier_words):
        return False
    renamed = removed | added

    def mask_names(text: str) -> str:
        return _WORD.sub(lambda word: "_" if word[0] in renamed else word[0], text)

    return _is_mostly_retained(mask_names(earlier), mask_names(later))


def _is_mostly_retained(earlier: str, later: str) -> bool:
    return any(
        retained_fraction >= _MIN_SHARED_FRACTION or old_fraction >= _MIN_EXCERPT_FRACTION
        for retained_fraction, old_fraction in _measure_overlaps(earlier, later)
    )


def is_similar(first: str, second: str) -> bool:
    """Whether half of either text is in the other."""
    return any(max(fractions) >= _MIN_SHARED_FRACTION for fractions in _measure_overlaps(first, second))


def _measure_overlaps(first: str, second: str) -> Iterator[tuple[float, float]]:
    """Yield the fraction of each text that is in the other: by lines, then by three-word phrases."""
    yield _measure_overlap(_collect_lines(first), _collect_lines(second))
    first_phrases, second_phrases = _collect_phrases(first), _collect_phrases(second)
    if min(len(first_phrases), len(second_phrases)) >= _MIN_PHRASE_COUNT:
        yield _measure_overlap(first_phrases, second_phrases)


def _measure_overlap(first: Set[Hashable], second: Set[Hashable]) -> tuple[float, float]:
    # A generator releases the GIL between items. A set intersection would not.
    shared_count = sum(item in second for item in first)
    return shared_count / (len(first) or 1), shared_count / (len(second) or 1)


def _collect_lines(text: str) -> set[str]:
    return {"".join(line.split()) for line in text.split("\n") if not _BOILERPLATE.fullmatch(line.strip())}


def _collect_phrases(text: str) -> set[tuple[str, str, str]]:
    lines = (
        line for line in text[:_PHRASE_SAMPLE_LENGTH].split("\n") if not _BOILERPLATE.fullmatch(line.strip())
    )
    words = [word for line in lines for word in _WORD.findall(line)]
    return set(zip(words, words[1:], words[2:], strict=False))
