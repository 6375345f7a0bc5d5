"""The editor's language features, used with the keyboard and the mouse."""

import pytest
from playwright.async_api import expect

from tests.relay.local.apps import get_status, read_files, write_files
from tests.support.waiting import wait_until

STORY = """// Ida Marsh, the pilot
char ida [+Protagonist] [+Salty]
char tomas
obj bell

scene quay {
  beat 1 {
    ida -- tomas : "🙂 ida" tomas > ida
  }
}
"""
# A completion list that is being updated stays visible, but ignores clicks and keys.
ACTIVE_COMPLETIONS = ".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled) li[aria-selected]"


@pytest.fixture
def open_story(studio, shared_relay, story):
    async def open_story(text=STORY, engine=True):
        story.write_text(text)
        tab = await studio.open_host_tab(shared_relay, story.name, engine)
        if engine:
            await tab.wait_until_analysed()
        return tab

    return open_story


async def accept_completion(tab, label):
    """Wait until `label` is the first completion, and accept it."""
    await expect(tab.page.locator(f"{ACTIVE_COMPLETIONS} .cm-completionLabel")).to_have_text(label)
    await tab.page.get_by_role("option", selected=True).click()


async def test_colours_search_and_typing_aids_need_no_engine(open_story):
    tab = await open_story(engine=False)
    page = tab.page
    await expect(page.locator(".trl-keyword")).to_have_text(["char", "char", "obj", "scene", "beat"])
    await expect(page.locator(".trl-string")).to_have_text('"🙂 ida"')
    await tab.type_text("scene b {\nida [#Calm", keys=True)
    typed = STORY + "scene b {\n  ida [#Calm]\n}"
    await tab.wait_for_text(typed)
    await page.keyboard.press("ControlOrMeta+f")
    await page.get_by_role("textbox", name="Find").press_sequentially("tomas")
    await expect(page.locator(".cm-searchMatch")).to_have_count(3)
    assert not await tab.find_accessibility_violations()
    await page.get_by_role("textbox", name="Replace").press_sequentially("tom")
    await tab.click_button("replace all")
    await tab.wait_for_text(typed.replace("tomas", "tom"))


async def test_an_unresolved_tag_looks_different_until_it_is_declared(open_story):
    tab = await open_story()
    unresolved = tab.page.locator(".trl-unresolved")
    await expect(unresolved).to_have_text(["Salty"])
    await expect(unresolved).to_have_css("font-style", "italic")
    await tab.type_text("prop Salty")
    await expect(unresolved).to_have_count(0)


async def test_folding(open_story):
    tab = await open_story()
    await tab.page.locator(".fold-marker.open:visible").last.click()
    await expect(tab.editor).to_contain_text("beat 1 {…}")
    await tab.run_command("Fold everything")
    await expect(tab.editor).to_contain_text("scene quay {…}")
    await tab.run_command("Unfold everything")
    await expect(tab.editor).to_contain_text("tomas > ida")


async def test_completion_of_verbs_their_parameters_entities_and_tags(open_story):
    tab = await open_story()
    keys = tab.page.keyboard
    await tab.type_text("evt e [&Introd", keys=True)
    await accept_completion(tab, "Introduces")
    await keys.type("to")
    await accept_completion(tab, "tomas")
    await keys.press("Tab")
    await keys.type("bel")
    await accept_completion(tab, "bell")
    await keys.type(", si")
    await accept_completion(tab, "site")
    await keys.press("ControlOrMeta+End")
    await keys.press("Enter")
    await keys.type("ida [#Afr")
    await expect(tab.page.locator(ACTIVE_COMPLETIONS)).to_contain_text("Afraid")
    assert not await tab.find_accessibility_violations()
    # The editor ignores Tab for a moment after a list has opened.
    await tab.page.evaluate("const now = Date.now; Date.now = () => now() + 1000; null")
    await keys.press("Tab")
    await keys.type("] > bell")
    await expect(tab.page.locator(ACTIVE_COMPLETIONS)).to_contain_text("bell")
    await keys.press("Enter")
    await tab.wait_for_text(
        STORY + "evt e [&Introduces(agent=tomas, object=bell, site=)]\nida [#Afraid] > bell\n"
    )


async def test_hover_and_go_to_definition(open_story):
    tab = await open_story()
    page, card = tab.page, tab.page.locator(".meaning")
    await tab.select_text("> id", collapse=True)
    await page.keyboard.press("F1")
    await expect(card).to_contain_text("Ida Marsh, the pilot")
    assert not await tab.find_accessibility_violations()
    await page.keyboard.press("F12")
    await expect(page.locator(".cursor-position")).to_have_text("Line 2, column 9")
    await expect(card).to_have_count(0)

    tag = page.locator(".trl-tag", has_text="Protagonist")
    await tag.hover()
    await expect(card).to_contain_text("prop Protagonist")
    await tag.click(modifiers=["ControlOrMeta"])
    viewer = page.get_by_role("dialog", name="trl/prelude.trl")
    await expect(viewer.locator(".highlighted-line")).to_contain_text("prop Protagonist")
    assert not await tab.find_accessibility_violations()


async def test_references(open_story):
    tab = await open_story()
    await tab.select_text("char id", collapse=True)
    await tab.page.keyboard.press("Shift+F12")
    panel = tab.page.get_by_role("tabpanel", name="References")
    await expect(panel).to_contain_text("ida occurs 3 times")
    await expect(tab.page.locator(".highlighted-range")).to_have_text(["ida"] * 3)
    assert not await tab.find_accessibility_violations()
    await panel.locator(".item").last.click()
    assert await tab.get_selected_text() == "ida"


async def submit_rename(tab, to):
    await tab.dialog.get_by_label("New name").fill(to)
    await tab.click_button("Rename")


async def test_rename_tracks_remote_edits_and_undo_reverts_only_the_rename(
    open_story, connect, shared_relay, story
):
    tab = await open_story()
    other = await connect(shared_relay.open_document(story.name))
    await tab.select_text("char id", collapse=True)
    await tab.page.keyboard.press("F2")
    await submit_rename(tab, "tomas")
    await expect(tab.dialog.get_by_role("alert")).to_contain_text("`tomas` is taken")
    await other.type_text("set pier\n", at=0)
    await tab.wait_for_text("set pier\n" + STORY)
    await submit_rename(tab, "vera")
    await tab.wait_for_text("set pier\n" + STORY.replace("ida", "vera").replace("🙂 vera", "🙂 ida"))
    await expect(tab.editor).to_be_focused()
    await tab.page.keyboard.press("ControlOrMeta+z")
    await tab.wait_for_text("set pier\n" + STORY)


async def test_an_imported_name_opens_its_file_and_a_guest_cannot_rename_it(open_story, story, studio):
    cast = story.with_name(f"cast_{story.name}")
    cast.write_text("char mira\n")
    tab = await open_story(f'import "{cast.name}"\nmira [+Wise]\n')
    await tab.select_text("mir", collapse=True)
    await tab.page.keyboard.press("F12")
    await expect(tab.dialog.locator(".reader")).to_contain_text("char mira")
    await tab.click_button("Close")
    before = await tab.get_text()
    guest = await studio.open_guest_tab(await tab.go_live(), engine=True)
    await expect(guest.problems).to_have_text("No problems")
    await start_renaming(guest, "mir")
    await submit_rename(guest, "vera")
    await expect(guest.dialog.get_by_role("alert")).to_have_text(
        f"Nothing was renamed: mira is also in {cast.name}, which you cannot change from here. "
        "Ask the host to rename it."
    )
    assert (await guest.get_text(), story.read_text(), cast.read_text()) == (before, before, "char mira\n")


LINKED_FILES = {
    "story.trl": 'import "people/cast.trl"\nchar tom\ntom -- tom : "🙂" mira > tom\n',
    "people/cast.trl": "char mira\r\n",
    "sequel.trl": 'import "people/cast.trl"\nmira [+Wise]\n',
}
UNRELATED = {"unrelated.trl": "char mira\n"}


async def start_renaming(tab, after):
    await tab.wait_until_analysed()
    await tab.select_text(after, collapse=True)
    await tab.page.keyboard.press("F2")


@pytest.mark.parametrize("opened", ["story.trl", "people/cast.trl"])
async def test_the_host_renames_in_every_file_that_shares_the_name_with_one_undo(studio, relay, opened):
    write_files(relay, LINKED_FILES | UNRELATED)
    assert not get_status(relay)["reach"]
    tab = await studio.open_host_tab(relay, opened)
    await start_renaming(tab, "mir")
    async with tab.expect_toast("Renamed mira to vera in 3 places"):
        await submit_rename(tab, "vera")
    renamed = {file: text.replace("mira", "vera") for file, text in LINKED_FILES.items()}
    assert read_files(relay) == renamed | UNRELATED
    await tab.wait_for_text(renamed[opened].replace("\r", ""))
    await expect(tab.problems).to_have_text("No problems")
    review = await tab.open_panel("Review")
    await review.get_by_role("button", name="Undo: Renamed mira to vera in").click()
    await wait_until(lambda: read_files(relay) == LINKED_FILES | UNRELATED)


async def test_a_rename_that_fails_in_one_file_changes_no_file(studio, relay):
    studio.network_may_fail = True
    files = LINKED_FILES | {"sequel.trl": LINKED_FILES["sequel.trl"] + "char vera\n"}
    write_files(relay, files)
    tab = await studio.open_host_tab(relay)
    await start_renaming(tab, "mir")
    await submit_rename(tab, "vera")
    await expect(tab.dialog.get_by_role("alert")).to_contain_text("In sequel.trl: `vera` is taken")

    async def edit_first(route):
        files["sequel.trl"] = "// moved down\n" + files["sequel.trl"]
        write_files(relay, {"sequel.trl": files["sequel.trl"]})
        await route.continue_()

    await tab.page.route("**/api/folder/rename", edit_first)
    await submit_rename(tab, "nora")
    await expect(tab.dialog.get_by_role("alert")).to_have_text("sequel.trl has changed meanwhile. Try again.")
    assert read_files(relay) == files

    await tab.page.unroute("**/api/folder/rename")
    (relay.directory / "sequel.trl").chmod(0o444)
    await submit_rename(tab, "nora")
    await expect(tab.dialog.get_by_role("alert")).to_contain_text("Nothing was changed. sequel.trl")
    await tab.wait_for_text(files["story.trl"])
    await wait_until(lambda: read_files(relay) == files)


async def test_quick_fixes_by_mouse_and_by_key(open_story):
    tab = await open_story("char tomas\nchr ida\nida -- tomsa\n")
    await tab.page.locator(".cm-lintRange-error").hover()
    await tab.page.get_by_role("button", name="Change to char").click()
    await tab.select_text("-- ", collapse=True)
    await tab.page.keyboard.press("ControlOrMeta+.")
    await tab.wait_for_text("char tomas\nchar ida\nida -- tomas\n")


async def test_format_keeps_the_cursor_and_refuses_a_broken_story(open_story):
    tab = await open_story("char   ida [+ Wise] // kept\nscene s {\nida  @  quay\n}\n")
    await tab.select_text("quay")
    await tab.page.keyboard.press("Shift+Alt+f")
    await tab.wait_for_text("char ida [+Wise]  // kept\nscene s {\n  ida @ quay\n}\n")
    assert await tab.get_selected_text() == "quay"
    await tab.type_text("ida [+")
    async with tab.expect_toast("line"):
        await tab.run_command("Format the story")
    assert (await tab.get_text()).endswith("ida [+")


async def test_a_long_story_is_editable_and_its_visible_lines_are_marked(open_story):
    scenes = "".join(f"scene s{n} {{\n  beat 1 {{\n    ida [+Odd{n}]\n  }}\n}}\n" for n in range(4000))
    tab = await open_story("char ida\n" + scenes)
    await tab.open_panel("Outline")
    await tab.type_text("ida [+Rare", keys=True)
    assert (await tab.get_text()).endswith("ida [+Rare]")
    await expect(tab.page.locator(".trl-unresolved").last).to_have_text("Rare")
    assert await tab.page.locator(".cm-line, .rows li").count() < 400
