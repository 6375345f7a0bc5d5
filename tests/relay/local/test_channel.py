"""The private channel, its permissions, and which story it serves."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import pytest
from mcp_types import ToolListChangedNotification

from tests.mcp_client.assistants import connect_assistant
from tests.relay.local.apps import (
    QUILL,
    SETTINGS,
    get_status,
    local_assistant,
    local_process,
    read_files,
    set_permissions,
    write_files,
)
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_mcp.connectors.local.channel import LocalChannel
from troperoom_mcp.tools.catalogue import get_transport_tools
from troperoom_protocol import local, pipes
from troperoom_protocol.edits import Change, Edit
from troperoom_protocol.errors import AppError
from troperoom_protocol.requests import Save

REACH, WRITE = '"Let agents reach this app"', '"Let agents change files"'
NOBODY = 65534


def real_calls(n):
    """Arguments with which each writing tool succeeds, and a wait that is over at once."""
    return {
        "trl_edit": {"old": "scene quay", "new": f"// edit {n}\nscene quay"},
        "trl_insert": {"text": f"// insert {n}\n"},
        "trl_rename": {"symbol": f"thing{n}", "new_name": f"renamed{n}"},
        "trl_create_file": {"file": f"new{n}.trl"},
        "trl_move_file": {"file": f"mover{n}.trl", "to": f"moved{n}.trl"},
        "trl_delete_file": {"file": f"doomed{n}.trl"},
        "trl_comment": {"text": "A thought.", "quote": "scene quay"},
        "trl_wait_for_request": {"timeout_seconds": 0},
    }


async def test_every_permission_state_against_every_tool(fresh_app, open_tab):
    states = list(enumerate(product([False, True], repeat=3)))
    write_files(fresh_app, {"story.trl": STORY + "".join(f"obj thing{n}\n" for n, _ in states)})
    write_files(fresh_app, {f"{name}{n}.trl": "" for name in ("mover", "doomed") for n, _ in states})
    tab, tools = await open_tab(fresh_app), get_transport_tools("local")
    assert [get_status(fresh_app)[name] for name in ("reach", "write", "proposals_only")] == [False] * 3
    async with local_assistant() as quill:
        for n, (reach, writes, proposals) in states:
            set_permissions(fresh_app, reach=reach, write=writes, proposals_only=proposals)
            access = "read" if not (reach and writes) else "suggest" if proposals else "edit"

            sessions = (await quill.client.call_tool("trl_sessions", {})).content[0].text
            assert (f'"access":"{access}"' if reach else "access_off") in sessions
            await tab.request("save")
            before = read_files(fresh_app)
            listed = {tool.name: tool.description for tool in (await quill.client.list_tools()).tools}
            assert listed.keys() == tools.keys()
            for name, tool in tools.items():
                result = await quill.client.call_tool(name, real_calls(n).get(name, {}))
                text, reads = result.content[0].text, tool.permission == "read"
                case = (name, reach, writes, proposals, text)
                assert ("Editing is off" in listed[name]) == (access == "read" and not reads), case
                assert listed[name].endswith(f"/manual/tools#{name}")
                if not reach:
                    assert result.is_error and REACH in text and (WRITE in text) != reads, case
                elif not writes and not reads:
                    assert result.is_error and WRITE in text, case
                elif proposals and tool.permission == "edit":
                    assert result.is_error and "Limit writes to proposals" in text, case
                else:
                    # A reading tool may fail for missing arguments, but never for a missing permission.
                    assert not result.is_error or (reads and "Settings" not in text), case
            await tab.request("save")
            assert (read_files(fresh_app) != before) == (access == "edit")


async def test_the_app_enforces_the_permissions_itself(fresh_app, open_tab):
    document = (await open_tab(fresh_app)).entry["document"]
    set_permissions(fresh_app, reach=True)
    channel = LocalChannel(lambda: asyncio.sleep(0))
    channel.open(local.LocalClient(name="Raw", version="1"))
    [raw] = await wait_until(lambda: channel.apps)
    change = Change(text="// mine\n")
    for params, room, code in [
        (Edit(changes=[change], key="k"), document, "editing_off"),
        (local.SaveFile(), document, "editing_off"),
        (Save(choice="mine"), document, "host_only"),
        (local.CreateFile(file="new.trl", text=""), None, "editing_off"),
        (local.DeleteFile(file="story.trl"), None, "editing_off"),
        (local.EditFiles(changes={"story.trl": [change]}, reason=""), None, "editing_off"),
    ]:
        with pytest.raises(AppError) as refused:
            await raw.request(params, room)
        assert refused.value.code == code
    await channel.close()
    assert read_files(fresh_app) == {"story.trl": STORY}
    assert fresh_app.anonymous.put(SETTINGS, json={"write": True}).status_code == 401
    assert fresh_app.http.put(SETTINGS, json={"write": "no"}).status_code == 400


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_real_process_survives_an_app_restart_and_is_notified_of_changes(
    make_relay, open_tab, tmp_path, mode
):
    relay, notices = make_relay(), []

    async def record_notice(message):
        notices.append(message)

    async def collect_notices():
        async with quill.client.listen(tools_list_changed=True) as events:
            listening.set()
            async for _ in events:
                notices.append(ToolListChangedNotification())

    listening = asyncio.Event()
    process = local_process(relay, tmp_path)
    async with connect_assistant(process, mode, client_info=QUILL, message_handler=record_notice) as quill:
        if mode == "auto":
            listener = asyncio.create_task(collect_notices())
            await listening.wait()
        assert len((await quill.client.list_tools()).tools) == len(get_transport_tools("local"))
        assert REACH in await quill.call_error("trl_read_document")
        set_permissions(relay.start(), reach=True, write=True)
        await wait_until(lambda: get_status(relay)["clients"] == [{"name": "Quill", "version": "1.2"}])
        await wait_until(lambda: any(isinstance(notice, ToolListChangedNotification) for notice in notices))
        assert await quill.call_error_code("trl_read_document") == "no_story"
        relay.stop(signal.SIGKILL)
        assert await quill.call_error_code("trl_read_document") == "access_off"
        await open_tab(relay.start())
        assert await quill.call_text("trl_read_document") == f"{STORY}\n[File: story.trl]"
        if mode == "auto":
            listener.cancel()
    await wait_until(lambda: not get_status(relay)["clients"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_cannot_open_the_channel(make_relay, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home).chmod(0o755)  # Only the channel's own file modes must deny access.
        monkeypatch.setenv(pipes.RUNTIME_DIR, home)
        relay = make_relay(env={pipes.RUNTIME_DIR: home}).start()
        assert not pipes.list_channels()
        set_permissions(relay, reach=True)
        [path] = pipes.list_channels()
        script = (
            "import os, socket, sys; user = int(sys.argv[1]);"
            "os.setgroups([]); os.setgid(user); os.setuid(user);"
            "os.listdir(sys.argv[2]); print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[3]))"
        )

        def error_for(user):
            command = [sys.executable, "-c", script, str(user), home, path]
            return int(subprocess.check_output(command, timeout=WAIT_TIMEOUT_SECONDS))

        assert (error_for(0), error_for(NOBODY)) == (0, 13)
        os.chown(path.parent, NOBODY, NOBODY)
        with pytest.raises(PermissionError):
            pipes.list_channels()


async def test_a_directory_that_other_users_can_access_is_not_used(app):
    [path] = pipes.list_channels()
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    set_permissions(app, reach=False)
    assert not pipes.list_channels()
    path.parent.chmod(0o755)
    assert "mode 700" in set_permissions(app, reach=True)["problem"]
    async with local_assistant() as quill:
        assert "mode 700" in await quill.call_error("trl_sessions")
        path.parent.chmod(0o700)
        await wait_until(lambda: get_status(app)["clients"] and not get_status(app)["problem"])


async def test_it_serves_the_story_last_focused_in_any_app(make_relay, open_tab, tmp_path, monkeypatch):
    runtime = str(tmp_path / ("too_long_for_a_socket" * 6))
    monkeypatch.setenv(pipes.RUNTIME_DIR, runtime)
    one, two = (make_relay(env={pipes.RUNTIME_DIR: runtime}).start() for _ in range(2))
    write_files(one, {"acts/first.trl": "char first\n"})
    write_files(two, {"second.trl": "char second\n"})
    set_permissions(one, reach=True, write=True)
    set_permissions(two, reach=True)
    first, _ = await open_tab(one, "acts/first.trl"), await open_tab(two, "second.trl")
    async with local_assistant() as quill:
        assert (await quill.call_json("trl_validate"))["file"] == "second.trl"
        assert await quill.call_error_code("trl_insert", text="x") == "editing_off"
        assert await quill.call_error_code("trl_create_file", file="x.trl") == "editing_off"
        assert (await quill.call_json("trl_insert", text="char x\n", document="first"))[
            "file"
        ] == "acts/first.trl"
        await first.request("focus")
        assert (await quill.call_text("trl_read_document")).endswith("[File: acts/first.trl]")
        await quill.call_json("trl_connect", document="second")
        assert (await quill.call_error("trl_read_document", start_line=9)).endswith("[File: second.trl]")
        assert "acts/first.trl" in await quill.call_error("trl_validate", document="third")
        two.process.send_signal(signal.SIGSTOP)
        assert (await quill.call_json("trl_validate"))["file"] == "acts/first.trl"
        two.process.send_signal(signal.SIGCONT)
    one.stop()
    two.stop()
    pipes.get_channel_directory().rmdir()


async def test_the_host_can_ask_mute_and_remove_a_local_agent(app, open_tab):
    async with local_assistant() as quill:
        waiting = asyncio.create_task(
            quill.call_json("trl_wait_for_request", timeout_seconds=WAIT_TIMEOUT_SECONDS / 2)
        )
        tab = await open_tab(app)
        [agent] = await wait_until(lambda: [p for p in tab.state["participants"] if p["kind"] == "local"])
        await tab.request("ask_agent", agent=agent["id"], instruction="Add a storm.")
        request = (await waiting)["request"]
        assert (request["instruction"], request["name"]) == ("Add a storm.", "story.trl")
        await quill.call_json("trl_reply", request_id=request["request_id"], text="Done.")
        assert (await tab.request("list_asks"))["asks"][0]["reply"] == "Done."
        await tab.request("start_session")
        await tab.request("mute", on=True)
        assert await quill.call_error_code("trl_delete_file", file="story.trl") == "muted"
        await tab.request("decide", participant=agent["id"], decision="remove")
    async with local_assistant() as quill:
        assert await quill.call_error_code("trl_read_document") == "removed"
        await tab.request("end_session")
        assert STORY in await quill.call_text("trl_read_document")
