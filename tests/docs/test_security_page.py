import re
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_each_test_that_the_security_page_names_exists():
    page = (TESTS.parent / "docs/reference/security.md").read_text()
    rows = re.findall(r"\| (`[\w/]+/test_.*`) \| (`.*`) \|$", page, re.MULTILINE)
    assert rows
    for files, names in rows:
        source = "".join((TESTS / file).read_text() for file in re.findall("`(.*?)`", files))
        assert [name for name in re.findall("`(.*?)`", names) if f"def test_{name}" not in source] == []
