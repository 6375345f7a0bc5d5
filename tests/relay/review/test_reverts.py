import asyncio
import signal

from tests.relay.review.stories import (
    choose_revert,
    delete_text,
    list_edits,
    revert_edits,
    sync_text,
    type_after,
)
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_relay.crdt.updates import read_update


async def test_a_revert_keeps_what_people_typed_before_inside_and_after(live, editor):
    async with editor.open_client() as muse:
        edit = await muse.call_json("trl_edit", old="harbour", new="sea 🌊 wall", reason="Higher ground.")
    await type_after(live.host, "ida @ ", "«")
    await type_after(live.host, "sea 🌊", "海")
    await type_after(live.host, "wall", "»")
    with_edit = live.host.text
    [listed] = await list_edits(live.host)
    assert (listed["removed"], listed["added"], listed["reason"]) == (
        "harbour",
        "sea 🌊 wall",
        "Higher ground.",
    )

    without = await choose_revert(live.host, "keep_both", edit)
    assert without == STORY.replace("harbour", "«harbour 海»")
    assert (await list_edits(live.host))[0]["reverted_by"] == live.host.state["you"]["name"]
    await wait_until(lambda: live.path.read_text() == without)
    assert await revert_edits(live.host, edit, undo=True) == with_edit


async def test_everything_for_one_request_is_one_task(live, editor):
    ask = await live.host.request("ask_agent", agent=editor.id, instruction="Move her.")
    async with editor.open_client() as muse:
        await muse.call_json("trl_wait_for_request")
        await muse.call_json("trl_edit", old="harbour", new="tower")
        await muse.call_json("trl_edit", old="ida @ tower", new="ida @ cliff")
        await muse.call_json("trl_reply", request_id=ask["id"], text="Done.")
        await muse.call_json("trl_insert", text="// Unasked\n")
    unasked, asked = (await live.host.request("list_activity"))["tasks"]
    assert (asked["instruction"], len(asked["edits"]), unasked["request"]) == ("Move her.", 2, None)
    assert await revert_edits(live.host, *asked["edits"]) == STORY + "// Unasked\n"


async def test_the_list_shows_the_change_at_the_end_of_a_long_match(live, editor):
    await live.host.type_text(passage := "// " + "very " * 200 + "old\n")
    await live.host.request("flush")
    async with editor.open_client() as muse:
        await muse.call_json("trl_edit", old=passage, new=passage.replace("old", "new"))
    [listed] = await list_edits(live.host)
    assert (listed["removed"], listed["added"]) == tuple(f"…{'very ' * 8}{end}\n" for end in ("old", "new"))


async def test_what_a_person_deleted_stays_deleted(live, editor):
    async with editor.open_client() as muse:
        edit = await muse.call_json("trl_insert", text="// one two three\n")
    await delete_text(live.host, "two ")
    assert await revert_edits(live.host, edit) == STORY
    assert await revert_edits(live.host, edit, undo=True) == STORY + "// one three\n"


async def test_two_people_who_revert_together_restore_the_text_once(live, editor):
    guest = await live.connect_guest()
    await list_edits(guest)
    async with editor.open_client() as muse:
        edit = await muse.call_json("trl_edit", old="harbour", new="")
    await asyncio.gather(revert_edits(live.host, edit), revert_edits(guest, edit))
    assert await sync_text(live.host, guest) == STORY


async def test_a_comparison_changes_nothing(live, editor):
    async with editor.open_client() as muse:
        edit = await muse.call_json("trl_edit", old="harbour", new="mill")
    await live.host.type_text("// later\n")
    expected = {"before": STORY + "// later\n", "after": await sync_text(live.host)}
    assert await live.host.request("compare_edits", positions=[edit["position"]]) == expected
    assert await sync_text(live.host) == expected["after"]
    await revert_edits(live.host, edit)
    assert await live.host.request("compare_edits", positions=[edit["position"]]) == expected


async def test_who_may_revert_and_see_what_was_deleted(live, editor):
    async with editor.open_client() as muse:
        early = await muse.call_json("trl_edit", old="harbour", new="mill")
        guest, reader = await live.connect_guest(), await live.connect_guest(access="read")
        assert await list_edits(guest) == await list_edits(reader) == []
        late = await muse.call_json("trl_edit", old="quay", new="dock")
    assert [edit["removed"] for edit in await list_edits(reader)] == ["quay"]
    for method in ("revert", "compare_edits"):
        assert await guest.request_error_code(method, positions=[early["position"]]) == "not_found"
        assert await reader.request_error_code(method, positions=[late["position"]]) == "read_only"
    assert await live.host.request_error_code("revert", positions=[1]) == "not_found"
    await live.host.request("mute", on=True)
    assert await guest.request_error_code("revert", positions=[late["position"]]) == "muted"
    await live.host.request("mute", on=False)
    assert await revert_edits(guest, late) == STORY.replace("harbour", "mill")
    assert not any(b"harbour" in frame for frame in guest.frames + reader.frames)


async def test_authors_come_from_the_relay_and_survive_a_revert(live, editor):
    mira = await live.connect_guest("Mira")
    await mira.type_text("// by Mira\n")
    await mira.request("flush")
    async with editor.open_client() as muse:
        await muse.call_json("trl_insert", text="// by Muse\n")
        await revert_edits(live.host, await muse.call_json("trl_edit", old="// by Mira\n", new=""))
    await sync_text(live.host, mira)
    authors = await mira.request("list_authors")
    names = {writer["id"]: writer["name"] for writer in authors["writers"]}
    items = read_update(mira.doc.get_update()).items
    written = {names[authors["clients"][str(item.client)]]: item.text for item in items if item.text}
    assert written == {"From the file": STORY, "Mira": "// by Mira\n", "Muse": "// by Muse\n"}


async def test_reverts_work_after_a_compaction_and_a_crash(make_relay, start_live_session, new_agent):
    relay = make_relay(limits={"messages_per_second": 100_000}).start()
    live = await start_live_session(relay)
    async with new_agent(live).open_client() as muse:
        first = await muse.call_json("trl_edit", old="harbour", new="mill")
        second = await muse.call_json("trl_edit", old="quay", new="dock")
    await revert_edits(live.host, second)
    for _ in range(2100):
        await live.host.type_text("x")
    await wait_until(lambda: live.path.read_text().endswith("x" * 2100))
    relay.restart(signal.SIGKILL)
    host = await live.connect(relay.open_document())
    assert await revert_edits(host, first) == STORY + "x" * 2100
    assert await revert_edits(host, second, undo=True) == STORY.replace("quay", "dock") + "x" * 2100
