"""Splits a block into tokens, and a file into blocks that can be parsed independently."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from trl_engine.spelling import format_hint
from trl_engine.syntax.tree import Problem, QuickFix

# `\w` leaves out combining marks, which decomposed accents and several scripts need.
NAME = r"[^\W\d][\w\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e\u3099\u309a]*+"
# A quote that looks like an opening quote never closes a string from an earlier line. One missing quote
# therefore does not swap strings and code in the rest of the file.
_STRING = (
    r'"""(?>[\s\S]*?(?="""(?!")))(?<!inline=)(?<!inline = )"""'
    r'|"(?!"")(?:[^"\\\n]*+(?:\\.[^"\\\n]*+)*"|[^"\n]*+"|[^"]*+(?<![\s=(\[:])"(?=[\s,)\]]|\Z))'
)
_OPEN_STRING = r'"""(?:[^\n]|\n(?![ \t]*+[)}]))*|"[^\n]*+'
_CURLY = "“”„‘’«»"
_OPERATOR = r"\.\.\.|!--|->|--|><|!>|!@|!=|==|<=|>=|<<|>>|~>|~~|@@|[-+~?!><@=:,{}\[\]()*|.\#%&^]"
_TOKEN = re.compile(
    r"([\s\ufeff\u200b]*+(?://[^\n]*+[\s\ufeff\u200b]*+)*)"
    rf"(?:(\$?{NAME}|-?[0-9]++(?:\.[0-9]++)?|{_OPERATOR}|{_STRING}|\Z)"
    rf"|({_OPEN_STRING}|[“”„«][^“”»\"\n]*+[“”»\"]?|[‘'][^‘’'\n]*+[’']|[\s\S]))"
)
_HEADER = r'[ \t]*+(?:beat|scene|act|arc|rule)[ \t]++[\w"][^\n{]*+\{'
_BLOCK = re.compile(rf'(?:[^"/\n]++|\n(?!{_HEADER})|//[^\n]*+|{_STRING}|{_OPEN_STRING}|/)*\n?')
_LOOKALIKES = {"—": "--", "–": "--", "→": "->", "…": "...", ";": ""}
_LOOKAHEAD = 5
# Tokenizing stops after this many invalid tokens, because the text is not TropeLang.
_MAX_INVALID_TOKENS = 10_000


class Tokens(NamedTuple):
    """Parallel lists, padded with empty tokens. `gaps` has the whitespace and comments before each."""

    texts: list[str]
    gaps: list[str]
    starts: list[int]
    ends: list[int]
    problems: list[Problem]


def split_blocks(text: str, start: int = 0) -> Iterator[str]:
    """Split `text` before each line that opens a scope or a rule."""
    return filter(None, map(re.Match.group, _BLOCK.finditer(text, start)))


def is_name(token: str) -> bool:
    first = token[:1]
    return first.isalpha() or first == "_"


def is_number(token: str) -> bool:
    return token[-1:].isdecimal() and (token[0] == "-" or token[0].isdecimal())


def unquote_string(token: str) -> str:
    return token[3:-3] if token.startswith('"""') else token[1:-1].replace('\\"', '"')


def tokenize(text: str) -> Tokens:
    matches: list[tuple[str, str, str]] = _TOKEN.findall(text)
    parts = list(chain.from_iterable(matches))
    offsets = list(accumulate(map(len, parts)))
    tokens = Tokens(parts[1::3], parts[0::3], offsets[0::3], offsets[2::3], [])
    if any(parts[2::3]):
        tokens = _repair_tokens(tokens, parts[2::3])
    if not text.isascii():
        tokens.texts[:] = [unicodedata.normalize("NFC", token) for token in tokens.texts]
    tokens.texts.extend([""] * _LOOKAHEAD)
    tokens.gaps.extend([""] * _LOOKAHEAD)
    tokens.starts.extend([len(text)] * _LOOKAHEAD)
    tokens.ends.extend([len(text)] * _LOOKAHEAD)
    return tokens


def _repair_tokens(raw: Tokens, invalid_texts: list[str]) -> Tokens:
    """Report each invalid token, and replace it with the token that was probably intended."""
    repaired = Tokens([], [], [], [], [])
    pending_gap = ""
    for text, gap, start, end, invalid in zip(
        raw.texts, raw.gaps, raw.starts, raw.ends, invalid_texts, strict=True
    ):
        if invalid:
            text, problem = _diagnose_token(invalid, start, end)
            repaired.problems.append(problem)
            if len(repaired.problems) > _MAX_INVALID_TOKENS:
                break
            if not text:
                pending_gap = "\n" if "\n" in gap else pending_gap
                continue
        repaired.texts.append(text)
        repaired.gaps.append(pending_gap + gap)
        repaired.starts.append(start)
        repaired.ends.append(end)
        pending_gap = ""
    return repaired


def _diagnose_token(invalid: str, start: int, end: int) -> tuple[str, Problem]:
    if invalid.startswith('"""'):
        message = 'This `"""` string is never closed.'
        return '""', Problem("error", "unclosed-string", message, start, start + 3)
    curly = invalid[0] in _CURLY or (invalid[0] == '"' and "”" in invalid)
    if curly or (invalid[0] == "'" and len(invalid) > 1):
        inside = invalid[1:].rpartition("”")[0] if invalid[0] == '"' else invalid[1:].rstrip(_CURLY + "\"'")
        end = min(end, start + len(inside) + 2)
        code = "curly-quotes" if curly else "single-quotes"
        subject = "Curly quotes (“ ” ‘ ’)" if curly else "Single quotes"
        message = f'{subject} do not make a string. Use straight double quotes (").'
        fix = QuickFix("Use straight double quotes", start, end, f'"{inside}"')
        return f'"{inside}"', Problem("error", code, message, start, end, fix)
    if invalid[0] == '"':
        end_offset = start + max(1, len(invalid.rstrip(" \t)]},")))
        fix = QuickFix("Close the string", end_offset, end_offset, '"')
        return '""', Problem("error", "unclosed-string", "This string is never closed.", start, end, fix)
    if invalid == "$":
        return "$_", Problem("error", "missing-name", "`$` needs a variable name after it.", start, end)
    if invalid == "/":
        return "", Problem("error", "bad-character", "A comment starts with `//`.", start, end)
    label = f"`{invalid}`" if invalid.isprintable() else f"U+{ord(invalid):04X}"
    replacement = _LOOKALIKES.get(invalid, "")
    fix = QuickFix(f"Change to {replacement}" if replacement else "Remove it", start, end, replacement)
    message = f"The character {label} has no meaning here.{format_hint(replacement)}"
    return replacement, Problem("error", "bad-character", message, start, end, fix)
