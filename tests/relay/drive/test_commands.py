"""The commands, as processes."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest

from tests.relay.drive.google.state import DESKTOP, OTHER_APP, SECRETS
from tests.relay.drive.people import build_client_environment
from tests.support.relay import STORY, launch_subprocess
from tests.support.waiting import WAIT_TIMEOUT_SECONDS
from troperoom.commands.runners.diagnosis import run_checks

TROPEROOM = [sys.executable, "-m", "troperoom"]
GOOGLE_LIBRARIES = ("authlib", "googleapiclient", "httplib2")


def run_cli(*args, env, before=""):
    command = [sys.executable, "-c", f"import sys; {before}\nfrom troperoom.cli import main; main()", *args]
    return subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=WAIT_TIMEOUT_SECONDS
    )


@asynccontextmanager
async def mcp_server(env, *args):
    """Yield the process, and a function that reads the story. Any line that is not JSON-RPC fails."""
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*TROPEROOM, "mcp", *args, env=env, stdin=pipe, stdout=pipe)

    async def send_request(method, params):
        process.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
        )
        while "result" not in (message := json.loads(await process.stdout.readline())):
            assert message["jsonrpc"] == "2.0" and "error" not in message
        return message["result"]

    async def read_story():
        return (await send_request("tools/call", {"name": "trl_read_document", "arguments": {}}))["content"][
            0
        ]["text"]

    try:
        client = {"name": "Quill", "version": "1"}
        await send_request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        process.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        yield process, read_story
        process.stdin.close()
        assert await asyncio.wait_for(process.stdout.read(), WAIT_TIMEOUT_SECONDS) == b""
        assert await asyncio.wait_for(process.wait(), WAIT_TIMEOUT_SECONDS) == 0
    finally:
        if process.returncode is None:
            process.kill()


async def test_the_first_call_signs_in_and_a_noisy_browser_stays_off_stdout(google, hosted, tmp_path):
    olga = hosted.owner.user
    env = build_client_environment(google, tmp_path, olga)
    async with (
        mcp_server(env, "--join", hosted.invite) as (_, one),
        mcp_server(env, "--file", hosted.invite) as (_, two),
    ):
        assert google.count_issued("4/", olga, DESKTOP) == 0
        assert await asyncio.gather(one(), two()) == [STORY, STORY]


async def test_without_a_browser_it_says_what_to_do(google, hosted, tmp_path, drive_relay):
    env = build_client_environment(google, tmp_path, None)
    async with mcp_server(env, "--file", hosted.file.id, "--relay", drive_relay.url) as (_, read_story):
        advice = await read_story()
        assert f"troperoom login --relay {drive_relay.url}" in advice
        address = re.search(rf"{google.url}\S+", advice)[0]
        httpx2.post(
            address,
            data={"email": hosted.owner.user.email},
            follow_redirects=True,
            timeout=WAIT_TIMEOUT_SECONDS,
            trust_env=False,
        )
        while (answer := await read_story()) == advice:
            pass
        assert answer == STORY


async def test_it_exits_when_stdin_closes_during_a_sign_in(google, hosted, tmp_path):
    opened = tmp_path / "opened"
    os.mkfifo(opened)
    env = build_client_environment(google, tmp_path, None) | {"BROWSER": f"/bin/sh -c 'echo > {opened}' %s"}
    async with mcp_server(env, "--file", hosted.invite) as (process, _):
        call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "trl_read_document"}}
        process.stdin.write(json.dumps(call).encode() + b"\n")
        await asyncio.to_thread(opened.read_bytes)
        process.stdin.close()
        for line in (await asyncio.wait_for(process.stdout.read(), WAIT_TIMEOUT_SECONDS)).splitlines():
            assert json.loads(line)["jsonrpc"] == "2.0"


def test_login_and_logout(google, drive_relay, tmp_path):
    env, stored = (
        build_client_environment(google, tmp_path, google.add_user("Olga")),
        tmp_path / "config/troperoom/mcp-auth.json",
    )
    assert "--relay URL" in run_cli("login", env=env).stderr
    assert "https://" in run_cli("login", "--relay", "http://stories.example.org", env=env).stderr
    assert run_cli("login", "--relay", drive_relay.url, env=env).stdout.endswith(
        f"Signed in for {drive_relay.url}\n"
    )
    assert "ya29." in stored.read_text()
    assert run_cli("logout", env=env).stdout == f"Signed out for {drive_relay.url}\n"
    assert json.loads(stored.read_text())["sign_ins"] == {}


def test_a_missing_extra_is_named_with_its_install_command(google, tmp_path):
    env = google.build_environment() | build_client_environment(google, tmp_path, None)
    for args in (["serve", "--port", "0", "--data-dir", tmp_path], ["login"]):
        result = run_cli(*args, env=env, before="sys.modules['authlib'] = None")
        assert re.fullmatch(r"troperoom: Google Drive needs .* pip install \S+\[drive\]\S\n", result.stderr)


async def test_directory_mode_imports_no_google_library(make_relay, start_live_session):
    relay = make_relay(env={"PYTHONPROFILEIMPORTTIME": "1"}, launch=launch_subprocess).start()
    await start_live_session(relay)
    assert "starlette" in relay.log
    assert not [name for name in GOOGLE_LIBRARIES if name in relay.log]


def test_doctor_passes_a_good_configuration_and_fails_a_bad_one(google, tmp_path):
    env = {"TROPEROOM_DATA_DIR": str(tmp_path)}
    good = run_cli(
        "doctor", "--public-url", "https://stories.example.org", env=env | google.build_environment()
    )
    assert "https://stories.example.org/auth/callback" in good.stdout
    assert (good.returncode, good.stdout.count("Google accepts")) == (0, 2), good.stdout
    bad = run_cli("doctor", env=env | google.build_environment(client_secret="mistyped"))
    assert (bad.returncode, "mistyped" in bad.stdout) == (1, False)
    assert "fault Google refuses the web client's id or secret" in bad.stdout


@pytest.mark.parametrize(
    ("settings", "more", "fault"),
    [
        ({"client_secret": ""}, {}, "TROPEROOM_GOOGLE__CLIENT_SECRET is not set"),
        (
            {"desktop_client_id": OTHER_APP, "desktop_client_secret": SECRETS[OTHER_APP]},
            {},
            "different Cloud projects",
        ),
        ({"check_seconds": 300}, {}, "TROPEROOM_GOOGLE__CHECK_SECONDS"),
        ({"clientid": "x"}, {}, "TROPEROOM_GOOGLE__CLIENTID"),
        ({"open_with": True}, {}, "needs a public domain"),
        ({}, {"TROPEROOM_PUBLIC_URL": "http://stories.example.org"}, "must be https"),
        ({}, {"TROPEROOM_GOOGLE_CLIENT_ID": "x"}, "Did you mean TROPEROOM_GOOGLE__CLIENT_ID?"),
    ],
)
def test_doctor_names_what_is_wrong(google, monkeypatch, tmp_path, settings, more, fault):
    for name, value in (google.build_environment(**settings) | more).items():
        monkeypatch.setenv(name, value)
    [found] = [text for verdict, text in run_checks({"data_dir": tmp_path}) if verdict == "fault"]
    assert fault in found
