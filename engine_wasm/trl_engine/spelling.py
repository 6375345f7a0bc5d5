"""Spelling suggestions, and the errors that include them."""

from collections.abc import Collection, Container, Iterable
from string import ascii_lowercase

from trl_engine.errors import EngineError

_MAX_NAME_LENGTH = 60


def find_near_word(word: str, known: Container[str]) -> str | None:
    """Return a word in `known` that is one edit from `word`. The cost is independent of `known`'s size."""
    if len(word) > _MAX_NAME_LENGTH:
        return None
    splits = [(word[:i], word[i:]) for i in range(len(word) + 1)]
    letters = ascii_lowercase + "_"
    variants = [word.lower(), word.capitalize()]
    variants += [a + b[:1].swapcase() + b[1:] for a, b in splits]
    variants += [a + b[1:2] + b[:1] + b[2:] for a, b in splits]
    variants += [a + letter + b for a, b in splits for letter in letters]
    variants += [a + b[1:] for a, b in splits]
    variants += [a + letter + b[1:] for a, b in splits for letter in letters]
    return next((variant for variant in filter(known.__contains__, variants) if variant != word), None)


def normalize_name(name: str) -> str:
    """Drop case and punctuation, so that "Chekhov's Gun", `chekhovs_gun` and `ChekhovsGun` are equal."""
    return "".join(filter(str.isalnum, name.casefold()))


def find_similar(word: str, known: Iterable[str], count: int = 5, cutoff: float = 0.7) -> list[str]:
    from difflib import get_close_matches

    normalized = normalize_name(word)[:_MAX_NAME_LENGTH]
    spellings: dict[str, str] = {}
    for name in sorted(known):
        spellings.setdefault(normalize_name(name), name)
    matches = get_close_matches(normalized, spellings, count, cutoff)
    matches += [key for key in spellings if normalized and normalized in key]
    return [spellings[key] for key in dict.fromkeys(matches)][:count]


def format_hint(*names: str | None) -> str:
    quoted = [f"`{name}`" for name in names if name]
    return f" Did you mean {' or '.join(quoted)}?" if quoted else ""


def build_not_found_error(category: str, word: str, known: Collection[str]) -> EngineError:
    advice = format_hint(*find_similar(word, known))
    if not advice and 0 < len(known) <= 25:
        advice = f" Choose from: {', '.join(known)}."
    return EngineError("not_found", f"There is no {category} `{word[:100]}`.{advice}")


def build_ambiguous_error(word: str, choices: Collection[str]) -> EngineError:
    listed = ", ".join(list(choices)[:20])
    return EngineError("ambiguous", f"`{word}` could mean {len(choices)} things. Choose one: {listed}.")
