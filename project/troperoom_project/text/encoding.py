"""Decodes a file to LF text, and encodes it again in its original format. No encoding is guessed."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import webencodings

REPLACEMENT_CHARACTER = "\ufffd"
_BOM = "\ufeff"
_BOM_PREFIXES = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
# The Encoding Standard defines these two for browsers' internal use. Neither can store a story.
_PSEUDO_ENCODINGS = ("replacement", "x-user-defined")


class NotTextError(ValueError):
    """The bytes are not text in the encoding that applies to them."""


class AmbiguousEncodingError(NotTextError):
    """The bytes have no byte-order mark and are not valid in the encoding tried, so one must be named."""


class UnknownEncodingError(NotTextError):
    """The label names no supported encoding."""


class UnencodableTextError(ValueError):
    """The text holds a character that the file's encoding lacks."""


@dataclass(frozen=True)
class TextFormat:
    encoding: str = "utf-8"
    """The name of a Python codec."""
    bom: bool = False
    newline: str = "\n"

    @property
    def unmarked_encoding(self) -> str:
        """The encoding of a later revision of the file that has no byte-order mark."""
        return "utf-8" if self.bom else self.encoding


def lookup_encoding(label: str) -> webencodings.Encoding:
    """Accept a label of the WHATWG Encoding Standard, or the name of the Python codec behind one."""
    encoding = webencodings.lookup(label) or _get_encodings_by_codec().get(label.lower())
    if not encoding or encoding.name in _PSEUDO_ENCODINGS:
        raise UnknownEncodingError(
            f"{label!r} is not a known encoding; use a name such as windows-1252, windows-1251 or shift_jis"
        )
    return encoding


def decode_bytes(data: bytes, encoding: str | None = None) -> tuple[str, TextFormat]:
    """Return the text with LF line ends and no byte-order mark, and how it was stored.

    `encoding` applies to bytes that are ambiguous: a byte-order mark or valid non-ASCII UTF-8 overrides it.
    """
    has_bom = data.startswith(_BOM_PREFIXES)
    try:
        text, text_format = _decode_with_label(data, encoding, "strict")
    except UnicodeDecodeError as error:
        used = webencodings.decode(data[:3], lookup_encoding(encoding or "utf-8"))[1]
        preceding_text = _normalize_newlines(error.object[: error.start].decode(used.codec_info.name))
        position = f"line {preceding_text.count('\n') + 1} has the byte 0x{error.object[error.start]:02X}"
        cause = f"{position}, which is not valid {used.name.upper()}"
        if has_bom:
            raise NotTextError(f"it is marked as Unicode but is damaged: {cause}") from None
        if b"\0" not in data:
            raise AmbiguousEncodingError(cause) from None
    else:
        if "\0" not in text:
            return text, text_format
    raise NotTextError(
        "it holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark; save it as UTF-8"
    )


def decode_with_replacement(data: bytes, encoding: str | None = None) -> tuple[str, TextFormat]:
    """Like `decode_bytes`, with U+FFFD for each NUL and invalid byte. For display and comparison."""
    text, text_format = _decode_with_label(data, encoding, "replace")
    return text.replace("\0", REPLACEMENT_CHARACTER), text_format


def encode_text(text: str, format: TextFormat) -> bytes:
    """Return LF text as `format` stores it, or raise UnencodableTextError."""
    stored = (_BOM if format.bom else "") + text.replace("\n", format.newline)
    try:
        data = stored.encode(format.encoding)
        # Some codecs write a look-alike instead of failing: EUC-JP stores a yen sign as a backslash.
        if format.encoding.startswith("utf") or (read_back := data.decode(format.encoding)) == stored:
            return data
        index = next(i for i, character in enumerate(stored) if read_back[i : i + 1] != character)
    except UnicodeEncodeError as error:
        index = error.start
    except UnicodeDecodeError as error:
        index = len(error.object[: error.start].decode(format.encoding, "ignore"))
    index = min(index, len(stored) - 1)
    line, character = stored.count(format.newline, 0, index) + 1, stored[index]
    raise UnencodableTextError(
        f"line {line} has {character} (U+{ord(character):04X}), "
        f"which {lookup_encoding(format.encoding).name.upper()} cannot store"
    )


def _decode_with_label(data: bytes, label: str | None, errors: str) -> tuple[str, TextFormat]:
    encoding = lookup_encoding(label or "utf-8")
    if encoding is not webencodings.UTF8 and not data.isascii():
        with suppress(UnicodeDecodeError):
            return _decode_with_label(data, "utf-8", "strict")
    text, encoding = webencodings.decode(data, encoding, errors=errors)
    text_format = TextFormat(encoding.codec_info.name, data.startswith(_BOM_PREFIXES), _find_newline(text))
    return _normalize_newlines(text), text_format


@cache
def _get_encodings_by_codec() -> dict[str, webencodings.Encoding]:
    encodings = map(webencodings.lookup, sorted(set(webencodings.LABELS.values()), reverse=True))
    return {encoding.codec_info.name: encoding for encoding in encodings if encoding}


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _find_newline(text: str) -> str:
    """Return the most frequent line end."""
    pairs = text.count("\r\n")
    counts = {"\n": text.count("\n") - pairs, "\r\n": pairs, "\r": text.count("\r") - pairs}
    return max(counts, key=counts.__getitem__)
