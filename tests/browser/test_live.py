"""The Live panel, and what its controls do to guests."""

import json
import shlex
import subprocess

from mcp import StdioServerParameters
from playwright.async_api import expect

from tests.browser.network import NetworkSimulator
from tests.mcp_client.assistants import build_home_environment, connect_assistant
from tests.support.relay import STORY
from tests.support.waiting import wait_until


async def test_join_requests_are_admitted_or_permanently_declined(studio, shared_relay, story):
    studio.network_may_fail = True
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    link = await host.go_live()
    await expect(host.get_banner("only on this computer")).to_be_visible()
    approval = host.page.get_by_role("switch", name="Require approval")
    await approval.click()
    await expect(approval).to_be_checked()

    admitted = await studio.open_guest_tab(link, "Mira", wait=False)
    await expect(admitted.get_heading("Waiting for the host")).to_be_visible()
    assert "harbour" not in await admitted.page.content()
    await host.click_button("Admit Mira")
    await admitted.wait_for_text(STORY)

    await host.click_button("Close the panel")
    declined = await studio.open_guest_tab(link, "Vex", wait=False)
    await expect(host.get_banner("Vex asks to join")).to_be_visible()
    await expect(host.page).to_have_title(f"(1) {story.name} · Troperoom")
    await host.click_button("Decline Vex")
    await expect(declined.get_heading("The host declined")).to_be_visible()
    await declined.page.reload()
    await expect(declined.get_heading("The host declined")).to_be_visible()
    await expect(host.chips).to_have_text(["Mira"])


async def test_removal_and_session_end_disconnect_the_guest(studio, shared_relay, story):
    studio.network_may_fail = True
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    link = await host.go_live()
    removed, other = await studio.open_guest_tab(link, "Vex"), await studio.open_guest_tab(link, "Mira")
    network = await NetworkSimulator.attach_to(removed)
    await network.hold_outgoing()
    await removed.type_text("// too late")
    await host.click_button("Remove Vex")
    await host.click_button("Remove")
    await expect(removed.get_heading("You were removed")).to_be_visible()
    assert await removed.copy_with_button("Copy") == STORY + "// too late"
    await expect(host.page.get_by_text("needs approval")).to_have_count(2)

    await host.click_button("End session")
    await host.click_button("End session")
    await expect(other.get_heading("The session has ended")).to_be_visible()
    await expect(other.page.locator(".banner")).to_have_count(0)
    await other.click_button("Try again")
    await expect(other.page.get_by_text("start the live session")).to_be_visible()
    assert await network.get_socket_count() == 1
    assert await host.get_text() == STORY


async def test_what_a_muted_guest_had_typed_arrives_later(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    network = await NetworkSimulator.attach_to(guest)
    await network.hold_outgoing()
    await guest.type_text("// on its way")
    await host.click_button("Mute Mira")
    await expect(guest.get_banner("muted you")).to_contain_text("is kept here")
    await network.release_outgoing()
    await expect(guest.status).to_have_text("Not sent")
    await guest.type_text("x", keys=True)
    await guest.page.keyboard.press("ControlOrMeta+z")
    assert await guest.get_text() == STORY + "// on its way"
    assert await host.get_text() == STORY
    await host.click_button("Unmute Mira")
    await host.wait_for_text(STORY + "// on its way")
    await guest.wait_until_saved()

    await host.page.get_by_role("switch", name="Mute all").click()
    await expect(guest.get_banner("muted everyone")).to_be_visible()
    await host.type_text("!")
    await guest.wait_for_text(STORY + "// on its way!")


async def test_a_viewing_link_is_read_only_and_a_replaced_link_is_rejected(studio, shared_relay, story):
    studio.network_may_fail = True
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    old = await host.go_live()
    viewer = await studio.open_guest_tab(await host.copy_with_button("Copy viewing link"), "Ro")
    await expect(viewer.get_banner("cannot change it")).to_be_visible()
    await viewer.type_text("x", keys=True)
    await host.type_text("// seen")
    await viewer.wait_for_text(STORY + "// seen")
    await viewer.wait_until_saved()

    await host.click_button("Replace the editing link")
    await host.click_button("Replace")
    await expect(host.page.get_by_role("textbox", name="editing link")).not_to_have_value(old)
    late = await studio.open_guest_tab(old, wait=False)
    await expect(late.get_heading("This link does not work")).to_be_visible()


async def test_reloads_add_no_participant_and_guests_stay_when_the_host_leaves(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    for _ in range(5):
        await guest.page.reload()
        await guest.editor.click()
    await expect(host.chips).to_have_text(["Mira"])
    await expect(host.cursors).to_have_text(["Mira"])

    await host.page.goto(shared_relay.url)
    await expect(guest.get_banner("The host is away")).to_be_visible()
    await guest.type_text("// alone")
    await guest.wait_until_saved()
    await host.page.go_back()
    await host.wait_for_text(STORY + "// alone")
    await expect(guest.get_banner("The host is away")).to_have_count(0)


async def test_a_name_that_the_relay_refuses_is_asked_for_again(studio, live):
    studio.network_may_fail = True
    tab = await studio.open_guest_tab(live.invite, "Mira\u202e", wait=False)
    await expect(tab.page.get_by_role("alert")).to_contain_text("one line of plain text")
    await tab.page.get_by_label("Your name").fill("Mira")
    await tab.page.keyboard.press("Enter")
    await wait_until(
        lambda: [person["name"] for person in live.host.state["participants"]] == ["Host", "Mira"]
    )


async def test_each_copied_configuration_starts_an_assistant(studio, shared_relay, story, tmp_path):
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.go_live()

    async def copy_configuration(client):
        await host.click_button(client)
        return await host.copy_with_button("Copy client configuration")

    line = await copy_configuration("Claude Code")
    printed = subprocess.check_output(["sh", "-c", f'claude() {{ printf "%s\\n" "$@"; }}; {line}'], text=True)
    mcp, add, name, separator, command = printed.splitlines()[:5]
    assert (mcp, add, separator) == ("mcp", "add", "--")
    assert name.startswith(f"troperoom-{story.stem}-")
    server = {"command": command, "args": printed.splitlines()[5:]}
    assert json.loads(await copy_configuration("Claude Desktop")) == {"mcpServers": {name: server}}
    assert json.loads(await copy_configuration("JSON")) == server

    await host.wait_until_analysed()
    async with connect_assistant(
        StdioServerParameters(**server, cwd=tmp_path, env=build_home_environment(tmp_path))
    ) as claude:
        await host.type_text("// the last keystroke", keys=True)
        await host.wait_until_saved()
        assert "// the last keystroke" in await claude.call_text("trl_read_document")
        await expect(host.chips).to_contain_text([" · MCP"])
        await claude.call_json("trl_validate")
        await claude.call_json("trl_engine_version")
        await expect(host.pill).to_contain_text("⚙ 2")
        assert not await host.find_accessibility_violations()
        await host.pill.click()
        await expect(host.page.get_by_role("menuitem")).to_contain_text(["2 calls"])
    await expect(host.chips).to_have_count(0)


async def test_the_copied_command_quotes_shell_metacharacters(studio, shared_relay, story):
    command = ["/home/o'hara/my $HOME/`x` é/python", "-m", "troperoom", "mcp"]
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    me = shared_relay.http.get("/api/me").json() | {"mcp_command": command}
    await host.page.route("**/api/me", lambda route: route.fulfill(json=me))
    await host.page.reload()
    await host.go_live()
    words = shlex.split(await host.copy_with_button("Copy client configuration"))
    assert words[5:] == [*command, "--join", await host.get_invite_link("viewing")]


async def test_the_host_is_warned_when_a_muted_guest_may_be_back(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    link = await host.go_live()
    await studio.open_guest_tab(link, "Vex")
    await host.click_button("Mute Vex")
    await expect(host.page.get_by_text("needs approval")).to_have_count(1)
    await expect(host.page.get_by_text("could come back under another name")).to_be_visible()
    returning = await studio.open_guest_tab(link, "Mira", wait=False)
    await expect(returning.get_heading("Waiting for the host")).to_be_visible()
    await host.click_button("Close the panel")
    await expect(host.get_banner("Mira asks to join")).to_contain_text("Someone you muted")
    await host.open_panel("Live")
    await host.click_button("Unmute Vex")
    await expect(host.page.get_by_text("needs approval")).to_have_count(0)
