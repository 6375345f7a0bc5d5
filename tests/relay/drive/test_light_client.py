"""The `uvx` configuration from the Live panel in Drive mode, on a computer that has only uv."""

import subprocess

from tests.mcp_client.assistants import connect_assistant
from tests.relay.drive.people import build_client_environment as build_browser_environment
from tests.relay.drive.test_studio import open_signed_in
from tests.support.relay import STORY
from tests.support.uv_environment import UvEnvironment

__all__ = ["open_signed_in"]


async def test_a_guests_claude_desktop_block_signs_in_and_reads(google, hosted, open_signed_in, tmp_path):
    hosted.file.share_with(rita := google.add_user("Rita"), "reader")
    hosted.host.engine = lambda call: {"method": call["method"]}
    tab = await open_signed_in(rita, hosted.invite)
    await tab.wait_for_text(STORY)
    panel = await tab.open_panel("Live")
    computer = UvEnvironment(tmp_path)
    computer.environment = build_browser_environment(google, tmp_path, rita) | computer.environment
    _, from_line = computer.add_to_claude_code(await tab.copy_with_button("Copy uvx configuration"))
    await panel.get_by_role("button", name="Claude Desktop").click()
    server = computer.add_to_claude_desktop(await tab.copy_with_button("Copy uvx configuration"))
    assert server.args[2:] == [from_line.command, *from_line.args]
    async with connect_assistant(server) as claude:
        assert await claude.call_text("trl_read_document") == STORY
        assert await claude.call_json("trl_validate") == {"method": "validate"}
    logout = [from_line.command, *from_line.args[:5], "logout"]
    output = subprocess.check_output(logout, env=computer.environment, text=True)
    assert output == f"Signed out for {hosted.owner.relay.url}\n"
