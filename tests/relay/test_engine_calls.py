"""Calls on their way to the host's tab and back."""

from tests.support.relay import STORY
from tests.support.waiting import wait_until


async def test_a_call_reaches_the_host_after_the_last_keystroke_and_is_counted(live):
    live.host.engine = lambda call: {"seen": live.host.text, "call": call}
    guest = await live.connect_guest("Claude")
    await guest.type_text("last")
    answer = await guest.request("engine", name="explain", args={"trope": "x"}, page=2)
    position = (await guest.request("flush"))["position"]
    assert answer["seen"] == STORY + "last"
    sent = {"caller": guest.id, "position": position, "method": "explain", "args": {"trope": "x"}, "page": 2}
    assert answer["call"].items() >= sent.items()
    usage = {"type": "usage", "participant": guest.id, "name": "Claude", "calls": 1, "active": False}
    await wait_until(lambda: live.host.get_last_message("usage") == usage)


async def test_four_calls_are_in_flight_for_each_client_and_cancelling_frees_one(live):
    guest, other = await live.connect_guest(), await live.connect_guest()
    requests = [await guest.start_request("engine", name="eval") for _ in range(4)]
    assert await guest.request_error_code("engine", name="eval") == "too_many_calls"
    await other.start_request("engine", name="eval")
    await wait_until(lambda: len(live.host.get_messages("call")) == 5)
    await guest.send_control(type="cancel", id=requests[0][0])
    await wait_until(lambda: live.host.get_last_message("cancel"))
    assert live.host.get_last_message("cancel")["id"] == live.host.get_messages("call")[0]["id"]
    live.host.engine = lambda call: {"ok": True}
    assert await guest.request("engine", name="eval") == {"ok": True}
    await guest.abort_connection()
    await wait_until(lambda: len(live.host.get_messages("cancel")) == 4)


async def test_each_direction_is_bounded_with_its_own_error(live):
    live.host.engine = lambda call: {"text": "x" * call["args"]["size"]}
    guest = await live.connect_guest()
    assert await guest.request_error_code("engine", name="eval", args={"size": 255 * 1024}) is None
    assert (
        await guest.request_error_code("engine", name="eval", args={"size": 256 * 1024}) == "answer_too_large"
    )
    assert (
        await guest.request_error_code("engine", name="eval", args={"text": "x" * 256 * 1024})
        == "call_too_large"
    )


async def test_a_call_that_never_ends_is_stopped(make_relay, start_live_session):
    live = await start_live_session(make_relay(limits={"call_seconds": 0.5}).start())
    guest = await live.connect_guest()
    await guest.request("flush")  # Or the time could run out before the call is forwarded.
    assert await guest.request_error_code("engine", name="eval") == "call_timeout"
    await wait_until(lambda: live.host.get_last_message("cancel"))


async def test_only_the_tab_that_was_asked_can_answer(live):
    asker, forger = await live.connect_guest(), await live.connect_guest()
    _, reply = await asker.start_request("engine", name="eval")
    call = await wait_until(lambda: live.host.get_last_message("call"))
    await forger.send_control(type="reply", id=call["id"], result={"from": "forger"})
    await forger.request("flush")
    await live.host.send_control(type="reply", id=call["id"], result={"from": "host"})
    assert (await reply)["result"] == {"from": "host"}


async def test_one_of_two_tabs_serves_and_the_other_takes_over(live, connect):
    second, guest = await connect(live.host.entry), await live.connect_guest()
    await second.request("serve")
    await wait_until(
        lambda: (live.host.state["host"]["serving"], second.state["host"]["serving"]) == (False, True)
    )
    live.host.engine = lambda call: {"tab": 1}
    _, reply = await guest.start_request("engine", name="eval")
    await wait_until(lambda: second.get_last_message("call"))
    await second.abort_connection()
    assert (await reply)["error"]["code"] == "host_away"
    assert await guest.request("engine", name="eval") == {"tab": 1}
    assert len(live.host.get_messages("call")) == 1
