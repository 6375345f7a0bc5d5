"""The page as a whole: keyboard, themes, phone width and accessibility."""

import pytest
from playwright.async_api import expect

from tests.browser.pages import PHONE


async def test_the_keyboard_reaches_commands_panels_and_menus(studio, shared_relay, story):
    tab = await studio.open_host_tab(shared_relay, story.name, engine=False)
    keys = tab.page.keyboard
    await expect(tab.problems).to_have_text("Starting the engine…")
    await expect(tab.editor).to_be_focused()
    await keys.press("ControlOrMeta+k")
    await tab.dialog.get_by_role("combobox").fill("no such thing")
    await expect(tab.dialog).to_contain_text("No command matches")
    await keys.press("Escape")
    await expect(tab.editor).to_be_focused()

    await keys.press("ControlOrMeta+k")
    await tab.dialog.get_by_role("combobox").press_sequentially("live go\n")
    await expect(tab.page.get_by_role("textbox", name="editing link")).to_be_visible()
    await keys.press("F6")
    await expect(tab.page.get_by_role("tab", name="Live")).to_be_focused()
    await keys.press("ArrowDown")
    await keys.press("Enter")
    await expect(tab.page.get_by_role("tab", selected=True)).to_be_focused()
    await expect(tab.page.get_by_role("tabpanel", name="Live")).to_have_count(0)
    await keys.press("F6")
    await keys.press("Escape")
    await expect(tab.page.get_by_role("tabpanel")).to_have_count(0)
    await expect(tab.editor).to_be_focused()

    await tab.get_button("Account menu").press("Enter")
    await keys.press("End")
    await expect(tab.page.get_by_role("menuitem").last).to_be_focused()
    await keys.press("Escape")
    await expect(tab.get_button("Account menu")).to_be_focused()


async def test_the_chosen_theme_is_remembered_and_the_licences_are_served(studio, shared_relay):
    tab = await studio.open_tab(shared_relay.link)
    await tab.choose_menu_item("Dark theme")
    await tab.page.reload()
    await expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
    licences = shared_relay.anonymous.get(
        await tab.page.locator("link[rel=license]").get_attribute("href")
    ).text
    assert all(name in licences for name in ("@codemirror/view", "yjs", "Pyodide", "Open Font License"))


@pytest.mark.parametrize("screen", [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE}])
async def test_the_main_screens_are_accessible_and_fit(studio, shared_relay, story, connect, screen):
    async def check_page(tab):
        assert not await tab.find_accessibility_violations()
        width = tab.page.viewport_size["width"]
        assert await tab.page.evaluate("document.documentElement.scrollWidth") <= width

    tab = await studio.open_tab(shared_relay.link, **screen)
    await expect(tab.get_button("The Last Ferry")).to_be_visible()
    await check_page(tab)
    host = await studio.open_host_tab(shared_relay, story.name, engine=False, **screen)
    link = await host.go_live()
    for name in "Wilhelmina Featherstonehaugh-Cholmondeley the Third", "Ro", "Mira", "Bo", "Cy":
        await connect(shared_relay.join_session(link, name))
    await expect(host.chips).to_have_count(4)
    await check_page(host)
    await host.page.keyboard.press("ControlOrMeta+k")
    await expect(host.dialog).to_be_visible()
    await check_page(host)
    await tab.page.goto(link)
    await expect(tab.get_button("Join")).to_be_visible()
    await check_page(tab)
