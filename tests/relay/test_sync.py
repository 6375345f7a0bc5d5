"""Text and cursors between participants, and what the relay refuses to pass on."""

import pytest
from pycrdt import Doc, Map, Text, write_var_uint

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol import frames
from troperoom_protocol.errors import Close
from troperoom_relay.crdt.update_check import MAX_CHANGES
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import IdRange, Item, Update, read_update


def numbers(*values):
    return b"".join(map(write_var_uint, values))


async def test_two_people_type_at_once_and_the_file_gets_both(live):
    guest = await live.connect_guest()
    await live.host.type_text("// héllo 😀\n", at=0)
    await guest.type_text("// 物語\n")
    expected = f"// héllo 😀\n{STORY}// 物語\n"
    await wait_until(lambda: live.host.text == guest.text == live.path.read_text() == expected)
    position = (await guest.request("flush"))["position"]
    await wait_until(lambda: guest.get_last_message("save_status")["position"] >= position)


async def test_a_stock_client_syncs_and_gets_no_control_message(live):
    stock = await live.connect_guest(control=False)
    await stock.type_text("x")
    await wait_until(lambda: live.host.text == STORY + "x")
    assert stock.messages == []


async def test_typing_offline_then_online_reaches_a_third_person(live):
    guest, third = await live.connect_guest(), await live.connect_guest()
    await guest.abort_connection()
    guest.edit_locally(0, 0, "offline ")
    await guest.connect(wait=False)
    await guest.type_text("online ", at=8)
    await wait_until(lambda: third.text == "offline online " + STORY)


async def test_an_update_ahead_of_its_predecessor_is_asked_for_again(live):
    guest = await live.connect_guest()
    await guest.request("flush")
    guest.edit_locally(0, 0, "one ")
    await guest.type_text("two ", at=4)
    await wait_until(lambda: live.host.text == "one two " + STORY)
    await wait_until(lambda: guest.get_last_message("dropped") == {"type": "dropped", "problem": None})


def foreign_type(peer):
    doc = Doc()
    doc.get("other", type=Map)["key"] = 1
    return doc.get_update()


def other_text(peer):
    doc = Doc()
    doc.get("other", type=Text).insert(0, "x")
    return doc.get_update()


def formatting(peer):
    doc = Doc()
    doc.get("text", type=Text).insert(0, "x", {"bold": True})
    return doc.get_update()


def under_the_files_client(peer):
    first = read_update(peer.doc.get_update()).items[0]
    return numbers(1, 1, first.client, len(STORY)) + b"\x84" + numbers(first.client, 0, 1) + b"x\0"


def placed_beside_itself(peer):
    return numbers(2, 1, 9, 0) + b"\x84" + numbers(8, 0, 1) + b"x" + numbers(1, 8, 0) + b"\x84\x09\0\1y\0"


def between_strangers(peer):
    client = read_update(peer.doc.get_update()).items[0].client
    return write_update(Update([Item(7, 0, 1, (client, 9), (client, 2), "x")], []))


def half_an_emoji(peer):
    return peer.edit_locally(0, 0, "😀")[:-1] + numbers(1, peer.doc.client_id, 1, 1, 1)


BAD_UPDATES = {
    "noise": lambda peer: b"\xff\xfe\xfd",
    "cut short": lambda peer: peer.edit_locally(0, 0, "hello")[:-3],
    "trailing bytes": lambda peer: peer.edit_locally(0, 0, "hello") + b"\0",
    "not UTF-8": lambda peer: peer.edit_locally(0, 0, "hello").replace(b"hello", b"he\xffxo"),
    "carriage return": lambda peer: peer.edit_locally(0, 0, "a\r\n"),
    "NUL": lambda peer: peer.edit_locally(0, 0, "a\0"),
    "too many pieces": lambda peer: write_update(Update([], [IdRange(7, 0, 1)] * MAX_CHANGES)),
    "too many clients": lambda peer: write_update(
        Update([Item(n, 0, 1, None, None, "x") for n in range(257)], [])
    ),
    "deletes the future": lambda peer: numbers(0, 1, 77, 1, 0, 5),
    **{
        make.__name__: make
        for make in (
            foreign_type,
            other_text,
            formatting,
            under_the_files_client,
            placed_beside_itself,
            between_strangers,
            half_an_emoji,
        )
    },
}


@pytest.mark.parametrize("make", BAD_UPDATES.values(), ids=BAD_UPDATES)
async def test_a_bad_update_closes_its_sender_and_the_others_go_on(live, make):
    bad, good = await live.connect_guest(), await live.connect_guest()
    await bad.send(frames.encode_sync_frame(frames.STEP2, make(bad)))
    assert await bad.wait_for_close() == Close.bad_message
    await good.type_text("fine")
    await wait_until(lambda: live.host.text == STORY + "fine")
    assert (await good.request("read"))["text"] == STORY + "fine"


@pytest.mark.parametrize("frame", [b"", b"\x07", b"\0\x09\0", b"\0\0\5", b"\1\3\1\1", b"\x64\2{}", "words"])
async def test_garbage_closes_its_sender(live, frame):
    bad = await live.connect_guest()
    await bad.send(frame)
    assert await bad.wait_for_close() == Close.bad_message
    assert (await live.host.request("read"))["text"] == STORY


async def test_known_ids_cannot_be_given_other_text(live):
    guest = await live.connect_guest()
    update = guest.edit_locally(0, 0, "true")
    await guest.send_update(update)
    await guest.send_update(update.replace(b"true", b"fake"))
    assert (await guest.request("read"))["text"] == "true" + STORY


async def test_the_relay_sets_the_user_of_a_cursor(live):
    guest = await live.connect_guest("Host")
    await live.host.send_presence({"cursor": "host's"})
    await wait_until(lambda: guest.presence)
    await guest.send_presence({"cursor": "forged"}, client=live.host.doc.client_id)
    await guest.send_presence({"cursor": "own", "user": {"name": "Host", "kind": "host"}})
    watcher = await live.connect_guest()
    await wait_until(lambda: len(watcher.presence) == 2)
    assert watcher.presence[live.host.doc.client_id]["cursor"] == "host's"
    user = watcher.presence[guest.doc.client_id]["user"]
    assert (user["name"], user["kind"], user["id"]) == ("Host (2)", "person", guest.id)
    await guest.abort_connection()
    await wait_until(lambda: list(watcher.presence) == [live.host.doc.client_id])


async def test_nobody_writes_under_an_id_that_another_has_shown(live):
    guest, forger = await live.connect_guest(), await live.connect_guest()
    await guest.send_presence({})
    await wait_until(lambda: forger.presence)
    await forger.send_update(guest.edit_locally(0, 0, "forged"))
    assert await forger.wait_for_close() == Close.bad_message


async def test_five_reloads_leave_one_entry(live):
    tabs = [await live.connect_guest("Ida", device="d" * 16) for _ in range(5)]
    for tab in tabs[:4]:
        await tab.abort_connection()
    info = await live.host.request("info")
    assert [p["name"] for p in info["participants"]] == ["Host", "Ida"]
    await tabs[4].abort_connection()
    await wait_until(lambda: len(live.host.state["participants"]) == 1)


async def test_an_idle_client_receives_keepalives(live):
    """y-websocket reconnects after 30 s of silence."""
    stock = await live.connect_guest(control=False)
    await wait_until(lambda: stock.frames.count(frames.encode_awareness_frame([])) >= 2)
    assert stock.socket.close_code is None
