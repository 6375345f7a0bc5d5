"""Getting text back in Chromium: after undo and paste, an overlapping edit, or an outside change."""

import pytest
from playwright.async_api import expect

from tests.browser.test_review import find_button
from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import STORY
from tests.support.waiting import wait_until

OLD, NEW = "// You scraped her paint.", "// Not bad for a clerk."


@pytest.fixture
def connect_agent(shared_relay, story):
    """Return a function that connects an agent with edit access to the story, and returns its URL."""
    agent = shared_relay.post("/api/agents", name="Quill")

    def connect_to_session():
        session = shared_relay.start_session(story.name)["id"]
        shared_relay.http.put(
            f"/api/sessions/{session}/agents/{agent['id']}", json={"access": "edit"}
        ).raise_for_status()
        return agent["url"]

    yield connect_to_session
    shared_relay.http.delete(f"/api/agents/{agent['id']}")


async def test_a_revert_and_a_comment_follow_text_through_undo_and_paste(
    studio, shared_relay, story, connect_agent
):
    story.write_text(f"{OLD}\n{STORY}")
    host = await studio.open_host_tab(shared_relay, story.name)
    async with connect_assistant(connect_agent()) as quill:
        await quill.call_json("trl_edit", old=OLD, new=NEW)
        await quill.call_json("trl_comment", quote="bad for a", text="Too kind?")
    await host.wait_for_text(f"{NEW}\n{STORY}")
    mark = host.editor.locator(".cm-commented")
    await host.select_text(f"{NEW}\n")
    await host.page.keyboard.press("Delete")
    await expect(mark).to_have_count(0)
    await host.page.keyboard.press("Control+z")
    await expect(mark).to_have_text("bad for a")

    await host.select_text(f"{NEW}\n")
    await host.page.keyboard.press("Delete")
    await expect(mark).to_have_count(0)
    await host.page.keyboard.press("Control+End")
    await host.paste_text(f"{NEW}\n")
    await expect(mark).to_have_text("bad for a")
    await find_button(await host.open_panel("Review"), "Revert").click()
    await host.wait_for_text(f"{STORY}{OLD}\n")


async def test_an_overlap_is_shown_before_it_is_applied(studio, shared_relay, story, connect_agent):
    host = await studio.open_host_tab(shared_relay, story.name)
    async with connect_assistant(connect_agent()) as quill:
        await quill.call_json("trl_edit", old="harbour", new="lighthouse")
        await quill.call_json("trl_edit", old="lighthouse", new="tower")
        await find_button(await host.open_panel("Review"), "Revert").nth(1).click()
        await expect(host.dialog).to_contain_text("A later edit overlaps")
        await expect(host.dialog.locator(".cm-changedLine")).to_contain_text("ida @ harbour tower")
        await host.dialog.get_by_role("radio", name="Replace the later changes").check()
        await expect(host.dialog.locator(".cm-changedLine")).to_have_text("ida @ harbour")
        assert await host.find_accessibility_violations() == []
        await quill.call_json("trl_edit", old="tower", new="cliff")
    await host.click_button("Apply")
    await expect(host.dialog.locator(".cm-deletedChunk")).to_contain_text("cliff")
    assert await host.get_text() == STORY.replace("harbour", "cliff")
    await host.click_button("Apply")
    await host.wait_for_text(STORY)


async def test_a_guest_restores_text_that_a_checkout_removed(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name)
    mira = await studio.open_guest_tab(shared_relay.start_session(story.name)["invite"], "Mira")
    await mira.type_text(" // <b>at dawn</b>", after="harbour")
    await wait_until(lambda: "dawn" in story.read_text())
    await mira.wait_until_saved()
    typed = await mira.get_text()
    story.write_text(STORY)
    await expect(host.get_banner("text that Mira wrote")).to_contain_text("// <b>at dawn</b>")
    await expect(await host.open_panel("History")).to_contain_text("Before an outside change")
    await find_button(mira.get_banner("text that you wrote"), "Bring it back").dblclick()
    await host.wait_for_text(typed)
    await expect(host.get_banner("Another program removed")).to_have_count(0)


async def test_history_folds_the_versions_before_small_deletions(studio, shared_relay, story, connect_agent):
    host = await studio.open_host_tab(shared_relay, story.name)
    async with connect_assistant(connect_agent()) as quill:
        for index in range(3):
            await host.type_text(f"// draft{index}\n")
            await wait_until(lambda index=index: f"draft{index}" in story.read_text())
            await quill.call_json("trl_edit", old=f"draft{index}", new="final")
    panel = await host.open_panel("History")
    versions = panel.get_by_role("listitem").filter(has_text="Before a deletion by Quill")
    await expect(versions).to_have_count(1)
    await find_button(panel, "Show 2 minor versions").click()
    await expect(versions).to_have_count(3)


async def test_a_revert_changes_nothing_after_a_restore_over_several_lines(
    studio, shared_relay, story, connect_agent
):
    old = "// 🌊 Ted looks at Bill.\n// They are both grateful.\n"
    new = "// 🌊 Ted stares at Rufus.\n// A new line by the agent.\n// They are both relieved.\n"
    story.write_text(old + STORY, encoding="utf-8")
    host = await studio.open_host_tab(shared_relay, story.name)
    async with connect_assistant(connect_agent()) as quill:
        await quill.call_json("trl_edit", old=old, new=new)
    await host.wait_for_text(new + STORY)
    await (await host.open_panel("History")).get_by_role("listitem").last.click()
    await host.click_button("Restore")
    await host.wait_for_text(old + STORY)
    await find_button(panel := await host.open_panel("Review"), "Revert").click()
    await expect(panel).to_contain_text("reverted by")
    assert await host.get_text() == old + STORY
