"""Terminal output. Stories and corpora are untrusted, so their control characters are replaced."""

import json
import re
import sys
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import TextIO

# A line is made of parts: plain text, or text and a rich style.
Part = str | tuple[str, str]
Line = list[Part]
Lines = Iterable[Line]

# Control characters, lone surrogates, and the marks that reorder a line.
_UNSAFE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Replace each character that a terminal would interpret with one visible character."""
    return _UNSAFE.sub(lambda match: " " if match[0] == "\n" else "\ufffd", text)


def print_lines(lines: Lines, stream: TextIO | None = None) -> None:
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    console = Console(file=stream)
    encoding, styled = console.encoding, console.color_system is not None
    parts = []
    for line in lines:
        for part in line:
            text, style = (part, "none") if isinstance(part, str) else part
            parts.append((sanitize_text(text), style if styled else "none"))
        parts.append(("\n", "none"))
    # Rich's cost is per segment, so adjacent parts with the same style are merged.
    segments = [
        Segment(
            "".join(text for text, _ in run).encode(encoding, "replace").decode(encoding), Style.parse(style)
        )
        for style, run in groupby(parts, key=itemgetter(1))
    ]
    console.print(Segments(segments), end="", crop=False)


def print_source(text: str) -> None:
    """Print source text: unchanged and as UTF-8 to a pipe or file, and sanitized to a terminal."""
    if sys.stdout.isatty():
        print_lines([line] for line in text.removesuffix("\n").split("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def print_json(result: object) -> None:
    print(json.dumps(result))


def print_error(message: str, label: str = "error") -> None:
    print_lines([[(f"{label}: ", "bold red" if label == "error" else "yellow"), message]], sys.stderr)
