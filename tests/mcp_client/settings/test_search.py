import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from bench.tool_search import list_sizes, search_all
from troperoom_mcp.policy.ranking import Ranker
from troperoom_mcp.settings.schema import SUGGESTED_SEARCH_MODEL
from troperoom_mcp.tools.catalogue import TOOLS
from troperoom_mcp.tools.common.definition import ALL_TRANSPORTS
from troperoom_mcp.tools.common.listing import describe_tool
from troperoom_protocol.errors import AppError

ROOT = Path(__file__).parents[3]
needs_search_extra = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not find_spec("fastembed"),
    reason="onnxruntime, which the search extra needs, has no build for this Python",
)


async def test_the_right_tool_is_in_the_top_five():
    rows = [row for row in await search_all() if row["set"] != "later"]
    assert len(rows) >= 60
    assert sum(row["tool"] in row["found"] for row in rows) / len(rows) >= 0.9


def test_a_tool_is_found_by_its_name():
    tools = [describe_tool(tool, "local") for tool in TOOLS.values()]
    assert [Ranker().rank_tools(tool.name, tools)[0] for tool in tools] == tools


@pytest.mark.parametrize("transport", ALL_TRANSPORTS)
def test_the_list_is_four_times_smaller(transport):
    full_size, lazy_size = list_sizes(transport)
    assert full_size >= 4 * lazy_size


@needs_search_extra
def test_an_embedding_model_finds_tools_that_share_no_term_with_the_query(settings_paths):
    script = f"""
import asyncio
from bench.tool_search import search_all
for model in (None, {SUGGESTED_SEARCH_MODEL!r}):
    rows = asyncio.run(search_all(model))
    for later in (False, True):
        hits = [row["tool"] in row["found"] for row in rows if (row["set"] == "later") == later]
        print(sum(hits) / len(hits))
"""
    # The hub's library reads its cache directory on import, so this needs a new process.
    env = os.environ | {"HF_HOME": str(settings_paths.home / "models")}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env, text=True)
    _, lexical_later, embedded, embedded_later = map(float, output.split())
    assert embedded >= 0.9
    assert embedded_later > lexical_later + 0.2


@needs_search_extra
def test_a_model_that_cannot_be_used_is_named(settings_paths):
    with pytest.raises(
        AppError, match=f"cannot load {settings_paths.project_directory}: it lacks tokenizer.json"
    ):
        Ranker(str(settings_paths.project_directory))


def test_a_missing_search_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "troperoom_mcp.policy.embedding", raising=False)
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(AppError, match=r"pip install .*\[search\]"):
        Ranker(SUGGESTED_SEARCH_MODEL)
