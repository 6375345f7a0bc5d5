"""The panels that explain the story."""

import re

import pytest
from playwright.async_api import expect

from tests.browser.pages import PHONE
from tests.support.waiting import wait_until
from trl_engine.data import get_examples_directory

FERRY = (get_examples_directory() / "the_last_ferry.trl").read_text()
PAY_OFF = "evt ringing [&Uses(agent=nessa, object=fog_bell)]"
PANEL_CONTENT_SELECTORS = {
    "Outline": ".rows",
    "Tropes": ".rows .item",
    "Facts": ".rows",
    "Coverage": ".rows",
    "Graph": "canvas",
    "Timeline": "table",
    "Corpus": ".catalogue",
}


@pytest.fixture
async def tab(studio, shared_relay, story):
    story.write_text(FERRY)
    return await studio.open_host_tab(shared_relay, story.name)


def find_button(panel, text):
    return panel.get_by_role("button", name=re.compile(text))


async def test_the_outline_leads_to_scenes_and_follows_the_cursor(tab):
    panel = await tab.open_panel("Outline")
    await find_button(panel, "scene the_bell").click()
    assert await tab.get_selected_text() == "the_bell"
    await tab.select_text("evt padlock")
    await expect(panel.locator("[aria-current=true]")).to_contain_text("crake Opposes nessa")
    await panel.get_by_role("searchbox").fill("ferryman")
    await expect(panel.locator(".name")).to_have_text(["bram"])


async def test_a_trope_marks_its_lines_and_says_what_is_missing(tab):
    panel = await tab.open_panel("Tropes")
    await find_button(panel.get_by_role("region", name="Confirmed"), "Chekhov").click()
    await expect(tab.page.locator(".highlighted-line").first).to_contain_text("obj fog_bell")
    await tab.click_button("Line 90")
    assert "Uses" in await tab.get_selected_text()
    await tab.select_text(PAY_OFF)
    await tab.paste_text("evt ringing")
    await find_button(panel.get_by_role("region", name="In flight"), "Chekhov").click()
    await expect(panel.locator(".missing")).to_contain_text("&Uses")
    await expect(panel.get_by_role("region", name="Possible").locator(".item").first).to_contain_text("%")
    assert not await tab.find_accessibility_violations()
    await tab.click_button("Read the trope")
    await expect(tab.dialog).to_contain_text("rule ChekhovsGun_Setup")
    await tab.click_button("Close")
    await tab.click_button("Close the panel")
    await expect(tab.page.locator(".highlighted-line")).to_have_count(0)


async def test_a_derived_fact_gives_its_reasons(tab):
    panel = await tab.open_panel("Facts")
    await panel.get_by_role("searchbox").fill("+Fired")
    await expect(panel.locator("[aria-expanded]")).to_have_count(1)
    await find_button(panel, "fog_bell").click()
    await expect(panel.locator(".reason").first).to_contain_text("Rule ChekhovsGun_Fired")
    await find_button(panel, "Line 90").click()
    assert (await tab.get_selected_text()).strip() == PAY_OFF


async def test_coverage_fills_the_gutter_and_lists_the_gaps(tab):
    marks = tab.page.locator(".coverage-gutter .coverage-mark")
    panel = await tab.open_panel("Coverage")
    await expect(marks.first).to_have_attribute("title", "Partly used")
    await find_button(panel, r"bram \[\+Elder\]").click()
    assert await tab.get_selected_text() == "[+Elder]"
    await tab.page.keyboard.press("Backspace")
    await expect(panel).to_contain_text("of your 45 facts")
    await tab.open_panel("Outline")
    await expect(marks).to_have_count(0)
    await (await tab.open_panel("Coverage")).get_by_role("switch").click()
    await tab.click_button("Close the panel")
    await expect(marks.first).to_be_visible()


async def test_the_graph_is_loaded_on_demand_and_follows_the_slider(tab):
    loaded = "performance.getEntriesByType('resource').some(({name}) => name.includes('/drawing-'))"
    await tab.wait_until_analysed()
    assert not await tab.page.evaluate(loaded)
    panel = await tab.open_panel("Graph")
    edge_list, canvas = panel.get_by_role("region", name="Ties at this beat"), panel.locator("canvas").last
    await expect(edge_list).to_contain_text("nessa Respects crake")
    await expect(canvas).to_be_visible()
    assert await tab.page.evaluate(loaded)
    last_step_image = await canvas.screenshot()
    await panel.get_by_role("slider").fill("2")
    await tab.click_button("Next beat")
    await expect(panel.get_by_role("status")).to_have_text("closing_time.3")
    await expect(edge_list).to_contain_text("crake holds ferry new")
    await expect(edge_list).not_to_contain_text("Respects")

    async def is_redrawn():
        return await canvas.screenshot() != last_step_image

    await wait_until(is_redrawn)
    await tab.click_button("Places")
    await expect(edge_list).not_to_contain_text("ferry")
    for kind in ("Characters", "Objects", "Ideas"):
        await tab.click_button(kind)
    await expect(edge_list).to_contain_text("None.")


async def test_the_timeline_shows_a_set_up_and_its_pay_off(tab):
    await tab.open_panel("Timeline")
    await expect(tab.get_button("Chekhov's Gun is set up in closing_time")).to_be_visible()
    await tab.click_button("Chekhov's Gun is confirmed in the_bell")
    await expect(tab.page.locator(".highlighted-line", has_text="evt ringing")).to_be_in_viewport()


async def test_an_empty_story_shows_empty_states(tab):
    await tab.editor.press("ControlOrMeta+a")
    await tab.editor.press("Backspace")
    for title in PANEL_CONTENT_SELECTORS.keys() - {"Corpus"}:
        await expect((await tab.open_panel(title)).locator(".empty")).to_have_text(re.compile("appear|yet"))


@pytest.mark.parametrize("screen", [{}, {**PHONE, "color_scheme": "dark"}], ids=["laptop", "dark phone"])
async def test_every_panel_is_accessible_and_fits(studio, shared_relay, story, screen):
    story.write_text(FERRY)
    tab = await studio.open_host_tab(shared_relay, story.name, **screen)
    for title, content in PANEL_CONTENT_SELECTORS.items():
        panel = await tab.open_panel(title)
        await expect(panel.locator(content).first).to_be_visible()
        assert not await tab.find_accessibility_violations(), title
        assert await panel.locator(".panel-body").evaluate("body => body.scrollWidth <= body.clientWidth"), (
            title
        )
