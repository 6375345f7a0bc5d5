"""Word boundaries, at which a revert may cut the text."""

import unicodedata

# Past this length, a run of letters is data and not a word.
_MAX_WORD_LENGTH = 4096


def is_word_character(character: str) -> bool:
    """Letters, digits, combining marks, underscores and apostrophes count. The empty string does not."""
    return bool(character) and (character in "_'’" or unicodedata.category(character)[0] in "LMN")


def joins_word(left: str, right: str) -> bool:
    """Return whether the end of `left` and the start of `right` form one word when concatenated."""
    return is_word_character(left[-1:]) and is_word_character(right[:1])


def find_word_start(text: str, offset: int, lower_bound: int = 0) -> int:
    lower_bound = max(lower_bound, offset - _MAX_WORD_LENGTH)
    while offset > lower_bound and is_word_character(text[offset - 1]):
        offset -= 1
    return offset


def find_word_end(text: str, offset: int, upper_bound: int) -> int:
    upper_bound = min(upper_bound, offset + _MAX_WORD_LENGTH)
    while offset < upper_bound and is_word_character(text[offset]):
        offset += 1
    return offset
