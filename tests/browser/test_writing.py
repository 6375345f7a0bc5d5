"""Writing together: text, cursors and undo."""

from playwright.async_api import expect

from tests.support.relay import STORY
from tests.support.waiting import wait_until


async def test_two_people_type_at_once_and_each_undoes_only_their_own(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    await host.select_text("char ida", collapse=True)
    await guest.select_text("harbour", collapse=True)
    for host_character, guest_character in zip("_é漢😀", "_ö字🦊", strict=True):
        await host.page.keyboard.insert_text(host_character)
        await guest.page.keyboard.insert_text(guest_character)
    guest_text = STORY.replace("harbour", "harbour_ö字🦊")
    both = guest_text.replace("char ida", "char ida_é漢😀")
    await host.wait_for_text(both)
    await guest.wait_for_text(both)
    await expect(host.cursors).to_have_text(["Mira"])
    await expect(guest.cursors).to_have_text(["Host"])
    await host.wait_until_saved()
    assert story.read_text() == both

    for _ in range(6):
        await host.page.keyboard.press("ControlOrMeta+z")
    await guest.wait_for_text(guest_text)


async def test_a_crlf_file_keeps_its_line_ends_whatever_is_pasted(studio, shared_relay, story, connect):
    story.write_bytes(b"\xef\xbb\xbfchar ida\r\nchar bo")
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    await host.type_text("b", keys=True)
    await host.type_text("\r\nchar cy\rchar di\n")
    await host.wait_until_saved()
    peer = await connect(shared_relay.open_document(story.name))
    assert await host.get_text() == peer.text == "char ida\nchar bob\nchar cy\nchar di\n"
    assert story.read_bytes() == b"\xef\xbb\xbfchar ida\r\nchar bob\r\nchar cy\r\nchar di\r\n"


async def test_lone_surrogates_never_enter_the_text(studio, shared_relay, story):
    story.write_text("// 😀e\u0301漢\n")
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    await host.editor.evaluate(
        r"""editor => {
            const {view} = editor.cmTile.root;
            view.dispatch({changes: {from: 0, insert: "\ud83d|\0"}});
            view.dispatch({changes: {from: 7, insert: "x"}});
        }"""
    )
    await host.wait_until_saved()
    assert await host.get_text() == story.read_text() == "\ufffd|\ufffd// \ufffdx\ufffde\u0301漢\n"


async def test_malformed_cursors_are_ignored(studio, live):
    tab = await studio.open_guest_tab(live.invite)
    hostile = await live.connect_guest("<img src=x onerror=alert(1)>")
    anchors = [7, "x", [], {}, {"item": 3}, {"tname": "other"}, {"tname": {}}, {"type": {"client": "a"}}]
    client = next(iter(live.host.presence), 1)
    anchors += [{"item": {"client": client, "clock": clock}} for clock in (-1, 0.5, 2**60, "a", None)]
    for anchor in anchors:
        await hostile.send_presence({"cursor": {"anchor": anchor, "head": anchor}, "user": 5})
        await hostile.request("flush")
        await tab.page.evaluate("new Promise(requestAnimationFrame)")
    end = {"tname": "text", "assoc": 0}
    await hostile.send_presence({"cursor": {"anchor": end, "head": end}})
    await expect(tab.cursors).to_have_text(["<img src=x onerror=alert(1)>"])
    await tab.type_text("// fine")
    await wait_until(lambda: live.host.text == STORY + "// fine")


async def test_a_tab_sends_no_presence_but_its_own(studio, live):
    tab = await studio.open_tab(live.invite)
    sent = []
    tab.page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    await tab.page.get_by_label("Your name").fill("Mira")
    await tab.click_button("Join")
    await tab.wait_until_saved()
    end = {"tname": "text", "assoc": 0}
    await live.host.send_presence({"cursor": {"anchor": end, "head": end}, "mark": "from the host"})
    await expect(tab.cursors).to_have_text(["Host"])
    await tab.type_text("// last words")
    await wait_until(lambda: any(b"last words" in frame for frame in sent))
    assert not any(b"from the host" in frame for frame in sent)


async def test_an_oversized_paste_is_rejected_and_editing_continues(studio, make_relay):
    relay = make_relay(limits={"document_bytes": 1000}).start()
    host = await studio.open_host_tab(relay, engine=False)
    async with host.expect_toast("larger than the limit of 1,000 bytes"):
        await host.type_text("漢" * 400)
    await host.type_text("// short")
    await host.wait_until_saved()
    assert relay.story.read_text() == STORY + "// short"


async def test_following_keeps_a_participant_in_view_until_you_take_over(studio, shared_relay, story):
    story.write_text("".join(f"char extra_{number}\n" for number in range(20_000)))
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    guest = await studio.open_guest_tab(await host.go_live(), "Mira")
    await guest.select_text("extra_15000")
    await host.click_button("Mira")
    await expect(host.editor.get_by_text("char extra_15000", exact=True)).to_be_in_viewport()
    await guest.type_text("_edited", after="extra_9000", keys=True)
    await expect(host.editor.get_by_text("char extra_9000_edited")).to_be_in_viewport()
    await expect(host.get_banner("Following Mira")).to_be_visible()
    await host.editor.press("ArrowDown")
    await expect(host.get_banner("Following")).to_have_count(0)
