"""Erasing a story in Studio."""

from playwright.async_api import expect

from tests.support.relay import STORY
from tests.support.waiting import wait_until

HAS_NO_COPY = """async () =>
    !(await indexedDB.databases()).some(({name}) => name.startsWith("troperoom:"))
    && !Object.keys(localStorage).some(key => /^troperoom\\.(copy|unsaved)\\./.test(key))"""


async def test_every_tab_is_notified_and_deletes_its_copy(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    second_tab = await studio.open_tab(host.page.url, beside=host)
    await second_tab.wait_for_text(STORY)
    guest = await studio.open_guest_tab(await host.go_live())
    await guest.type_text("// from a guest\n")
    await host.wait_for_text(STORY + "// from a guest\n")
    await guest.wait_until_saved()
    assert not await host.page.evaluate(HAS_NO_COPY)
    await host.choose_menu_item("Erase from the relay…", "story menu")
    assert await host.find_accessibility_violations() == []
    await host.get_button("Erase").dblclick()
    for tab in (host, second_tab, guest):
        await expect(tab.get_heading("The story was erased")).to_be_visible()
        await wait_until(lambda tab=tab: tab.page.evaluate(HAS_NO_COPY))
    await host.page.get_by_role("link", name="All stories", exact=True).click()
    await host.page.get_by_role("link", name="story.trl").click()
    await host.wait_for_text(STORY + "// from a guest\n")


async def test_a_story_without_a_file_needs_a_second_confirmation(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    relay.story.unlink()
    await host.type_text("// only here\n")
    await host.click_button("Erase…")
    await expect(host.get_button("Erase")).to_be_disabled()
    await host.page.get_by_label("Erase the unsaved text too").check()
    await host.click_button("Erase")
    await expect(host.get_heading("The story was erased")).to_be_visible()
    await wait_until(lambda: host.page.evaluate(HAS_NO_COPY))
    assert relay.http.get("/api/files").json()["missing"] == []


async def test_a_guest_who_was_offline_keeps_their_own_typing(studio, relay):
    studio.network_may_fail = True
    session = relay.start_session()
    guest = await studio.open_guest_tab(session["invite"])
    await guest.wait_until_saved()
    await guest.page.context.set_offline(True)
    relay.restart()
    await expect(guest.status).to_have_text("Offline")
    await guest.type_text("// never sent\n")
    assert relay.http.delete(f"/api/documents/{relay.open_document()['document']}").status_code == 204
    await guest.page.context.set_offline(False)
    await expect(guest.get_heading("The story was erased")).to_be_visible()
    assert await guest.copy_with_button("Copy") == STORY + "// never sent\n"
