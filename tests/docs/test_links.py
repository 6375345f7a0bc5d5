"""Links between the repository's Markdown files, and references to docs/ from other files."""

import re
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS_FILES = sorted(path for path in (ROOT / "docs").rglob("*") if path.is_file())
PAGES = [path for path in DOCS_FILES if path.suffix == ".md"]
MARKDOWN_FILES = [*PAGES, *ROOT.glob("*.md"), *ROOT.glob("[a-z]*/README.md")]
SOURCE_PATTERNS = ["[a-z]*/troperoom_*/**/*.py", "*/trl_engine/**/*.py", "troperoom/**/*.py", "tests/**/*.py"]
SOURCE_PATTERNS += ["web/src/**/*.ts*", "scripts/*", "deploy/*", "bench/*.py"]
PARSER = MarkdownIt("commonmark").enable("table")


def list_link_targets(path):
    children = [child for token in PARSER.parse(path.read_text()) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in children]
    return [target for target in targets if target and not target.startswith(("https:", "http:"))]


def list_anchors(path):
    """Return the anchors that GitHub generates for the headings in `path`."""
    tokens = PARSER.parse(path.read_text())
    headings = [
        tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"
    ]
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def resolve_link(source_path, target):
    relative_path, _, anchor = target.partition("#")
    return (source_path.parent / relative_path).resolve() if relative_path else source_path.resolve(), anchor


@pytest.mark.parametrize("path", MARKDOWN_FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_link_and_anchor_exists(path):
    broken_links = []
    for target in list_link_targets(path):
        target_path, anchor = resolve_link(path, target)
        if not target_path.exists() or (anchor and anchor not in list_anchors(target_path)):
            broken_links.append(target)
    assert broken_links == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    linked_paths = {resolve_link(readme, target)[0] for target in list_link_targets(readme)}
    assert [path for path in PAGES if path.resolve() not in linked_paths] == []


def test_file_names_are_unique_because_the_relay_serves_files_by_name():
    assert [name for name, count in Counter(path.name for path in DOCS_FILES).items() if count > 1] == []


def test_every_docs_path_in_source_files_exists():
    paths = [path for pattern in SOURCE_PATTERNS for path in ROOT.glob(pattern) if path.is_file()]
    references = {
        (str(path.relative_to(ROOT)), reference)
        for path in [*paths, *MARKDOWN_FILES]
        for reference in re.findall(r"\bdocs/[\w./-]+\.(?:md|json|png)\b", path.read_text())
    }
    assert references
    assert [(source, reference) for source, reference in references if not (ROOT / reference).exists()] == []
