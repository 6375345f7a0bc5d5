"""The served manual and the llms files."""

import re
from urllib.parse import urldefrag, urljoin

import pytest

from troperoom_mcp.tools.catalogue import TOOLS
from troperoom_relay.extensions.manual import pages

PAGE_PATHS = sorted(pages.DOCS_DIRECTORY.rglob("*.md"))
# The addresses that release 0.1.0 served. Its /llms.txt, tool descriptions and Studio link to them.
RELEASED_PAGES = """architecture assistants built-in-agent command-line configuration corpora deployment
editor engine google-drive language live-sessions local-agents performance playtesting review security
settings studio tools""".split()  # noqa: SIM905
RELEASED_FILES = {
    "/manual": "text/html",
    "/manual/": "text/html",
    "/manual/manual.css": "text/css",
    "/manual/studio.png": "image/png",
    "/llms.txt": "text/plain",
    "/llms-full.txt": "text/plain",
    "/llms-small.txt": "text/plain",
}


def test_every_released_address_is_served_without_a_redirect(shared_relay):
    expected_types = RELEASED_FILES.copy()
    for name in RELEASED_PAGES:
        expected_types |= {f"/manual/{name}": "text/html", f"/manual/{name}.md": "text/plain"}
    for address, expected_type in expected_types.items():
        response = shared_relay.anonymous.get(address)
        assert response.status_code == 200, address
        assert response.headers["content-type"].startswith(expected_type), address


def test_every_page_is_listed_and_every_tool_has_an_anchor(shared_relay):
    get = shared_relay.anonymous.get
    names = {path.stem for path in PAGE_PATHS}
    assert set(re.findall(r'href="/manual/([\w-]+)"', get("/manual").text)) == names
    for name in names:
        response = get(f"/manual/{name}")
        assert "<h1 " in response.text and "default-src 'none'" in response.headers["content-security-policy"]
    assert set(re.findall(r'id="(trl_\w+)"', get("/manual/tools").text)) == TOOLS.keys()


@pytest.mark.parametrize("name", ["nothing", "..%2FREADME.md", "pages.py", "*.png", "%00"])
def test_a_name_that_is_not_in_the_manual_is_not_found(shared_relay, name):
    assert shared_relay.anonymous.get(f"/manual/{name}").status_code == 404


def test_every_link_in_the_served_html_and_markdown_resolves(shared_relay):
    get = shared_relay.anonymous.get
    links = set()
    for path in PAGE_PATHS:
        html_address, markdown_address = f"/manual/{path.stem}", f"/manual/{path.name}"
        html = get(html_address).text
        assert "<a>" not in html, path
        links |= {urljoin(html_address, link) for link in re.findall(r'(?:href|src)="([/#][^"]*)"', html)}
        markdown_links = re.findall(r"]\((?!https?:|#)([^)#]+)", get(markdown_address).text)
        links |= {urljoin(markdown_address, link) for link in markdown_links}
    responses = {address: get(address) for address in {urldefrag(link).url for link in links}}
    for address, anchor in map(urldefrag, links):
        assert responses[address].status_code == 200, address
        assert not anchor or f'id="{anchor}"' in responses[address].text, (address, anchor)


def test_the_llms_files_contain_the_pages(shared_relay):
    get = shared_relay.anonymous.get
    index, full, small = (get(f"/llms{size}.txt").text for size in ("", "-full", "-small"))
    assert index.startswith("# Troperoom\n\n> ")
    for path in PAGE_PATHS:
        address = f"{shared_relay.url}/manual/{path.name}"
        markdown = get(address).text
        assert re.sub(r"]\(.*?\)", "", markdown) == re.sub(r"]\(.*?\)", "", path.read_text())
        assert f"({address})" in index
        assert markdown.strip() in full and markdown.partition("\n")[0] in small
    assert "### trl_edit" in small and len(small) < len(full)


def test_html_in_a_page_is_escaped():
    markdown = "# <b>T</b>\n\n<script>x</script> [a](javascript:x) [b](tools.md#trl_find)\n\n|a|\n|-:|\n|1|\n"
    html = pages.render_page(pages.Page("t", "Guide", "<b>T</b>", "", markdown), {})
    assert not re.search(r'<script|<b>|href="javascript|style=', html)
    assert 'href="/manual/tools#trl_find"' in html
