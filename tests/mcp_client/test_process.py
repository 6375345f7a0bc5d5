"""`troperoom mcp` as a process."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.mcp_client.assistants import (
    build_home_environment,
    build_mcp_command,
    build_mcp_parameters,
    connect_assistant,
)
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

INITIALIZE_PARAMS = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "Raw", "version": "1"},
}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_real_process_reads_the_story(live, tmp_path, mode):
    server = build_mcp_parameters(live.invite, tmp_path, "--name", "Zoë")
    server.env["HTTP_PROXY"] = server.env["HTTPS_PROXY"] = f"{live.relay.url}/not-a-proxy"
    async with connect_assistant(server, mode) as zoe:
        assert await zoe.call_text("trl_read_document") == STORY
        assert (await zoe.call_json("trl_session_info"))["you"]["name"] == "Zoë"
    [secret] = tmp_path.rglob("device")
    assert secret.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("needs_approval", [False, True])
async def test_closing_stdin_ends_the_process_and_removes_its_participant(live, tmp_path, needs_approval):
    await live.host.request("require_approval", on=needs_approval)
    process = await asyncio.create_subprocess_exec(
        *build_mcp_command(live.invite),
        env=os.environ | build_home_environment(tmp_path),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    )

    def send_message(**message):
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def list_assistant_names():
        state = live.host.state
        return [p["name"] for p in state["participants"] + state["host"]["knocks"] if p["kind"] == "mcp"]

    send_message(id=1, method="initialize", params=INITIALIZE_PARAMS)
    initialize_response = await process.stdout.readline()
    send_message(method="notifications/initialized")
    send_message(id=2, method="tools/call", params={"name": "trl_eval"})
    assert await wait_until(list_assistant_names) == ["Raw"]
    process.stdin.close()
    stdout, stderr = await asyncio.wait_for(process.communicate(), WAIT_TIMEOUT_SECONDS)
    assert process.returncode == 0
    assert [json.loads(line)["tool"] for line in stderr.splitlines()] == ["trl_eval"]
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in (initialize_response + stdout).splitlines())
    await wait_until(lambda: not list_assistant_names())


def test_an_invalid_invite_link_is_a_usage_error():
    result = subprocess.run(build_mcp_command("story.trl"), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "not an invite link" in result.stderr


def test_start_up_imports_no_slow_library():
    script = "import sys, troperoom.cli, troperoom_mcp.server.local; print(*sys.modules)"
    loaded = subprocess.check_output([build_mcp_command("")[0], "-c", script], text=True).split()
    assert not {"pycrdt", "rapidfuzz", "websockets", "sqlalchemy", "trl_engine.syntax"} & set(loaded)
