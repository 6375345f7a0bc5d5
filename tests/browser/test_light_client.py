"""The `uvx` line from the Live panel, run as written on a computer that has only uv.

scripts/check-install runs this against installed copies of the relay, named by $RELAY_PYTHON.
"""

import json
import re

from playwright.async_api import expect

from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import STORY
from tests.support.uv_environment import UvEnvironment

COPY = "Copy uvx configuration"


async def test_the_copied_line_reads_and_analyses_a_live_story(studio, shared_relay, story, tmp_path):
    host = await studio.open_host_tab(shared_relay, story.name)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    await guest.open_panel("Live")
    computer = UvEnvironment(tmp_path)
    await host.wait_until_analysed()
    for tab, link_kind in ((guest, "editing"), (host, "viewing")):
        _, server = computer.add_to_claude_code(await tab.copy_with_button(COPY))
        assert [server.command, server.args[0]] == ["uvx", "--from"]
        assert server.args[2:] == [
            "--python",
            ">=3.14",
            "troperoom-mcp",
            "--join",
            await host.get_invite_link(link_kind),
        ]
        async with connect_assistant(server) as claude:
            assert await claude.call_text("trl_read_document") == STORY
            assert "ida" in await claude.call_text("trl_symbols")
            assert (await claude.call_json("trl_preview", old="quay", new="quay;"))["errors_added"]
            assert (await claude.call_json("trl_session_info"))["you"]["access"] == "read"
    assert not await guest.find_accessibility_violations()


async def test_each_story_and_link_has_its_own_server_name(studio, relay, tmp_path):
    computer, names = UvEnvironment(tmp_path), []
    for file in ("Zoë's $(long) night at sea, 1.trl", "Zoë's $(long) night at sea, 2.trl", "物語.trl"):
        (relay.directory / file).write_text(STORY)
        host = await studio.open_host_tab(relay, file, engine=False)
        await host.go_live()
        names.append(computer.add_to_claude_code(await host.copy_with_button(COPY))[0])
    old_link = await host.get_invite_link("viewing")
    await host.click_button("Replace the viewing link")
    await host.click_button("Replace")
    await expect(host.page.get_by_role("textbox", name="viewing link")).not_to_have_value(old_link)
    names.append(computer.add_to_claude_code(await host.copy_with_button(COPY))[0])
    await host.click_button("Claude Desktop")
    assert list(json.loads(await host.copy_with_button(COPY))["mcpServers"]) == names[-1:]
    assert len(set(names)) == 4
    assert names[0].startswith("troperoom-zoe-s-long-nig-")
    assert all(re.fullmatch(r"troperoom(-[a-z0-9]+)+", name) and len(name) <= 32 for name in names)


async def test_the_hosts_line_names_the_public_address(studio, make_relay, tmp_path):
    relay = make_relay("--public-url", "https://stories.example.org").start()
    host = await studio.open_host_tab(relay, "story.trl", engine=False)
    await host.go_live()
    _, server = UvEnvironment(tmp_path).add_to_claude_code(await host.copy_with_button(COPY))
    assert server.args[1].startswith("https://stories.example.org/client/")
    assert server.args[-1].startswith("https://stories.example.org/join/")
