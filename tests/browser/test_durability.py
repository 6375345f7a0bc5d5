"""Nothing typed is lost or doubled: through outages, restarts and changes to the file."""

import shutil
import signal

import pytest
from playwright.async_api import expect

from tests.browser.network import NetworkSimulator
from tests.support.relay import STORY
from tests.support.waiting import wait_until

RECOVERY_BANNER = "This browser kept typing that the story lacks"


@pytest.fixture(autouse=True)
def allow_network_errors(studio):
    studio.network_may_fail = True


def delete_database(relay):
    """Stops the relay and deletes its database, but not the owner's token."""
    relay.stop()
    databases = [path for path in relay.data_dir.iterdir() if path.suffix.startswith((".db", ".sqlite"))]
    assert databases
    for path in databases:
        path.unlink()


async def test_offline_and_later_edits_reach_a_third_participant(studio, live):
    tab = await studio.open_guest_tab(live.invite, "Mira")
    network = await NetworkSimulator.attach_to(tab)
    await network.go_offline()
    await tab.type_text("// offline\n")
    await expect(tab.status).to_have_text("Offline")
    await network.go_online()
    await expect(tab.get_banner("Offline")).to_have_count(0)
    await tab.type_text("// online\n")
    await tab.wait_until_saved()
    assert (
        (await live.connect_guest("Third")).text == live.path.read_text() == STORY + "// offline\n// online\n"
    )
    await wait_until(lambda: any(state["user"]["name"] == "Mira" for state in live.host.presence.values()))


async def test_the_status_waits_for_the_relay(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    network = await NetworkSimulator.attach_to(tab)
    await network.hold_outgoing()
    await tab.type_text("// slow")
    await live.host.type_text("// meanwhile\n", at=0)
    await live.host.request("save")
    await tab.wait_for_text("// meanwhile\n" + STORY + "// slow")
    await expect(tab.status).to_have_text("Syncing…")
    await network.release_outgoing()
    await tab.wait_until_saved()
    assert live.path.read_text() == await tab.get_text()


async def test_a_silent_socket_is_replaced(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    network = await NetworkSimulator.attach_to(tab)
    await tab.page.clock.install()
    await network.drop_all_frames()
    await tab.type_text("// into the void")
    await tab.page.clock.run_for(8000)
    await wait_until(lambda: live.host.text == STORY + "// into the void")
    assert await network.get_socket_count() == 2


async def test_unsent_edits_survive_a_reload(studio, shared_relay, story):
    first = await studio.open_host_tab(shared_relay, story.name, engine=False)
    await (await NetworkSimulator.attach_to(first)).go_offline()
    await first.type_text("// unsent\n")
    await first.wait_until_stored()
    await first.page.reload()
    second = await studio.open_host_tab(shared_relay, story.name, engine=False, beside=first)
    await second.wait_until_saved()
    assert await second.get_text() == story.read_text() == STORY + "// unsent\n"


async def test_edits_survive_a_relay_restart(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    await host.type_text("// before\n")
    await guest.wait_for_text(STORY + "// before\n")
    relay.stop(signal.SIGKILL)
    await expect(guest.status).to_have_text("Offline")
    await host.type_text("// host\n")
    await guest.type_text("_quay", after="harbour")
    relay.start()
    expected = STORY.replace("harbour", "harbour_quay") + "// before\n// host\n"
    for tab in host, guest:
        await tab.wait_for_text(expected)
        await tab.wait_until_saved()
    assert relay.story.read_text() == expected
    await expect(host.cursors).to_have_text(["Mira"])


async def test_after_database_loss_unsent_edits_are_offered_and_not_merged(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    await host.type_text("// saved\n")
    await host.wait_until_saved()
    await guest.wait_for_text(STORY + "// saved\n")
    delete_database(relay)
    await host.type_text("// unsaved\n")
    await guest.type_text("// the guest's\n")
    changed = STORY.replace("ida [", "ada [") + "// saved\n"
    relay.story.write_text(changed)
    relay.start()

    await expect(host.get_banner(RECOVERY_BANNER)).to_be_visible()
    await host.wait_for_text(changed)
    await host.wait_until_stored()
    await host.page.reload()
    await expect(host.get_banner(RECOVERY_BANNER)).to_be_visible()
    assert await host.copy_with_button("Copy") == STORY + "// saved\n// unsaved\n"
    await host.click_button("Review…")
    await expect(host.dialog.locator("ins")).to_have_text(["// unsaved\n"])
    await host.click_button("Apply as an edit")
    await host.wait_for_text(changed + "// unsaved\n")
    await host.wait_until_saved()
    await host.page.reload()
    await host.wait_until_saved()
    await expect(host.get_banner(RECOVERY_BANNER)).to_have_count(0)

    await expect(guest.get_heading("This link does not work")).to_be_visible()
    assert await guest.copy_with_button("Copy") == STORY + "// saved\n// the guest's\n"
    new_tab = await studio.open_guest_tab(await host.go_live(), "Mira", beside=guest)
    await new_tab.click_button("Review…")
    await new_tab.click_button("Apply as an edit")
    await host.wait_for_text(changed + "// unsaved\n// the guest's\n")


async def test_after_a_rejected_message_the_tab_resyncs_and_offers_its_edits(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    network = await NetworkSimulator.attach_to(tab)
    await network.hold_outgoing()
    await tab.type_text("// never sent\n")
    await network.send_garbage()
    await expect(tab.get_banner(RECOVERY_BANNER)).to_be_visible()
    await tab.wait_for_text(STORY)
    assert live.host.text == STORY
    await tab.click_button("Review…")
    await tab.click_button("Apply as an edit")
    await wait_until(lambda: live.host.text == STORY + "// never sent\n")


async def test_unsent_edits_are_recoverable_without_a_valid_token(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    relay.stop()
    await host.type_text("// unsaved\n")
    await host.wait_until_stored()
    shutil.rmtree(relay.data_dir)
    relay.start()
    await expect(host.get_banner("This browser kept your copy")).to_be_visible()
    async with host.page.expect_download() as download:
        await host.click_button("Download")
    assert (await (await download.value).path()).read_text() == STORY + "// unsaved\n"
    new_tab = await studio.open_host_tab(relay, engine=False, beside=host)
    await expect(new_tab.get_banner(RECOVERY_BANNER)).to_be_visible()
    await new_tab.click_button("Discard…")
    await new_tab.click_button("Discard")
    await expect(new_tab.get_banner(RECOVERY_BANNER)).to_have_count(0)
    assert await new_tab.get_text() == STORY


@pytest.mark.parametrize("database", ["kept", "lost"])
async def test_a_reconnected_tab_shows_the_newer_text(studio, relay, database):
    offline_tab = await studio.open_host_tab(relay, engine=False)
    network = await NetworkSimulator.attach_to(offline_tab)
    await network.go_offline()
    writer = await studio.open_host_tab(relay, engine=False, beside=offline_tab)
    await writer.type_text("// newer\n")
    await writer.wait_until_saved()
    delete_database(relay) if database == "lost" else relay.stop()
    relay.start()
    await network.go_online()
    for tab in offline_tab, writer:
        await tab.wait_for_text(STORY + "// newer\n")
        await tab.wait_until_saved()
        await expect(tab.page.locator(".banner")).to_have_count(0)
    assert relay.story.read_text() == STORY + "// newer\n"


async def test_a_file_change_merges_with_offline_edits(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    network = await NetworkSimulator.attach_to(host)
    await network.go_offline()
    await host.type_text("// typed\n")
    story.write_text("// on disk\n" + STORY)
    await network.go_online()
    await host.wait_for_text("// on disk\n" + STORY + "// typed\n")
    await host.wait_until_saved()
    assert story.read_text() == await host.get_text()


async def test_the_host_resolves_a_missing_file_and_a_conflict(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    story.unlink()
    await expect(host.get_banner("deleted, moved or renamed")).to_be_visible()
    await host.type_text("_one", after="harbour")
    await expect(host.status).to_have_text("Synced, not saved")
    assert not story.exists()
    await host.click_button("Recreate the file")
    await host.wait_until_saved()
    assert story.read_text() == STORY.replace("harbour", "harbour_one")

    story.unlink()
    await expect(host.get_banner("deleted")).to_be_visible()
    await host.type_text("_mine", after="harbour_one")
    await expect(host.status).to_have_text("Synced, not saved")
    external_text = STORY.replace("harbour", "lighthouse")
    story.write_text(external_text)
    await host.click_button("Resolve…")
    await expect(host.dialog.locator("pre")).to_contain_text(["harbour_one_mine", "lighthouse"])
    assert not await host.find_accessibility_violations()
    await host.click_button("Take the file's")
    await host.wait_for_text(external_text)
    await host.wait_until_saved()


async def test_a_browser_that_stores_nothing_still_works_and_says_so(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    studio.expected_errors.append("storage is forbidden")
    await tab.page.add_init_script("indexedDB.open = () => { throw Error('storage is forbidden'); }")
    network = await NetworkSimulator.attach_to(tab)
    await network.go_offline()
    await tab.type_text("// in memory")
    await expect(tab.get_banner("keep this tab open")).to_be_visible()
    await network.go_online()
    await wait_until(lambda: live.host.text == STORY + "// in memory")


@pytest.mark.parametrize("typed_here", ["", "// here\n"])
async def test_the_open_tab_sends_what_a_closed_tab_typed_offline(studio, relay, typed_here):
    first = await studio.open_host_tab(relay, engine=False)
    second = await studio.open_host_tab(relay, engine=False, beside=first)
    await second.wait_until_saved()
    relay.stop()
    await expect(first.status).to_have_text("Offline")
    await second.type_text("// closed tab\n")
    await second.wait_until_stored()
    await second.page.close()
    await first.wait_for_text(STORY + "// closed tab\n")
    await first.type_text(typed_here)
    relay.start()
    await first.wait_until_saved()
    assert relay.story.read_text() == STORY + "// closed tab\n" + typed_here
    await wait_until(lambda: first.page.evaluate("!Object.keys(localStorage).join().includes('unsaved')"))


async def test_a_tab_does_not_say_saved_while_another_holds_unsent_typing(studio, shared_relay, story):
    first = await studio.open_host_tab(shared_relay, story.name, engine=False)
    second = await studio.open_host_tab(shared_relay, story.name, engine=False, beside=first)
    await (await NetworkSimulator.attach_to(second)).go_offline()
    await second.type_text("// unsent\n")
    await second.wait_until_stored()
    await expect(first.status).to_have_text("Synced")
    await second.page.close()
    await first.wait_until_saved()
    assert story.read_text() == STORY + "// unsent\n"


async def test_a_slow_download_of_the_story_is_not_restarted(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    await tab.page.clock.install()
    network = await NetworkSimulator.attach_to(tab)
    await network.go_offline()
    await live.host.type_text("// large\n")
    await live.host.request("flush")
    # Holds back sync step 2 and all that follows it, as a slow link does.
    await tab.page.evaluate("""() => {
        Object.defineProperty(WebSocket.prototype, "onmessage", {
            set(receive) {
                if (receive) this.addEventListener("message", event => {
                    const [type, step] = new Uint8Array(event.data);
                    if (type === 0 && step === 1 && !window.released) window.delayed ??= [];
                    if (window.delayed) delayed.push(() => receive(event));
                    else receive(event);
                });
            },
        });
    }""")
    await network.go_online()
    await tab.page.wait_for_function("() => window.delayed")
    socket_count = await network.get_socket_count()
    await tab.type_text("// meanwhile\n", after="]\n")
    await tab.page.clock.run_for(300_000)
    assert await network.get_socket_count() == socket_count
    await tab.page.evaluate("delayed.forEach(receive => receive()); delayed = null; window.released = true")
    await tab.wait_for_text(STORY.replace("]\n", "]\n// meanwhile\n") + "// large\n")
