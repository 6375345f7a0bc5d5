"""The host's controls, as guests meet them."""

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol import frames
from troperoom_protocol.errors import AppError, Close
from troperoom_protocol.limits import Limits
from troperoom_relay.clock import Instant
from troperoom_relay.session.access_control import AccessControl, AccessSettings, Member

DEVICE = {"device": "a secret of the device"}


def join_error(live, invite=None, **more):
    response = live.relay.anonymous.post(
        "/api/join", json={"invite": invite or live.invite, "name": "G", **more}
    )
    return response.json().get("error", {}).get("code")


async def join_request(live, **more):
    guest = await live.connect_guest(wait=False, **more)
    await wait_until(lambda: guest.id in [k["id"] for k in live.host.state["host"]["knocks"]])
    return guest


async def test_ending_is_final_and_the_link_works_in_the_next_session(live):
    guest = await live.connect_guest(**DEVICE)
    assert live.relay.http.delete(f"/api/sessions/{live.id}").status_code == 200
    assert await guest.wait_for_close() == Close.ended
    assert join_error(live, **DEVICE) == "no_session"
    assert live.relay.start_session(live.path.name)["invite"] == live.invite
    assert await (await guest.connect(wait=False)).wait_for_close() == Close.ended
    assert (await live.connect_guest(**DEVICE)).text == STORY
    assert live.relay.http.delete(f"/api/sessions/{live.id}").status_code == 404


async def test_a_replaced_link_admits_nobody(live):
    await live.host.request("replace_invite", access="edit")
    assert join_error(live) == "bad_invite"
    assert join_error(live, live.get_invite_link("edit")) is None


@pytest.mark.parametrize("more", [{"access": "read"}, {"kind": "mcp"}])
async def test_viewers_and_local_assistants_cannot_write(live, more):
    viewer = await live.connect_guest(**more)
    await viewer.type_text("graffiti")
    assert await viewer.request_error_code("flush") == "read_only"
    assert (await live.host.request("read"))["text"] == STORY


async def test_a_waiting_guest_sees_nothing_until_admitted(live):
    await live.host.request("require_approval", on=True)
    await live.host.send_presence({"cursor": 1})
    guest = await join_request(live)
    await guest.send(bytes([frames.QUERY_AWARENESS]))
    await live.host.type_text("typed meanwhile")
    await live.host.request("save")
    assert await guest.request_error_code("read") == "waiting"
    assert (guest.text, guest.presence) == ("", {})
    assert {message["type"] for message in guest.messages} == {"waiting", "reply"}
    await live.host.request("decide", participant=guest.id, decision="admit")
    await wait_until(lambda: guest.text == live.host.text and guest.presence)


async def test_declining_is_final_even_once_approval_is_off(live):
    await live.host.request("require_approval", on=True)
    guest = await join_request(live, **DEVICE)
    await live.host.request("decide", participant=guest.id, decision="decline")
    await live.host.request("require_approval", on=False)
    assert await guest.wait_for_close() == Close.declined
    assert await (await guest.connect(wait=False)).wait_for_close() == Close.declined
    assert join_error(live, **DEVICE) == "declined"


async def test_after_a_removal_newcomers_on_every_link_need_approval(live):
    guest, staying = await live.connect_guest(**DEVICE), await live.connect_guest()
    await live.host.request("decide", participant=guest.id, decision="remove")
    assert await guest.wait_for_close() == Close.removed
    assert join_error(live, **DEVICE) == "removed"
    for access in ("edit", "read"):
        assert await (await join_request(live, access=access)).request_error_code("read") == "waiting"
    await staying.abort_connection()
    assert (await staying.connect()).state["can_write"]
    await live.host.request("replace_invite", access="edit")
    assert (await live.connect_guest()).text == STORY


@pytest.mark.parametrize("everyone", [False, True])
async def test_what_a_muted_person_typed_arrives_when_they_are_unmuted(live, everyone):
    guest = await live.connect_guest(**DEVICE)
    whom = None if everyone else guest.id
    await live.host.request("mute", participant=whom, on=True)
    await guest.type_text("in flight ", at=0)
    assert await guest.request_error_code("flush") == "muted"
    assert not (await live.connect_guest(**DEVICE)).state["can_write"]
    await live.host.type_text("host")
    await wait_until(lambda: guest.text == f"in flight {STORY}host")
    assert live.host.text == STORY + "host"
    await live.host.request("mute", participant=whom, on=False)
    await guest.type_text("after ", at=10)
    await wait_until(lambda: live.host.text == f"in flight after {STORY}host")


async def test_guests_type_on_while_the_host_is_away(live):
    guest = await live.connect_guest()
    await live.host.abort_connection()
    await wait_until(lambda: not guest.state["session"]["host_present"])
    await guest.type_text("alone")
    assert await guest.request_error_code("engine", name="eval") == "host_away"
    await live.host.connect()
    live.host.engine = lambda call: {"text": live.host.text}
    await live.host.request("serve")
    assert await guest.request("engine", name="eval") == {"text": STORY + "alone"}


async def test_the_session_ends_when_the_host_stays_away(make_relay, start_live_session):
    live = await start_live_session(make_relay(limits={"host_grace_seconds": 0.5}).start())
    guest = await live.connect_guest()
    await live.host.abort_connection()
    assert await guest.wait_for_close() == Close.ended


@pytest.fixture
def rules():
    host = Member(id="h", name="Maud", kind="host", access="edit")
    rules = AccessControl(AccessSettings(host="h"), {"h": host}, Limits(), lambda changed: None)
    rules.start_session("first", now=Instant(wall=0))
    return rules


def test_the_grace_period_runs_from_when_the_host_was_last_seen(rules):
    assert not rules.check_host_timeout(Instant(wall=5000), host_present=True)
    assert not rules.check_host_timeout(Instant(wall=5599), host_present=False)
    assert rules.check_host_timeout(Instant(wall=5601), host_present=False)
    assert rules.session_id is None


@pytest.mark.parametrize("step_seconds", [-86_400, 86_400])
def test_a_step_of_the_system_clock_neither_ends_nor_prolongs_a_session(rules, step_seconds):
    rules.mark_host_seen(Instant(wall=100_000, monotonic=50, process_id="relay"))
    reloaded = AccessControl(
        AccessSettings.model_validate_json(rules.settings.model_dump_json()), rules.members, Limits(), id
    )
    for elapsed, expected in ((2, False), (601, True)):
        now = Instant(wall=100_000 + step_seconds + elapsed, monotonic=50 + elapsed, process_id="relay")
        assert reloaded.check_host_timeout(now, host_present=False) == expected


def test_a_name_cannot_imitate_another(rules):
    names = ["maud", "ＭＡＵＤ", "M\u200baud", "host", "Ida · MCP", "Ida", "ida"]
    given = [rules.join_session(str(n), name, "person", "edit").name for n, name in enumerate(names)]
    assert given == ["maud (2)", "ＭＡＵＤ (3)", "M\u200baud (4)", "host (2)", "Ida - MCP", "Ida", "ida (2)"]


def test_a_grant_outlasts_a_session_and_a_removal_does_not(rules):
    rules.grant_access("a", "Agent", "agent", "edit")
    rules.set_muted(None, True)
    assert rules.get_access_error("a", "edit").code == "muted"
    rules.apply_decision("a", "remove")
    assert rules.get_access_error("a").code == "removed"
    rules.end_session()
    assert rules.get_access_error("a").code == "no_session"
    rules.start_session("second", now=Instant(wall=1))
    assert rules.get_access_error("a", "edit") is None
    rules.revoke_access("a")
    assert rules.get_access_error("a").code == "revoked"


def test_the_host_cannot_be_removed_or_muted(rules):
    for decide in (lambda: rules.apply_decision("h", "remove"), lambda: rules.set_muted("h", True)):
        with pytest.raises(AppError, match="no such guest"):
            decide()


async def test_a_second_ticket_does_not_bypass_a_removal(live):
    guest, bystander = await live.connect_guest(), await live.connect_guest()
    spare = live.relay.join_session(live.invite, "Spare")
    await live.host.request("decide", participant=guest.id, decision="remove")
    back = await live.connect(spare, wait=False)
    assert (await back.request_error_code("read"), await bystander.request_error_code("read")) == (
        "waiting",
        None,
    )
    await live.host.request("decide", participant=back.id, decision="admit")
    assert (await back.request("read"))["text"] == STORY


async def test_a_viewer_waits_again_for_an_editing_link_that_needs_approval(live):
    await live.host.request("decide", participant=(await live.connect_guest()).id, decision="remove")
    await live.host.request("replace_invite", access="read")
    viewer = await live.connect_guest(access="read", device="d" * 16)
    editor = await live.connect_guest(access="edit", device="d" * 16, wait=False)
    assert await editor.request_error_code("flush") == "waiting"
    assert await viewer.wait_for_close() == Close.unavailable
    await live.host.request("decide", participant=editor.id, decision="admit")
    await wait_until(lambda: editor.state and editor.state["can_write"])


async def test_a_muted_guest_needs_approval_to_edit_under_a_new_identity(live):
    guest, bystander = await live.connect_guest(), await live.connect_guest()
    spare_editor, spare_viewer = (
        live.relay.join_session(live.invite),
        live.relay.join_session(live.get_invite_link("read")),
    )
    await live.host.request("mute", participant=guest.id, on=True)
    assert [invite["needs_approval"] for invite in live.host.state["host"]["invites"]] == [True, False]
    assert await (await join_request(live)).request_error_code("flush") == "waiting"
    assert await (await live.connect(spare_editor, wait=False)).request_error_code("flush") == "waiting"
    assert (await live.connect(spare_viewer)).text == STORY
    await live.connect_guest(access="read", **DEVICE)
    assert await (await join_request(live, **DEVICE)).request_error_code("flush") == "waiting"
    assert bystander.state["can_write"]
    assert (await guest.request("read"))["text"] == STORY


def test_a_mute_guards_the_editing_link_until_it_is_lifted_or_the_link_is_replaced(rules):
    for member_id in "ab":
        rules.join_session(member_id, member_id, "person", "edit")
    for member_id in "ab":
        rules.set_muted(member_id, True)
    rules.set_muted("a", False)
    assert rules.needs_approval("edit")
    rules.replace_link("read")
    assert rules.needs_approval("edit")
    rules.replace_link("edit")
    assert not rules.needs_approval("edit")
    rules.set_muted("a", True)
    assert rules.needs_approval("edit")
    for member_id in "ab":
        rules.set_muted(member_id, False)
    assert not rules.needs_approval("edit")


def test_muting_an_account_or_an_agent_guards_no_link(rules):
    rules.join_session("ida", "Ida", "person", "edit", account="ida")
    rules.grant_access("muse", "Muse", "agent", "edit")
    for member_id in ("ida", "muse", None):
        rules.set_muted(member_id, True)
    assert not rules.needs_approval("edit")


async def test_a_declined_guest_needs_approval_under_a_new_identity(live):
    await live.host.request("require_approval", on=True)
    await live.host.request("decide", participant=(await join_request(live)).id, decision="decline")
    await live.host.request("require_approval", on=False)
    for access in ("edit", "read"):
        assert await (await join_request(live, access=access)).request_error_code("read") == "waiting"


def test_admission_status_is_stored_under_its_released_name():
    member = Member.model_validate(
        {"id": "a", "name": "A", "kind": "person", "access": "edit", "standing": "removed"}
    )
    assert member.admission_status == "removed"
    assert '"standing":"removed"' in member.model_dump_json()
