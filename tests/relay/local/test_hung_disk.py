"""A local agent's call on a disk that does not answer holds up no other request."""

import asyncio

import pytest

from tests.relay.local.apps import local_assistant, set_permissions, write_files
from tests.support.gated_disk import DiskGate
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("call_name", "tool", "arguments"),
    [
        ("lstat", "trl_create_file", {"file": "gated/new.trl", "text": "char tom\n"}),
        ("stat", "trl_move_file", {"file": "story.trl", "to": "gated/new.trl"}),
    ],
)
async def test_the_relay_answers_while_a_path_lookup_hangs(
    make_relay, tmp_path, monkeypatch, open_tab, call_name, tool, arguments
):
    gate = DiskGate(tmp_path)
    relay = make_relay(launch=gate.launch).start()
    monkeypatch.setenv("TROPEROOM_RUNTIME_DIR", relay.env["TROPEROOM_RUNTIME_DIR"])
    set_permissions(relay, reach=True, write=True)
    write_files(relay, {"gated/cast.trl": "char ida\n"})
    tab = await open_tab(relay)
    async with local_assistant() as client:
        gate.block(call_name)
        call = asyncio.create_task(client.call_json(tool, **arguments))
        await wait_until(lambda: gate.is_waiting(call_name))
        await tab.request("read")
        gate.unblock(call_name)
        await call
    assert (relay.directory / "gated/new.trl").exists()
