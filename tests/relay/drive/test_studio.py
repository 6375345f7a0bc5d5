"""Drive mode in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.relay import STORY
from tests.support.waiting import wait_until


@pytest.fixture
def open_signed_in(studio, google):
    """`await open_signed_in(user, address)` returns a tab in which `user` has signed in."""
    studio.other_origins.add(google.url)

    async def open_signed_in(user, address, **options):
        tab = await studio.open_tab(address, **options)
        await sign_in(tab, user)
        return tab

    return open_signed_in


async def sign_in(tab, user):
    await tab.page.get_by_role("link", name="Sign in with Google").click()
    await tab.page.get_by_label("Email").fill(user.email)
    await tab.click_button("Continue")


async def test_an_owner_picks_writes_reopens_and_creates(google, drive_relay, open_signed_in, assistant_of):
    file = google.add_file(olga := google.add_user("Olga"), STORY, "quay.trl")
    olga.picked.clear()
    tab = await open_signed_in(olga, drive_relay.url, engine=True)
    await expect(tab.page.get_by_text("No stories yet")).to_be_visible()
    await tab.page.get_by_role("link", name="Open from Google Drive").click()
    await tab.click_button("quay.trl")
    await tab.wait_for_text(STORY)
    assert tab.page.url == f"{drive_relay.url}/?file={file.id}"
    assert await tab.page.evaluate("crossOriginIsolated")
    await tab.type_text("// mine\n")
    await wait_until(lambda: file.text == STORY + "// mine\n")
    await expect(tab.page.get_by_text(f"Revision {file.revision}")).to_be_visible()
    await tab.click_button("Live")
    assert await tab.get_invite_link("invite") == f"{drive_relay.url}/join/{file.id}"
    await tab.wait_until_analysed()
    async with assistant_of(olga, file.id) as quill:
        assert "ida" in await quill.call_text("trl_symbols")
        await expect(tab.chips.last).to_have_text("Quill for Olga · MCP")

    await tab.page.goto(drive_relay.url)
    await expect(tab.page.get_by_role("link", name="quay.trl")).to_be_visible()
    await tab.click_button("New story")
    await tab.page.get_by_label("Name").fill("second")
    await tab.click_button("Create")
    await expect(tab.editor).to_be_visible()
    assert google.files[tab.page.url.partition("file=")[2]].name == "second.trl"
    await tab.choose_menu_item("Sign out")
    await expect(tab.get_heading("Sign in to Troperoom")).to_be_visible()
    assert await tab.find_accessibility_violations() == []


@pytest.mark.parametrize("role", ["commenter", "reader"])
async def test_who_may_only_download_views(google, hosted, open_signed_in, role):
    hosted.file.share_with(user := google.add_user("Rita"), role)
    tab = await open_signed_in(user, hosted.invite)
    await expect(tab.get_banner("cannot change it")).to_be_visible()
    await tab.type_text("mine")
    await hosted.host.type_text("live")
    await tab.wait_for_text(STORY + "live")


async def test_a_writer_who_never_picked_is_shown_the_picker_and_edits_until_unshared(
    google, hosted, open_signed_in, studio
):
    studio.network_may_fail = True
    hosted.file.share_with(will := google.add_user("Will"), "writer", picked=False)
    google.add_file(will, "", "other.trl")
    tab = await open_signed_in(will, hosted.invite)
    await expect(tab.page.get_by_role("button")).to_have_text(["story.trl", "Cancel"])
    await tab.click_button("story.trl")
    await tab.wait_for_text(STORY)
    await tab.type_text("// Will\n")
    await wait_until(lambda: hosted.file.text == STORY + "// Will\n")
    del hosted.file.roles[will]
    await expect(tab.get_heading("Your access was withdrawn")).to_be_visible()


async def test_an_invited_account_without_permission_is_rejected(google, hosted, open_signed_in, studio):
    studio.network_may_fail = True
    tab = await open_signed_in(google.add_user("Sam"), hosted.invite)
    await expect(tab.get_heading("Select a file")).to_be_visible()
    await tab.click_button("Cancel")
    await expect(tab.get_heading("Drive does not show you this file")).to_be_visible()
    assert [participant["name"] for participant in hosted.host.state["participants"]] == ["Olga"]


async def test_a_second_writer_reads_asks_joins_and_takes_over(google, drive_relay, open_signed_in):
    file = google.add_file(olga := google.add_user("Olga"), STORY)
    file.share_with(will := google.add_user("Will"), "writer")
    host = await open_signed_in(olga, address := f"{drive_relay.url}/?file={file.id}")
    await host.wait_for_text(STORY)
    guest = await open_signed_in(will, address)
    await expect(guest.page.get_by_role("region", name="Saved text")).to_contain_text("ida @ harbour")
    assert await guest.find_accessibility_violations() == []
    await guest.click_button("Ask to go live")
    await host.get_banner("Will would like you to go live").get_by_role("button", name="Go live").click()
    await guest.wait_for_text(STORY)
    await host.page.close()
    await guest.click_button("Take over as host")
    await guest.page.wait_for_url(address)
    await guest.wait_for_text(STORY)
    await guest.type_text("// Will\n")
    await wait_until(lambda: file.text == STORY + "// Will\n")
    assert file.revisions[-1][2].user is will


async def test_an_expired_sign_in_asks_again_and_keeps_unsaved_text(
    google, drive_relay, open_signed_in, studio
):
    studio.network_may_fail = True
    file = google.add_file(olga := google.add_user("Olga"), STORY)
    tab = await open_signed_in(olga, f"{drive_relay.url}/?file={file.id}")
    await tab.wait_for_text(STORY)
    file.failure = (503, "backendError")
    await tab.type_text("// unsaved\n")
    await expect(tab.get_banner("Google Drive is not answering")).to_be_visible()
    google.end_sign_in(olga)
    await expect(tab.get_heading("Your sign-in has expired")).to_be_visible()
    file.failure = None
    assert file.text == STORY
    await sign_in(tab, olga)
    await tab.wait_for_text(STORY + "// unsaved\n")
    await wait_until(lambda: file.text == STORY + "// unsaved\n")


async def test_the_host_is_warned_about_the_files_version_history(google, drive_relay, open_signed_in):
    file = google.add_file(olga := google.add_user("Olga"), None)
    for index in range(300):
        revision = file.write(STORY)
        if index < 200:
            file.pinned.add(revision)
    tab = await open_signed_in(olga, f"{drive_relay.url}/?file={file.id}")
    await tab.wait_for_text(STORY)
    await tab.type_text("// mine\n")
    await expect(tab.get_banner("purge this file's oldest revision")).to_be_visible()
    await tab.click_button("Save anyway…")
    await tab.click_button("Save")
    await tab.wait_until_saved()
    await expect(tab.get_banner("could not be pinned")).to_be_visible()
    await tab.click_button("Dismiss")
    await expect(tab.get_banner("could not be pinned")).to_have_count(0)


async def test_a_story_whose_file_is_gone_is_erased_from_the_start_page(google, drive_relay, open_signed_in):
    file = google.add_file(olga := google.add_user("Olga"), STORY, "quay.trl")
    tab = await open_signed_in(olga, f"{drive_relay.url}/?file={file.id}")
    await tab.wait_for_text(STORY)
    del google.files[file.id]
    await tab.page.goto(drive_relay.url)
    await tab.click_button("Erase…")
    await tab.page.get_by_label("Erase the unsaved text too").check()
    await tab.click_button("Erase")
    await expect(tab.get_heading("Stories that Drive no longer lists")).to_have_count(0)
    await wait_until(lambda: tab.page.evaluate("indexedDB.databases().then(all => !all.length)"))
