"""Text that comes back through undo, paste or restore is the same text to reverts, comments and proposals."""

import signal

import pytest

from tests.relay.review.stories import (
    apply_diff,
    choose_revert,
    delete_and_undo,
    delete_text,
    list_edits,
    preview_revert,
    replace_text,
    revert_edits,
    sync_text,
    type_after,
)
from tests.support.anchors import Anchors
from troperoom_protocol.spans import Span

OLD, NEW = "You scraped her paint.", "Not bad for a clerk."
LINE = f'    ida: "{OLD}"\n'
TEXT = f"char ida [#Grateful]\n\nscene quay {{\n  beat 1 {{\n{LINE}    ida @ 🌊harbour\n  }}\n}}\n// end\n"
UNIQUE_KEYS = iter(range(10**9))


async def send_edit(peer, **change):
    return await peer.request("edit", key=f"key-{next(UNIQUE_KEYS)}", changes=[change])


@pytest.fixture
async def host(live):
    await replace_text(live.host, TEXT)
    return live.host


async def undo_deletion(peer, line):
    await delete_and_undo(peer, line)


async def paste_at_same_offset(peer, line):
    start = (await sync_text(peer)).index(line)
    await delete_text(peer, line)
    await peer.type_text(line, at=start)


async def paste_at_other_offset(peer, line):
    await delete_text(peer, line)
    await peer.type_text(line, at=peer.text.index("// end"))


async def paste_with_other_indentation(peer, line):
    await delete_text(peer, line)
    await peer.type_text(line.lstrip(), at=peer.text.index("// end"))


async def restore_after_deletion(peer, line):
    version = await sync_text(peer)
    await delete_text(peer, line)
    await apply_diff(peer, version)


async def restore_after_backspacing(peer, line):
    version = await sync_text(peer)
    for end in range(version.index(line) + len(line), version.index(line), -1):
        await peer.type_text("", at=end - 1, delete=1)
    await apply_diff(peer, version)


async def restore_after_rewriting(peer, line):
    version = await sync_text(peer)
    await peer.type_text("    // Something for her instead.\n", at=version.index(line), delete=len(line))
    await apply_diff(peer, version)


async def paste_over_everything(peer, _line):
    await replace_text(peer, await sync_text(peer))


async def undo_then_paste_twice(peer, line):
    for bring_back in (undo_deletion, paste_at_other_offset, undo_deletion, paste_at_same_offset):
        await bring_back(peer, line)


WAYS_BACK = pytest.mark.parametrize(
    "bring_back",
    [
        undo_deletion,
        paste_at_same_offset,
        paste_at_other_offset,
        paste_with_other_indentation,
        restore_after_deletion,
        restore_after_backspacing,
        restore_after_rewriting,
        paste_over_everything,
        undo_then_paste_twice,
    ],
)


@WAYS_BACK
async def test_a_revert_follows_a_replaced_sentence(host, bring_back):
    answer = await send_edit(host, old=OLD, new=NEW)
    await bring_back(host, LINE.replace(OLD, NEW))
    with_edit = await sync_text(host)
    assert await revert_edits(host, answer) == with_edit.replace(NEW, OLD)
    assert await revert_edits(host, answer, undo=True) == with_edit


@pytest.mark.parametrize("bring_back", [undo_deletion, paste_at_other_offset, restore_after_deletion])
async def test_a_revert_removes_an_inserted_line_that_came_back(host, bring_back):
    answer = await send_edit(host, text=(line := "    ida @ lighthouse\n"), after=LINE)
    await bring_back(host, line)
    assert await revert_edits(host, answer) == TEXT


@WAYS_BACK
async def test_comments_proposals_and_requests_follow_their_text(live, host, suggester, bring_back):
    thread = await host.request("add_comment", quote=OLD, text="Harsh?")
    await host.request("ask_agent", agent=suggester.id, instruction="Soften it.", span=thread["span"])
    async with suggester.open_client() as quill:
        proposal = await quill.call_json("trl_edit", old=OLD, new=NEW)
        await bring_back(host, LINE)
        text = await sync_text(host)
        assert (await quill.call_json("trl_wait_for_request"))["request"]["selection"]["text"] == OLD
    [listed] = (await host.request("list_comments", placed=True))["threads"]
    assert listed["line"] == text.count("\n", 0, text.index(OLD)) + 1
    assert Anchors(host.doc).resolve_span(Span(**listed["span"])) == (
        text.index(OLD),
        text.index(OLD) + len(OLD),
    )
    await host.request("decide_proposals", ids=[proposal["proposal"]], decision="accept")
    assert await sync_text(host) == text.replace(OLD, NEW)


async def test_a_comment_does_not_stretch_after_a_part_that_is_moved_away(host):
    await host.request("add_comment", quote=f"{LINE}    ida @", text="Both lines.")
    await delete_text(host, LINE)
    await host.type_text(LINE, at=0)
    text = await sync_text(host)
    [listed] = (await host.request("list_comments"))["threads"]
    assert text[slice(*Anchors(host.doc).resolve_span(Span(**listed["span"])))] == "    ida @"


async def test_identity_survives_a_crash(relay, start_live_session):
    live = await start_live_session(relay)
    await replace_text(live.host, TEXT)
    answer = await send_edit(live.host, old=OLD, new=NEW)
    await paste_at_other_offset(live.host, LINE.replace(OLD, NEW))
    moved = await sync_text(live.host)
    await revert_edits(live.host, answer)
    relay.restart(signal.SIGKILL)
    host = await live.connect(relay.open_document())
    assert await revert_edits(host, answer, undo=True) == moved
    assert await revert_edits(host, answer) == moved.replace(NEW, OLD)


async def test_reverting_an_edit_that_a_restore_removed_changes_nothing(host):
    answer = await send_edit(host, old=OLD, new=NEW)
    await apply_diff(host, TEXT)
    assert await host.request("revert", positions=[answer["position"]]) == {"changed": False}
    assert await sync_text(host) == TEXT


async def test_an_overlap_needs_a_choice_and_never_joins_words(host):
    first = await send_edit(host, old="Grateful", new="Relieved")
    await send_edit(host, old="Relieved", new="Joyful")
    assert await host.request_error_code("revert", positions=[first["position"]]) == "revert_overlap"
    assert [one["reverted_by"] for one in await list_edits(host)] == [None, None]
    options = await preview_revert(host, first)
    assert {kind: option["text"] for kind, option in options.items()} == {
        "keep_both": TEXT.replace("Grateful", "Grateful Joyful"),
        "replace_later": TEXT,
    }
    await choose_revert(host, "replace_later", first)
    assert await revert_edits(host, first, undo=True) == TEXT.replace("Grateful", "Joyful")


async def test_typing_that_extends_a_word_is_an_overlap(host):
    answer = await send_edit(host, old="harbour", new="sea")
    await type_after(host, "sea", "side")
    assert await host.request_error_code("revert", positions=[answer["position"]]) == "revert_overlap"
    assert await choose_revert(host, "replace_later", answer) == TEXT


async def test_lines_that_people_changed_can_stay_while_the_others_go(host):
    answer = await send_edit(host, text="// one\n// two\n// three\n")
    await type_after(host, "// one\n", "// between\n")
    assert await preview_revert(host, answer) == {}
    await type_after(host, "two", " and a half")
    assert await choose_revert(host, "keep_later", answer) == TEXT + "// between\n// two and a half\n"


async def test_a_choice_applies_only_to_the_text_that_was_previewed(host):
    answer = await send_edit(host, old="harbour", new="sea")
    await type_after(host, "sea", "side")
    option = (await preview_revert(host, answer))["replace_later"]
    await type_after(host, "seaside", "s")
    assert (
        await host.request_error_code("revert", positions=[answer["position"]], choice=option["id"])
        == "revert_overlap"
    )
    option = (await preview_revert(host, answer))["replace_later"]
    await host.type_text("// elsewhere\n", at=0)
    await host.request("revert", positions=[answer["position"]], choice=option["id"])
    assert await sync_text(host) == "// elsewhere\n" + TEXT


async def test_reverting_a_move_puts_the_text_back_where_it_was(host):
    changes = [{"old": LINE, "new": ""}, {"text": LINE, "before": "// end"}]
    answer = await host.request("edit", key="move", changes=changes)
    assert await revert_edits(host, answer) == TEXT


async def test_a_guest_cannot_detect_whether_they_guessed_deleted_text(live, host):
    await host.request("add_comment", quote="Grateful", text="Why?")
    start = TEXT.index(LINE)
    await delete_text(host, LINE)
    guest = await live.connect_guest()
    await guest.type_text(LINE, at=start)
    await sync_text(guest, host)
    assert {"type": "changed", "topic": "activity"} in host.messages
    assert guest.get_messages("changed") == []
