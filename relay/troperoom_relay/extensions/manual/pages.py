"""Reads the pages in docs/, and renders them as HTML and as text files for assistants.

A file's address is `/manual/NAME` whichever directory of docs/ holds it. File names must therefore be unique,
and moving a page to another section does not change its address.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel contains a copy of docs/ in this package. A checkout has the original in its root.
_BUNDLED_DOCS = _PACKAGE_DIRECTORY / "docs"
DOCS_DIRECTORY = _BUNDLED_DOCS if _BUNDLED_DOCS.is_dir() else _PACKAGE_DIRECTORY.parents[3] / "docs"
_SECTIONS = ("guide", "reference", "contributing")
_FIRST_PAGE = "tutorial"
# llms-small.txt contains these pages in full, and only the first paragraph of the others.
_ASSISTANT_PAGES = ("tools", "language", "mcp", "local-agents")
_PRODUCT_SUMMARY = (
    "Troperoom is a live writing room for TropeLang (.trl) stories. People share a story in the browser, "
    "and their AI assistants read, analyse and edit it over MCP."
)
_LINK_DIRECTORY = re.compile(r"(?<=]\()(?:\.\./)?(?:\w+/)+")
_RELATIVE_LINK = re.compile(r"([\w.-]+?)(?:\.md)?(#.*)?")


@dataclass(frozen=True)
class Page:
    name: str
    section: str
    title: str
    first_paragraph: str
    markdown: str

    @property
    def summary(self) -> str:
        """The opening sentences of `first_paragraph`, without link markup."""
        plain_text = re.sub(r"\[([^]]*)]\([^)]*\)", r"\1", self.first_paragraph)
        sentences = re.match(r".{60,}?\.(?= [A-Z`])", plain_text)
        return sentences[0] if sentences else plain_text


def load_pages() -> dict[str, Page]:
    """Return the pages by name, ordered by section and then by title."""
    pages: list[Page] = []
    for section in _SECTIONS:
        section_pages = map(_read_page, (DOCS_DIRECTORY / section).glob("*.md"))
        pages += sorted(section_pages, key=lambda page: (page.name != _FIRST_PAGE, page.title.casefold()))
    return {page.name: page for page in pages}


def _read_page(path: Path) -> Page:
    markdown = _LINK_DIRECTORY.sub("", path.read_text(encoding="utf-8"))
    heading, _, body = markdown.partition("\n")
    paragraph = next((block for block in body.strip().split("\n\n") if block[:1] not in "#|"), "")
    title = heading.lstrip("# ")
    return Page(path.stem, path.parent.name.title(), title, " ".join(paragraph.split()), markdown)


def find_asset(name: str) -> Path | None:
    """Return the stylesheet, image or JSON Schema whose file name is `name`."""
    paths = [
        _PACKAGE_DIRECTORY / "manual.css",
        *DOCS_DIRECTORY.rglob("*.png"),
        *DOCS_DIRECTORY.rglob("*.json"),
    ]
    return next((path for path in paths if path.name == name), None)


def build_contents_page(pages: dict[str, Page]) -> Page:
    links = ", ".join(f"[llms{size}.txt](/llms{size}.txt)" for size in ("", "-small", "-full"))
    blocks = ["# Manual", _PRODUCT_SUMMARY, _format_index(pages.values(), ""), f"For assistants: {links}"]
    return Page("", "", "Manual", "", "\n\n".join(blocks))


def build_llms_index(origin: str) -> str:
    return _format_llms_file(
        _format_index(load_pages().values(), f"{origin}/manual/"),
        "## Optional",
        f"- [Short manual]({origin}/llms-small.txt): what an assistant needs to work on a story\n"
        f"- [Whole manual]({origin}/llms-full.txt): every page in one file",
    )


def build_llms_full(_origin: str) -> str:
    return _format_llms_file(*(page.markdown.strip() for page in load_pages().values()))


def build_llms_small(origin: str) -> str:
    pages = load_pages()
    full_pages = [pages.pop(name).markdown.strip() for name in _ASSISTANT_PAGES]
    excerpts = (
        f"# {page.title}\n\n{page.first_paragraph}\n\nIn full: {origin}/manual/{page.name}.md"
        for page in pages.values()
    )
    return _format_llms_file(*full_pages, *excerpts)


def _format_llms_file(*blocks: str) -> str:
    return "\n\n".join(["# Troperoom", f"> {_PRODUCT_SUMMARY}", *blocks]) + "\n"


def _format_index(pages: Iterable[Page], base_url: str) -> str:
    def format_entry(page: Page) -> str:
        return f"- [{page.title}]({base_url}{page.name}.md): {page.summary}\n"

    return _format_sections(pages, "## {section}\n\n{entries}\n", format_entry).strip()


def _format_sections(pages: Iterable[Page], template: str, format_entry: Callable[[Page], str]) -> str:
    return "".join(
        template.format(section=section, entries="".join(map(format_entry, section_pages)))
        for section, section_pages in groupby(pages, lambda page: page.section)
    )


def render_page(page: Page, pages: dict[str, Page]) -> str:
    """Return `page` as an HTML document, with navigation links to `pages`."""

    def format_link(target: Page) -> str:
        current = " aria-current=page" if target is page else ""
        return f'<li><a href="/manual/{escape(target.name)}"{current}>{escape(target.title)}</a></li>'

    navigation = _format_sections(pages.values(), "<h2>{section}</h2><ul>{entries}</ul>", format_link)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(page.title)} · Troperoom</title><link rel="icon" href="data:,">'
        '<link rel="stylesheet" href="/manual/manual.css">'
        f"<main>{_render_markdown(page.markdown)}</main>"
        f'<nav aria-label="Manual"><a href="/manual">Troperoom manual</a>{navigation}</nav></html>'
    )


@cache
def _get_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # With `html` off, HTML markup in a page is rendered as text.
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _render_markdown(markdown: str) -> str:
    parser = _get_parser()
    tokens = parser.parse(markdown)
    anchor_counts: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        token.attrs.pop("style", None)  # The content security policy blocks inline column alignment.
        if token.type == "heading_open":
            heading = "".join(child.content for child in tokens[index + 1].children or ())
            anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            token.attrSet("id", f"{anchor}-{anchor_counts[anchor]}" if anchor_counts[anchor] else anchor)
            anchor_counts[anchor] += 1
        for child in token.children or ():
            _resolve_link(child)
    html: str = parser.renderer.render(tokens, parser.options, {})
    # An element that scrolls horizontally must be focusable with the keyboard.
    return html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">')


def _resolve_link(token: Token) -> None:
    """Replace a relative link or image source in `token` with its address under /manual."""
    if token.type == "image":
        token.attrSet("src", f"/manual/{token.attrs['src']}")
    elif token.type == "link_open":
        target = str(token.attrs["href"])
        if match := _RELATIVE_LINK.fullmatch(target):
            token.attrSet("href", f"/manual/{match[1]}{match[2] or ''}")
        elif not re.match(r"[#/]|https?:", target):
            del token.attrs["href"]  # The target is a repository file, which the relay does not serve.
