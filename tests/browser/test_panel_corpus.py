"""Browsing the corpus, and loading another from a local server."""

import threading

import pytest
from playwright.async_api import expect

from tests.project.corpus.hosts import Release, build_worker_pages, run_corpus_host
from tests.project.corpus.samples import SOURCES, build_published_files
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_relay.settings import STANDARD_CORPUS

MARKUP = "<img src=x onerror=alert(1)>"
LEAD = f"// @trope Lead {MARKUP}\nrule Lead {{ when: char $c [+Protagonist] then: $c [+Lead] }}\n"
FILES = SOURCES | {"trl/tropes/arc/quest.trl": LEAD}
RESOLVE = "standard/resolve?channel=stable"


@pytest.fixture
def corpus_host():
    pages = build_published_files(FILES, "good/") | build_published_files(
        SOURCES, "future/", engineMin="99.0.0"
    )
    pages |= build_worker_pages([Release("2.0.0", "99.0.0"), Release("1.0.0", files=FILES)], "standard")
    with run_corpus_host(pages) as server:
        yield server


async def submit_corpus_source(tab, source):
    await tab.dialog.get_by_label("Path or address").fill(source)
    await tab.click_button("Load")


async def test_search_and_read(studio, shared_relay, story):
    tab = await studio.open_host_tab(shared_relay, story.name)
    panel = await tab.open_panel("Corpus")
    names = panel.locator(".catalogue b")
    await panel.get_by_role("searchbox").fill("chekhov")
    await expect(names).to_have_text(["Chekhov's Gun"])
    await names.click()
    await expect(tab.dialog).to_contain_text("rule ChekhovsGun_Setup")
    await tab.click_button("Close")
    await panel.get_by_label("Category").select_option("death")
    await expect(panel).to_contain_text("No trope matches.")


async def test_the_host_loads_a_corpus_for_all_and_a_refused_one_changes_nothing(studio, relay, corpus_host):
    host = await studio.open_host_tab(relay)
    guest = await studio.open_guest_tab(await host.go_live(), engine=True)
    tropes, panel = await guest.open_panel("Tropes"), await host.open_panel("Corpus")
    await host.click_button("Load another…")
    await host.click_button("Fill in the public standard corpus")
    await expect(host.dialog.get_by_label("Path or address")).to_have_value(STANDARD_CORPUS)
    await submit_corpus_source(host, f"{corpus_host.url}good/corpus.json")
    await expect(panel.locator(".catalogue b")).to_have_text(["Duel", f"Lead {MARKUP}"])
    await expect(tropes.locator(".trope-name")).to_have_text([f"Lead {MARKUP}"])
    await expect(await guest.open_panel("Corpus")).to_contain_text("2 tropes")
    await expect(guest.get_button("Load another…")).to_have_count(0)

    await host.click_button("Load another…")
    for source, expected_error in (("missing", "404"), ("future", "engine_min 99.0.0")):
        await submit_corpus_source(host, f"{corpus_host.url}{source}/corpus.json")
        await expect(host.dialog.get_by_role("alert")).to_contain_text(expected_error)
    assert not await host.find_accessibility_violations()
    await host.page.reload()
    await expect(panel.locator(".catalogue b")).to_have_text(["Duel", f"Lead {MARKUP}"])

    await host.click_button("Load another…")
    await host.click_button("Use the default")
    await expect(panel).to_contain_text("Troperoom starter corpus")


async def test_the_standard_corpus_is_offered_and_later_opens_offline(
    studio, make_relay, usual_port, corpus_host
):
    relay = make_relay(port=usual_port, env={"TROPEROOM_STANDARD_CORPUS": corpus_host.url + RESOLVE}).start()
    relay.story.write_text('import "cast.trl"\n')
    host = await studio.open_host_tab(relay)
    offer, summary = host.get_button("Load the standard corpus"), host.page.locator(".problem-summary")
    await expect(summary).not_to_have_text("No problems")
    await host.wait_until_analysed()
    await expect(offer).to_have_count(0)

    relay.story.write_text('import "trl/tropes/arc/quest.trl"\n')
    await expect(host.get_banner("imports 1 file that the starter corpus lacks")).to_be_visible()
    assert not await host.find_accessibility_violations()
    corpus_host.is_offline = True
    await offer.click()
    await expect(host.get_banner("The standard corpus was not loaded. Cannot fetch")).to_be_visible()
    corpus_host.is_offline = False
    await offer.click()
    await expect(summary).to_have_text("No problems")
    await expect(offer).to_have_count(0)
    panel = await host.open_panel("Corpus")
    await expect(panel).to_contain_text("Version 1.0.0")
    await expect(panel).to_contain_text("Version 2.0.0 needs a newer Troperoom")

    await host.page.close()
    corpus_host.is_offline = True
    host = await studio.open_host_tab(relay.restart())
    notice = host.get_banner("Using the copy of the corpus")
    await expect(notice).to_contain_text("Cannot fetch")
    await expect(host.page.locator(".problem-summary")).to_have_text("No problems")
    async with host.expect_toast("Cannot fetch"):
        await host.click_button("Try again")
    corpus_host.is_offline = False
    await host.click_button("Try again")
    await expect(notice).to_have_count(0)


async def test_closing_the_dialog_cancels_the_load(studio, relay, corpus_host):
    requested, released, bundle = threading.Event(), threading.Event(), corpus_host.pages["good/corpus.json"]

    def send_bundle_when_released():
        requested.set()
        released.wait(WAIT_TIMEOUT_SECONDS)
        return bundle

    corpus_host.pages["good/corpus.json"] = send_bundle_when_released
    host = await studio.open_host_tab(relay)
    panel = await host.open_panel("Corpus")
    await host.click_button("Load another…")
    await submit_corpus_source(host, f"{corpus_host.url}good/corpus.json")
    await wait_until(requested.is_set)
    await host.page.keyboard.press("Escape")
    await expect(host.dialog).to_have_count(0)
    released.set()
    await wait_until(lambda: list(relay.data_dir.glob("corpora/*.json.gz")))

    # This attempt takes the same steps, so it ends after the cancelled one would have.
    await host.click_button("Load another…")
    await submit_corpus_source(host, f"{corpus_host.url}future/corpus.json")
    await expect(host.dialog.get_by_role("alert")).to_contain_text("engine_min 99.0.0")
    await host.page.reload()
    await expect(panel).to_contain_text("Troperoom starter corpus")
