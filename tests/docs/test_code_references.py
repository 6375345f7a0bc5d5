"""Every path and symbol that the contributors' pages name in a code span exists in the repository."""

import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("docs/contributing/*.md")), ROOT / "mcp_client/README.md"]
SKIPPED_DIRECTORY = re.compile(r"\..*|__pycache__|node_modules|static|generated|dist")
# Paths that the scripts or a running relay create.
GENERATED_PATHS = {
    ".venv/bin/pytest",
    "dist/",
    "web/src/generated/",
    "relay/troperoom_relay/static/",
    "corpora/",
}
PATH_PATTERN = re.compile(r"[\w.-]+/[\w./-]*|[\w.-]+\.(?:py|tsx?|js|json|md|toml|css)")
SYMBOL_PATTERN = re.compile(r"([A-Za-z_]\w*(?:\.\w+)*)(?:\(.*\))?")


@cache
def list_repository_paths():
    paths = []
    for directory, subdirectories, file_names in ROOT.walk():
        subdirectories[:] = [name for name in subdirectories if not SKIPPED_DIRECTORY.fullmatch(name)]
        paths += [(directory / name).relative_to(ROOT).as_posix() for name in file_names]
    return paths


@cache
def read_sources():
    """Return the code of each Python and TypeScript file by path, without comments and docstrings."""
    paths = [path for path in list_repository_paths() if path.endswith((".py", ".ts", ".tsx", ".js"))]
    comment = re.compile(r'^\s*(?:""".*?"""|/\*.*?\*/|(?:#|//)[^\n]*)', re.DOTALL | re.MULTILINE)
    return {path: comment.sub("", (ROOT / path).read_text()) for path in paths if "tests/docs/" not in path}


def path_exists(reference):
    """`reference` names a file or a directory, and may omit leading directories."""
    is_listed = any(f"/{reference.rstrip('/')}/" in f"/{path}/" for path in list_repository_paths())
    return is_listed or reference in GENERATED_PATHS


def symbol_exists(reference):
    """Return whether one source file contains every part of the dotted name, in its code or its path."""
    patterns = [re.compile(rf"\b{part}\b") for part in reference.split(".")]
    return any(
        all(pattern.search(path) or pattern.search(code) for pattern in patterns)
        for path, code in read_sources().items()
        if reference.rpartition(".")[2] in path + code
    )


def find_missing_references(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    spans = {
        child.content for token in tokens for child in token.children or () if child.type == "code_inline"
    }
    paths = {word for span in spans for word in span.split() if PATH_PATTERN.fullmatch(word)}
    symbols = {match[1] for span in spans - paths if (match := SYMBOL_PATTERN.fullmatch(span))}
    missing_paths = [path for path in paths if not path_exists(path)]
    return sorted(missing_paths + [symbol for symbol in symbols if not symbol_exists(symbol)])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_named_path_and_symbol_exists(page):
    assert find_missing_references(page.read_text()) == []


def test_every_test_file_and_script_that_the_manual_names_exists():
    manual = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*/*.md")])
    paths = set(re.findall(r"(?<=[ `])(?:tests|scripts|deploy)/[\w./-]*[a-z]\b", manual))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_a_missing_path_or_symbol_is_reported():
    markdown = (
        "`scripts/run` `scripts/ru` `run absent.py` `absent/` `Workspace.call` `Workspace.absent_method()`"
    )
    expected = ["Workspace.absent_method", "absent.py", "absent/", "scripts/ru"]
    assert find_missing_references(markdown) == expected
