"""Removed text is always in a version, and its author is notified if an external change removed it."""

import signal

import pytest

from tests.relay.review.stories import (
    delete_text,
    list_edits,
    replace_text,
    revert_edits,
    sync_text,
    type_after,
)
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_relay.extensions.agent_edits.records import MAX_EDIT_RECORDS
from troperoom_relay.extensions.review import version_retention
from troperoom_relay.extensions.review.version_retention import StoredVersion, select_version_to_evict

LINE = "// Typed a moment ago 🌊\n"


async def read_versions(host):
    """Return the text of each version, newest first."""
    versions = (await host.request("list_versions"))["versions"]
    return [(await host.request("read_version", id=version["id"]))["text"] for version in versions]


async def list_removals(peer):
    return (await peer.request("list_removals"))["removals"]


async def type_and_save(live, peer, text):
    await list_removals(peer)
    await peer.type_text(text)
    await peer.request("flush")
    await live.host.request("save")
    await live.host.request("flush")


async def test_a_version_is_stored_with_a_guests_deletion_of_everything(relay, start_live_session):
    live = await start_live_session(relay)
    await type_and_save(live, live.host, LINE)
    await replace_text(await live.connect_guest("Mira"), "")
    relay.restart(signal.SIGKILL)
    host = await live.connect(relay.open_document())
    assert (host.text, await read_versions(host)) == ("", [STORY + LINE, STORY])
    assert (await host.request("list_versions"))["versions"][0]["before"] == "a deletion by Mira"


async def test_backspacing_over_another_persons_line_makes_one_version(live):
    await type_and_save(live, live.host, LINE)
    guest = await live.connect_guest()
    for _ in LINE:
        await guest.type_text("", at=len(guest.text) - 1, delete=1)
        await guest.request("flush")
    assert await read_versions(live.host) == [STORY + LINE.rstrip(), STORY]


@pytest.mark.parametrize(("typed", "version_count"), [(LINE, 1), (LINE * 20, 2)])
async def test_deleting_ones_own_text_makes_a_version_only_if_it_is_long(live, typed, version_count):
    await type_and_save(live, live.host, typed)
    await delete_text(live.host, typed)
    assert await read_versions(live.host) == [STORY + typed, STORY][-version_count:]


@pytest.mark.parametrize("is_restore", [False, True])
async def test_pruning_preserves_the_only_copy_of_deleted_text(live, is_restore):
    await type_and_save(live, live.host, LINE)
    await live.host.request("keep_version", before_restore=is_restore)
    await delete_text(live.host if is_restore else await live.connect_guest(), LINE)
    for _ in range(3 * version_retention.MAX_AUTOMATIC):
        await live.host.type_text("x", at=0)
        await live.host.request("keep_version")
    assert STORY + LINE in await read_versions(live.host)


def test_a_flood_of_deletions_evicts_only_versions_of_the_flooders_text():
    authors = ["host", *["flooder"] * version_retention.MAX_PROTECTED]
    common = {"name": None, "lines": 1, "writers": [], "clocks": {}}
    versions = [
        StoredVersion(id=str(n), at=n, protected_author=author, **common) for n, author in enumerate(authors)
    ]
    assert select_version_to_evict(versions, now=len(authors)).id == "1"
    assert select_version_to_evict(versions[:-1], now=len(authors)) is None


async def test_a_line_that_a_stale_editor_removes_is_listed_as_a_removal(live):
    mira, other = await live.connect_guest("Mira"), await live.connect_guest("Other")
    await list_removals(other)
    await type_and_save(live, mira, LINE)
    live.path.write_text(stale := STORY.replace("quay", "dock"))
    [removal] = await wait_until(lambda: list_removals(mira))
    assert (removal["excerpt"], removal["authors"][0]["name"]) == (LINE.strip(), "Mira")
    assert {"type": "changed", "topic": "removals"} in mira.messages
    assert (await list_removals(live.host), await list_removals(other)) == ([removal], [])
    assert await other.request_error_code("revert", positions=[removal["position"]]) == "not_found"
    assert STORY + LINE in await read_versions(live.host)
    assert await revert_edits(mira, removal) == stale + LINE
    assert await list_removals(live.host) == []


async def test_a_removal_while_the_relay_is_down_is_listed_until_dismissed(relay, start_live_session):
    live = await start_live_session(relay)
    await type_and_save(live, live.host, LINE)
    relay.stop(signal.SIGKILL)
    live.path.write_text(STORY)
    host = await live.connect(relay.start().open_document())
    [removal] = await wait_until(lambda: list_removals(host))
    assert STORY + LINE in await read_versions(host)
    await host.request("dismiss_removals", positions=[removal["position"]])
    assert await list_removals(host) == []


async def test_no_notice_stays_for_text_that_the_file_brings_back(live):
    await type_and_save(live, live.host, LINE)
    live.path.write_text(STORY)
    await wait_until(lambda: list_removals(live.host))
    live.path.write_text(STORY + LINE)
    await wait_until(lambda: live.host.text == STORY + LINE)
    assert await list_removals(live.host) == []


async def test_a_request_key_outlives_the_activity_list(make_relay, start_live_session, new_agent):
    live = await start_live_session(make_relay(limits={"messages_per_second": 100_000}).start())
    async with new_agent(live).open_client() as muse:
        first = await muse.call_json("trl_insert", text="// once\n", request_key="first")
        for number in range(MAX_EDIT_RECORDS + 201):
            last = await live.host.request(
                "edit", key=str(number), changes=[{"text": "x ", "before": "char"}]
            )
        retry = await muse.call_json("trl_insert", text="// once\n", request_key="first")
    assert (retry["repeated"], retry["position"]) == (True, first["position"])
    retained = await list_edits(live.host)
    assert (len(retained), retained[-1]["position"]) == (MAX_EDIT_RECORDS + 1, last["position"])
    assert await revert_edits(live.host, *retained) == "x " * 200 + STORY + "// once\n"


@pytest.mark.parametrize("location", ["after", "before"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
async def test_insertions_at_one_point_keep_the_order_of_their_proposals(live, suggester, location, order):
    lines, anchor = ["// one\n", "// two\n", "// three\n"], "scene quay {\n"
    async with suggester.open_client() as quill:
        ids = [
            (await quill.call_json("trl_insert", text=line, **{location: anchor}))["proposal"]
            for line in lines
        ]
    await live.host.request("decide_proposals", ids=[ids[index] for index in order], decision="accept")
    expected = anchor + "".join(lines) if location == "after" else "".join(lines) + anchor
    assert await sync_text(live.host) == STORY.replace(anchor, expected)


async def test_an_edit_at_the_end_of_a_long_line_is_shown_in_its_answer(live):
    await type_after(live.host, "harbour", " // " + "word " * 3400 + "old")
    answer = await live.host.request("edit", key="long", changes=[{"old": "word old", "new": "word new"}])
    assert answer["changed"][0]["text"] == "…" + "word " * 16 + "new"
