"""Reviewing an assistant's work in Chromium."""

import pytest
from playwright.async_api import expect

from tests.browser.pages import PHONE
from tests.mcp_client.assistants import connect_assistant
from tests.relay.review.stories import FERRY, THE_BELL
from tests.support.relay import STORY
from tests.support.waiting import wait_until


@pytest.fixture
def invite_agent(shared_relay):
    """Connects an agent from the Live panel, with one of its switches on. Returns its URL."""
    agent = shared_relay.post("/api/agents", name="Quill")

    async def connect_from_panel(host, switch):
        await host.go_live()
        row = (await host.open_panel("Live")).get_by_role("listitem", name="Quill")
        await row.get_by_role("switch", name=f"Allow this agent to {switch}").click()
        await host.click_button("Connect Quill")
        await expect(row).to_contain_text(f"can {switch}")
        return agent["url"]

    yield connect_from_panel
    shared_relay.http.delete(f"/api/agents/{agent['id']}")


def find_button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


async def test_a_proposed_rename_reads_as_a_rename(studio, shared_relay, story, invite_agent):
    story.write_text(FERRY, encoding="utf-8")
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.wait_until_analysed()
    async with connect_assistant(await invite_agent(host, "suggest")) as quill:
        await quill.call_json("trl_edit", old="nessa", new="vessa", all=True, reason="A harder sound.")
    await (await host.open_panel("Review")).get_by_title("Show in the story").click()
    effect = host.editor.get_by_role("list", name="Effect on the story")
    await expect(effect).to_have_text("Renames nessa to vessa")


async def test_a_host_rejects_a_lost_pay_off_then_accepts_and_reverts(
    studio, shared_relay, story, invite_agent
):
    story.write_text(FERRY, encoding="utf-8")
    host = await studio.open_host_tab(shared_relay, story.name)
    card = host.editor.get_by_role("article", name="Proposal by Quill")
    await host.wait_until_analysed()
    async with connect_assistant(await invite_agent(host, "suggest")) as quill:
        cut = await quill.call_json(
            "trl_edit", old=THE_BELL, new="", reason="The bell scene slows the rescue."
        )
        assert "loses its pay-off" in cut["effect"]
        panel = await host.open_panel("Review")
        await panel.get_by_title("Show in the story").click()
        await expect(card).to_contain_text("The bell scene slows the rescue.")
        await expect(card).to_contain_text("Chekhov's Gun (fog_bell) loses its pay-off")
        await expect(host.editor.locator("del").first).to_contain_text("scene the_bell")
        assert await host.find_accessibility_violations() == []
        await find_button(card, "Reject").click()
        await expect(card).to_have_count(0)
        assert await host.get_text() == FERRY

        await quill.call_json("trl_edit", old="nessa [#Proud]", new="nessa [#Weary]", reason="A long night.")
        await panel.get_by_title("Show in the story").click()
        await expect(host.editor.locator("ins")).to_have_text("Weary")
        await find_button(card, "Accept").click()
        await host.wait_for_text(FERRY.replace("#Proud", "#Weary"))
        await host.type_text(" // mine", after="[#Weary]")
        await host.wait_until_saved()

        await host.page.reload()
        panel = await host.open_panel("Review")
        await find_button(panel, "Effect…").click()
        await host.dialog.get_by_text("facts changed").click()
        await expect(host.dialog).to_contain_text("+ nessa [#Weary]")
        await host.click_button("Close")
        await find_button(panel, "Revert").click()
        await host.wait_for_text(reverted := FERRY.replace("[#Proud]", "[#Proud] // mine"))
        await wait_until(lambda: story.read_text(encoding="utf-8") == reverted)
        proposals = (await quill.call_json("trl_proposals"))["proposals"]
        assert [proposal["status"] for proposal in proposals] == ["reverted", "rejected"]
    await find_button(panel, "Undo revert").click()
    await host.wait_for_text(reverted.replace("#Proud", "#Weary"))


async def test_a_guest_sees_a_proposal_go_stale_and_accepts_the_rest(
    studio, shared_relay, story, invite_agent
):
    host = await studio.open_host_tab(shared_relay, story.name)
    url = await invite_agent(host, "suggest")
    mira = await studio.open_guest_tab(await host.get_invite_link("editing"), "Mira", **PHONE)
    await host.wait_until_analysed()
    async with connect_assistant(url) as quill:
        await quill.call_json("trl_edit", old="harbour", new="lighthouse 🌊")
        await quill.call_json("trl_insert", text=" [+Brave]", after="[+Protagonist]")
        await quill.call_json("trl_insert", text="\nchar tom [+Elder]\n")
    cards = mira.editor.get_by_role("article")
    await expect(cards).to_have_count(3)
    await host.type_text("// 物語 🎭\n", after="[+Protagonist]\n")
    await host.type_text("X", after="harb")
    await expect(cards.nth(1)).to_contain_text("stale")
    await expect(find_button(cards.nth(1), "Accept")).to_be_disabled()
    async with mira.expect_toast("Not applied, since the text has changed: 1 proposal"):
        await find_button(await mira.open_panel("Review"), "Accept all").click()
    expected = (
        STORY.replace("]\n", "] [+Brave]\n// 物語 🎭\n").replace("harb", "harbX") + "\nchar tom [+Elder]\n"
    )
    await host.wait_for_text(expected)
    await find_button(host.editor, "Reject with a note").click()
    await host.dialog.get_by_role("textbox").fill("It has a new name now.")
    await host.click_button("Reject")
    await expect(cards).to_have_count(0)
    async with connect_assistant(url) as quill:
        assert (await quill.call_json("trl_proposals"))["proposals"][-1]["note"] == "It has a new name now."


async def test_a_comment_that_mentions_an_agent_is_answered_and_resolved(
    studio, shared_relay, story, invite_agent
):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    url = await invite_agent(host, "suggest")
    mira = await studio.open_guest_tab(await host.get_invite_link("editing"), "Mira")
    await host.select_text("harbour")
    await host.page.keyboard.press("ControlOrMeta+Alt+m")
    await host.page.get_by_role("textbox", name="Comment").fill("Is <b>this</b> safe?")
    await host.click_button("@Quill: send it this as a request")
    await host.click_button("Comment")
    async with connect_assistant(url) as quill:
        request = (await quill.call_json("trl_wait_for_request"))["request"]
        assert request["selection"]["text"] == "harbour"
        await quill.call_json("trl_reply", request_id=request["request_id"], text="Not at night.")
    await mira.type_text("// above\n", after="[+Protagonist]\n")
    await expect(mira.editor.locator(".cm-commented")).to_have_text("harbour")
    await mira.editor.locator(".cm-commented").click()
    thread = mira.page.get_by_role("list", name="Open threads")
    await expect(thread).to_contain_text("Is <b>this</b> safe? @Quill")
    await expect(thread).to_contain_text("Not at night.")
    await thread.get_by_role("textbox", name="Reply").fill("Then by day.")
    await find_button(thread, "Reply").click()
    await expect(await host.open_panel("Comments")).to_contain_text("Then by day.")
    assert await host.find_accessibility_violations() == []
    await host.click_button("Resolve")
    await expect(mira.editor.locator(".cm-commented")).to_have_count(0)


async def test_the_text_is_coloured_by_author(studio, shared_relay, story, start_live_session):
    live = await start_live_session(shared_relay, story.name)
    mira = await studio.open_guest_tab(live.invite, "Mira")
    await mira.choose_menu_item("Show authors", "story menu")
    await mira.type_text("// by Mira 🌊\n")
    tom = await live.connect_guest("Tom")
    await tom.type_text("// by Tom\n", at=0)
    await expect(mira.editor.get_by_title("Mira")).to_have_text("// by Mira 🌊")
    await expect(mira.editor.get_by_title("Tom")).to_have_text("// by Tom")
    await expect(mira.page.get_by_role("list", name="Authors").locator("bdi")).to_have_text(["Tom", "Mira"])
    await mira.click_button("Hide authors")
    await expect(mira.editor.get_by_title("Tom")).to_have_count(0)


async def test_a_version_is_compared_restored_and_the_restoring_undone(studio, shared_relay, story):
    story.write_text(named := FERRY + "// 🌊\n", encoding="utf-8")
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.choose_menu_item("Name this version…", "story menu")
    await host.dialog.get_by_label("Name", exact=True).fill("With the bell")
    await host.click_button("Keep")
    await expect(host.dialog).to_have_count(0)
    for old, new in [(THE_BELL, "// cut\n"), ("🌊", "🌋")]:
        await host.select_text(old)
        await host.paste_text(new)
    await host.wait_for_text(later := named.replace(THE_BELL, "// cut\n").replace("🌊", "🌋"))
    await (await host.open_panel("History")).get_by_role("button", name="With the bell").click()
    await expect(host.dialog).to_contain_text("Chekhov's Gun (fog_bell) loses its pay-off")
    await expect(host.dialog.locator(".cm-deletedChunk").first).to_contain_text("evt ringing")
    assert await host.find_accessibility_violations() == []
    await host.click_button("Restore")
    await host.wait_for_text(named)
    await expect(host.editor).to_be_focused()
    await host.page.keyboard.press("ControlOrMeta+z")
    await host.wait_for_text(later)
