"""The engine's bundled data: the starter corpus, example stories and the language primer."""

from pathlib import Path

_HERE = Path(__file__).parent


def get_starter_corpus_directory() -> Path:
    """Return the directory that contains the starter corpus's `trl/`."""
    return _HERE / "starter"


def get_examples_directory() -> Path:
    return _HERE / "examples"


def read_primer() -> str:
    """A short guide to TropeLang, in Markdown, for a reader who has never seen it."""
    return (_HERE / "primer.md").read_text(encoding="utf-8")
