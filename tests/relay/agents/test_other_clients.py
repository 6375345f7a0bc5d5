"""Clients and suites that other people wrote. Install them with `npm ci` in tests/relay/agents/clients."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from tests.mcp_client.assistants import build_home_environment, connect_assistant
from tests.support.relay import STORY
from troperoom_mcp.tools.catalogue import get_transport_tools

CLIENTS = Path(__file__).parent / "clients"
PROGRAMS = CLIENTS / "node_modules" / ".bin"
GENERAL_SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "dns-rebinding-protection",
)


@pytest.fixture
def run_command(tmp_path):
    async def run_command(*command):
        environment = {"PATH": os.environ["PATH"]} | build_home_environment(tmp_path)
        process = await asyncio.create_subprocess_exec(
            *command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        out, err = await process.communicate()
        assert process.returncode == 0, (out + err).decode()
        return out.decode()

    return run_command


@pytest.mark.parametrize(("kind", "protocol"), [("v1", "2025-11-25"), ("v2", "2026-07-28")])
async def test_the_typescript_clients(agent, run_command, kind, protocol):
    seen = json.loads(await run_command("node", CLIENTS / "call.mjs", kind, agent.url, "// 🎭\n"))
    assert seen == {"protocol": protocol, "tools": len(get_transport_tools("web")), "text": STORY + "// 🎭\n"}


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_the_inspector(agent, run_command, era):
    inspector = (PROGRAMS / "mcp-inspector", "--cli", agent.url, "--transport", "http", "--protocol-era", era)
    listed, called = await asyncio.gather(
        run_command(*inspector, "--method", "tools/list", "--strict"),
        run_command(
            *inspector,
            "--method",
            "tools/call",
            "--tool-name",
            "trl_read_document",
            "--tool-arg",
            "end_line=1",
        ),
    )
    assert [tool["name"] for tool in json.loads(listed)["tools"]] == list(get_transport_tools("web"))
    assert json.loads(called)["content"][0]["text"] == "char ida [+Protagonist]\n"


async def test_the_mcp_remote_bridge(live, agent, tmp_path):
    bridge = StdioServerParameters(
        command=str(PROGRAMS / "mcp-remote"),
        args=[agent.url, "--allow-http", "--transport", "http-only"],
        env=build_home_environment(tmp_path) | {"MCP_REMOTE_CONFIG_DIR": str(tmp_path)},
    )
    async with connect_assistant(bridge, "legacy") as muse:
        await muse.call_json("trl_edit", old="harbour", new="pier")
    assert live.host.text == STORY.replace("harbour", "pier")


async def test_the_conformance_suite(agent, run_command):
    suite = (PROGRAMS / "conformance", "server", "--url", agent.url, "--scenario")
    for report in await asyncio.gather(*(run_command(*suite, scenario) for scenario in GENERAL_SCENARIOS)):
        assert ", 0 failed" in report
        assert "Passed: 0/" not in report
