"""Measures search_tools on the model-labelled requests, and how much lazy tools shrink the tool list.

python bench/tool_search.py [EMBEDDING_MODEL] [--misses tuning|test|later]
"""

import argparse
import asyncio
import csv
import json
from pathlib import Path
from statistics import median
from time import perf_counter

from troperoom_mcp.policy.toolbox import Toolbox
from troperoom_mcp.settings.schema import ToolPolicy
from troperoom_mcp.tools.catalogue import TOOLS, get_transport_tools
from troperoom_mcp.tools.common.definition import ALL_TRANSPORTS
from troperoom_mcp.tools.common.listing import describe_tool


def read_requests():
    with Path(__file__).with_name("tool_search_requests.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


async def search_all(model=None):
    """Each request for a tool in the catalogue, with the five tools found and the seconds taken."""
    policy = ToolPolicy(toolSearch=True, toolSearchModel=model)
    toolbox = Toolbox(policy, [describe_tool(tool, "local") for tool in TOOLS.values()])
    results = []
    for row in read_requests():
        if row["tool"] in TOOLS:
            started = perf_counter()
            result = json.loads(await toolbox.search_tools({"query": row["request"]}))
            found = [tool["name"] for tool in result["tools"]]
            results.append(row | {"found": found, "seconds": perf_counter() - started})
    return results


def list_sizes(transport):
    """The characters of the tool list, whole and lazy."""
    tools = [describe_tool(tool, transport) for tool in get_transport_tools(transport).values()]
    return [
        sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in listing)
        for listing in (tools, Toolbox(ToolPolicy(toolSearch=True), tools).list_visible_tools())
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--misses", choices=("tuning", "test", "later"))
    options = parser.parse_args()
    results = asyncio.run(search_all(options.model))
    print(f"{len(results)} of {len(read_requests())} requests name one of the {len(TOOLS)} tools")
    for part in ("tuning", "test", "later"):
        rows = [row for row in results if row["set"] == part]
        first, five = (sum(row["tool"] in row["found"][:n] for row in rows) for n in (1, 5))
        print(f"{part}: first {first}/{len(rows)}, top five {five}/{len(rows)} ({five / len(rows):.0%})")
    times = [row["seconds"] * 1000 for row in results]
    print(f"first search {times[0]:.0f} ms, then {median(times[1:]):.1f} ms")
    for transport in ALL_TRANSPORTS:
        whole, lazy = list_sizes(transport)
        print(f"{transport} tool list: {whole} -> {lazy} characters ({whole / lazy:.1f} times smaller)")
    for row in results:
        if row["set"] == options.misses and row["tool"] not in row["found"]:
            print(f"missed {row['tool']}: {row['request']!r} gave {row['found']}")


if __name__ == "__main__":
    main()
