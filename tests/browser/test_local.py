"""Local agents with a real tab, its engine and a real `troperoom mcp`."""

from playwright.async_api import expect

from tests.browser.pages import PHONE
from tests.mcp_client.assistants import connect_assistant
from tests.relay.local.apps import (
    QUILL,
    get_status,
    local_assistant,
    local_process,
    read_files,
    set_permissions,
    write_files,
)
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol import pipes


def get_switch(tab, name):
    return tab.dialog.get_by_role("switch", name=name)


async def test_an_agent_with_permissions_moves_and_renames_and_the_host_reverts(relay, studio, tmp_path):
    write_files(relay, {"story.trl": f'import "cast.trl"\n{STORY}ida -- tom\n', "cast.trl": "char tom\n"})
    before, tab = read_files(relay), await studio.open_host_tab(relay)
    await tab.wait_until_analysed()
    indicator = tab.get_button("Quill 1.2 is connected")
    async with connect_assistant(local_process(relay, tmp_path), client_info=QUILL) as quill:
        assert await quill.call_error_code("trl_outline") == "access_off"
        await tab.choose_menu_item("Settings → Agents")
        await expect(get_switch(tab, "Let agents change files")).to_be_disabled()
        assert '"mcp"' in await copy_configuration(tab)
        await get_switch(tab, "Let agents reach this app").click()
        await expect(tab.dialog.get_by_role("region", name="Connected")).to_contain_text("Quill1.2")
        assert "Characters: ida" in await quill.call_text("trl_outline")
        await get_switch(tab, "Let agents change files").click()
        await expect(get_switch(tab, "Let agents change files")).to_be_checked()

        await quill.call_json("trl_rename", symbol="tom", new_name="tim")
        await quill.call_json("trl_move_file", file="cast.trl", to="people/cast.trl")
        await expect(tab.dialog.get_by_role("list", name="Changed files")).to_contain_text("people/cast.trl")
        assert await tab.find_accessibility_violations() == []

        async def finds_moved_import():
            return (await quill.call_json("trl_find", query="tim"))["matches"][0]["path"] == "people/cast.trl"

        await wait_until(finds_moved_import)
        await tab.click_button("Close")
        await expect(tab.get_button("Ask agent")).to_be_visible()
        review = await tab.open_panel("Review")
        await review.get_by_role("button", name="Undo: Moved cast.trl").click()
        await expect(review.get_by_text("Undone")).to_be_visible()
        await indicator.click()
        await tab.dialog.get_by_role("button", name="Undo: Renamed tom").click()
        await wait_until(lambda: read_files(relay) == before)
        await tab.click_button("Close")
    await expect(indicator).to_have_count(0)


async def copy_configuration(tab):
    await tab.click_button("JSON")
    return await tab.copy_with_button("Copy client configuration")


async def test_agents_use_the_last_focused_story_or_a_background_engine(relay, studio, monkeypatch):
    monkeypatch.setenv(pipes.RUNTIME_DIR, relay.env[pipes.RUNTIME_DIR])
    set_permissions(relay, reach=True, write=True)
    write_files(relay, {"other.trl": "char other\n"})
    first = await studio.open_host_tab(relay)
    await first.wait_until_analysed()
    second = await studio.open_host_tab(relay, "other.trl", engine=False, beside=first)
    async with local_assistant() as quill:

        async def wait_for_current_file(file):
            async def is_current_file():
                return (await quill.call_json("trl_session_info"))["file"] == file

            await wait_until(is_current_file)

        await wait_for_current_file("other.trl")
        await first.page.evaluate("dispatchEvent(new Event('focus'))")
        await wait_for_current_file("story.trl")
        await second.page.close()

        await quill.call_json("trl_create_file", file="new.trl", text="char ines\n")
        await quill.call_json("trl_open_file", file="new.trl")
        assert "Characters: ines" in await quill.call_text("trl_outline")
        added = await quill.call_json("trl_insert", text="scene open {\n")
        assert (added["file"], added["new_errors"][0]["code"]) == ("new.trl", "unclosed-bracket")
        assert await first.get_text() == STORY
    await wait_until(lambda: not get_status(relay)["engines_wanted"])


async def test_the_agent_indicator_updates_on_the_start_page(relay, studio, monkeypatch):
    monkeypatch.setenv(pipes.RUNTIME_DIR, relay.env[pipes.RUNTIME_DIR])
    pipes.get_channel_directory().mkdir(parents=True)
    pipes.get_channel_directory().chmod(0o755)
    set_permissions(relay, reach=True)
    tab = await studio.open_tab(relay.link)
    await tab.click_button("Agents cannot reach this app")
    await expect(tab.get_banner("mode 700")).to_be_visible()
    await tab.click_button("Close")
    pipes.get_channel_directory().chmod(0o700)
    async with local_assistant(), local_assistant():
        await expect(tab.get_button("2 agents are connected")).to_be_visible()
    await expect(tab.page.locator(".local-mark")).to_have_count(0)


async def test_the_manual_is_accessible_on_a_phone_under_its_csp(shared_relay, studio):
    tab = await studio.open_tab(f"{shared_relay.url}/manual", **PHONE)
    await tab.page.get_by_role("main").get_by_role("link", name="Local agents").click()
    await expect(tab.get_heading("The switches")).to_be_visible()
    assert await tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert await tab.find_accessibility_violations() == []


async def test_undo_reports_a_conflicting_later_change_and_survives_a_restart(relay, studio, monkeypatch):
    monkeypatch.setenv(pipes.RUNTIME_DIR, relay.env[pipes.RUNTIME_DIR])
    studio.network_may_fail = True
    write_files(relay, before := {"story.trl": 'import "cast.trl"\n', "cast.trl": "char ida\n"})
    set_permissions(relay, reach=True, write=True)
    tab = await studio.open_host_tab(relay)
    await tab.wait_until_analysed()
    async with local_assistant() as quill:
        await quill.call_json("trl_move_file", file="cast.trl", to="people.trl")
        await quill.call_json("trl_move_file", file="people.trl", to="folk.trl")
    relay.restart()
    review = await tab.open_panel("Review")
    await review.get_by_role("button", name="Undo: Moved cast.trl").click()
    await expect(review.get_by_role("alert")).to_contain_text('First undo "Moved people.trl to folk.trl"')
    await review.get_by_role("button", name="Revert").first.click()
    await expect(review.get_by_text("Undone", exact=True)).to_have_count(1)
    assert read_files(relay) == {"story.trl": 'import "people.trl"\n', "people.trl": "char ida\n"}
    await tab.choose_menu_item("Settings → Agents")
    earlier = tab.dialog.get_by_role("region", name="Changed earlier")
    await expect(earlier.get_by_text("Undone", exact=True)).to_have_count(1)
    await expect(tab.page.locator(".local-changes .error")).to_have_count(0)
    await earlier.get_by_role("button", name="Undo: Moved cast.trl").click()
    await expect(earlier.get_by_text("Undone", exact=True)).to_have_count(2)
    assert read_files(relay) == before
