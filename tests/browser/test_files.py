"""The start page, and what can be done with a story's file."""

import re

from playwright.async_api import expect

from tests.support.relay import STORY


async def drop_files(tab, files):
    await tab.page.evaluate(
        """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, data] of files) dataTransfer.items.add(new File([new Uint8Array(data)], name));
            const target = document.querySelector(".cm-content") ?? document.body;
            target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
        }""",
        [[name, list(data)] for name, data in files.items()],
    )


async def test_creating_renaming_and_downloading_a_story(studio, relay):
    studio.network_may_fail = True
    relay.story.unlink()
    tab = await studio.open_tab(relay.link)
    await expect(tab.page.get_by_text("No stories yet")).to_be_visible()
    assert "token" not in tab.page.url

    for name in "the_last_ferry.trl", "the_last_ferry 2.trl":
        await tab.click_button("The Last Ferry")
        await expect(tab.get_heading(name)).to_be_visible()
        assert await tab.get_text() == (relay.directory / name).read_text()
        await tab.page.get_by_role("link", name="all stories").click()

    await tab.click_button("New story")
    await tab.page.keyboard.type("the_last_ferry\n")
    await expect(tab.dialog.get_by_role("alert")).to_contain_text("already exists")
    await tab.dialog.get_by_label("Name").fill("Ä & <b>#1")
    await tab.click_button("Create")
    await expect(tab.get_heading("Ä & <b>#1.trl")).to_be_visible()
    await tab.type_text("char ida\n")
    await tab.choose_menu_item("Rename…", "story menu")
    await tab.page.keyboard.type("final\n")
    await expect(tab.page).to_have_url(re.compile(r"\?file=final\.trl$"))
    await tab.wait_until_saved()
    assert (relay.directory / "final.trl").read_text() == "char ida\n"
    async with tab.page.expect_download() as download_info:
        await tab.choose_menu_item("Download", "story menu")
    download = await download_info.value
    assert (download.suggested_filename, (await download.path()).read_text()) == ("final.trl", "char ida\n")

    await tab.choose_menu_item("All stories", "story menu")
    await expect(tab.page.locator(".stories a")).to_have_count(3)
    await tab.page.get_by_role("link", name="final.trl").click()
    await tab.wait_for_text("char ida\n")


async def test_a_dropped_file_becomes_a_story_and_replaces_nothing(studio, shared_relay, story):
    studio.network_may_fail = True
    tab = await studio.open_host_tab(shared_relay, story.name, engine=False)
    async with tab.expect_toast("picture.png: The file cannot be read as text"):
        await drop_files(tab, {"picture.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1"})
    data = "char zoë\r\n".encode("utf-16")
    await drop_files(tab, {story.name: data})
    await expect(tab.get_heading(f"{story.stem} 2.trl")).to_be_visible()
    assert await tab.get_text() == "char zoë\n"
    assert story.with_stem(f"{story.stem} 2").read_bytes() == data
    assert story.read_text() == STORY


async def test_a_bad_token_or_missing_file_shows_an_error_page(studio, shared_relay):
    studio.network_may_fail = True
    anonymous_tab = await studio.open_tab(f"{shared_relay.url}/?token=wrong")
    await expect(anonymous_tab.page.get_by_text("Open the link that troperoom serve printed")).to_be_visible()

    owner = await studio.open_tab(f"{shared_relay.link}&file=nowhere.trl")
    await expect(owner.get_heading("The story is not there")).to_be_visible()
    # A wrong token in a link does not sign the owner out.
    await owner.page.goto(f"{shared_relay.url}/?token=wrong")
    await expect(owner.get_heading("Your writing room")).to_be_visible()


async def choose_encoding(tab, encoding, expected_preview):
    await tab.dialog.get_by_label("Encoding").select_option(encoding)
    await expect(tab.dialog.get_by_label("Preview")).to_contain_text(expected_preview)
    await tab.click_button("Use this encoding")


async def test_the_host_names_an_encoding_beside_a_preview(studio, shared_relay, story):
    studio.network_may_fail = True
    story.write_bytes("// Привет\n".encode("cp1251"))
    tab = await studio.open_tab(f"{shared_relay.link}&file={story.name}")
    await expect(tab.page.get_by_text("line 1 has the byte 0xCF")).to_be_visible()
    await tab.click_button("Choose the encoding…")
    await choose_encoding(tab, "windows-1251", "1: // Привет")
    await tab.wait_for_text("// Привет\n")

    await tab.type_text("// →\n")
    await expect(tab.get_banner("WINDOWS-1251 cannot store")).to_be_visible()
    await tab.click_button("Convert the file to UTF-8")
    await tab.wait_until_saved()
    assert story.read_text() == "// Привет\n// →\n"

    await drop_files(tab, {f"dropped {story.name}": "char zoë\n".encode("cp1252")})
    await choose_encoding(tab, "windows-1252", "char zoë")
    await expect(tab.get_heading(f"dropped {story.name}")).to_be_visible()
    await tab.wait_for_text("char zoë\n")


async def test_an_import_that_cannot_be_decoded_asks_for_its_encoding(studio, relay):
    (relay.directory / "cast.trl").write_bytes("char zoë\n".encode("cp1252"))
    relay.story.write_text('import "cast.trl"\n')
    tab = await studio.open_host_tab(relay)
    await expect(tab.get_banner("cast.trl cannot be read as text")).to_be_visible()
    await tab.click_button("Choose the encoding…")
    await choose_encoding(tab, "windows-1252", "char zoë")
    await expect(tab.get_banner("cast.trl")).to_have_count(0)


async def test_the_conflict_dialog_follows_the_text(studio, live):
    tab, guest = (
        await studio.open_host_tab(live.relay, live.path.name, engine=False),
        await live.connect_guest(),
    )
    with live.path.open("r+") as writer:
        await guest.type_text("I", at=len("char "), delete=1)
        await guest.request("flush")
        writer.write("char Ada")
    await tab.click_button("Resolve…")
    await expect(tab.dialog).to_contain_text("In Studio, line 1")
    await guest.type_text("// one\n", at=0)
    await guest.type_text("// far below\n")
    await expect(tab.dialog).to_contain_text("// one")
    await guest.type_text("da", at=len("// one\nchar I"))
    await expect(tab.dialog).to_contain_text("char Idada")
    await tab.click_button("Take the file's")
    await expect(tab.dialog).to_have_count(0)
    await tab.wait_for_text(STORY.replace("char ida", "char Ada") + "// far below\n")


async def test_a_story_without_a_file_is_listed_and_recreated(studio, relay):
    studio.network_may_fail = True
    relay.open_document()
    relay.story.unlink()
    tab = await studio.open_tab(relay.link)
    await expect(tab.get_heading("Stories without a file")).to_be_visible()
    await tab.page.get_by_role("link", name="story.trl").click()
    await tab.wait_for_text(STORY)
    async with tab.page.expect_download() as download_info:
        await tab.click_button("Download")
    assert (await (await download_info.value).path()).read_text() == STORY
    await tab.click_button("Recreate the file")
    await tab.wait_until_saved()
    assert relay.story.read_text() == STORY
    await expect(tab.page).to_have_url(re.compile(r"\?file=story\.trl$"))


async def test_the_host_is_asked_about_a_file_that_replaced_the_story(studio, relay):
    studio.network_may_fail = True
    tab = await studio.open_host_tab(relay, engine=False)
    document = relay.open_document()["document"]
    relay.story.unlink()
    relay.story.write_text("char zed\n")
    await expect(tab.get_banner("Is the new file this story?")).to_be_visible()
    assert await tab.get_text() == STORY
    await tab.click_button("Open it as a new story")
    await expect(tab.get_banner("Is this an earlier story?")).to_be_visible()
    await tab.click_button("Continue it…")
    async with tab.page.expect_navigation():
        await tab.click_button("Continue it")
    await tab.wait_for_text("char zed\n")
    await expect(tab.get_banner("story")).to_have_count(0)
    assert relay.open_document()["document"] == document
