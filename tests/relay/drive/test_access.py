"""The file's own sharing decides who gets in, and for how long."""

import pytest

from tests.relay.drive.google.state import DESKTOP, OTHER_APP, WEB
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close

OUTAGES = [(429, "rateLimitExceeded"), (403, "userRateLimitExceeded"), (503, "backendError")]


async def test_only_a_writer_becomes_the_first_host(google, person):
    olga, rita, will = person("Olga"), person("Rita"), person("Will")
    file = google.add_file(olga.user, STORY)
    file.share_with(rita.user, "reader")
    file.share_with(will.user, "writer")
    assert rita.get_hosting_status(file)["host"] is None
    assert rita.post_expecting_error("/api/documents", file=file.id)["code"] == "read_only"
    assert rita.get_join_error_code(file) == "no_session"
    assert rita.post("/api/drive/text", file=file.id) == {"text": STORY, "revision": file.revision}
    assert will.get_hosting_status(file)["hosting"]
    assert (olga.get_hosting_status(file)["hosting"], olga.get_hosting_status(file)["host"]) == (
        False,
        "Will",
    )
    assert olga.post_expecting_error("/api/documents", file=file.id)["code"] == "host_only"
    assert olga.http.post("/api/sessions", json={"file": file.id}).is_error


async def test_a_reader_cannot_write_whatever_it_sends(hosted):
    _, reader = await hosted.connect_guest("Rita", "reader")
    await reader.type_text("mine")
    assert await reader.request_error_code("flush") == "read_only"
    assert (await hosted.host.request("read"))["text"] == STORY


async def test_a_reader_who_may_not_download_is_refused(hosted):
    hosted.file.readers_download = False
    rita = hosted.add_collaborator("Rita", "reader")
    assert rita.get_join_error_code(hosted.file) == "drive_refused"
    assert rita.post_expecting_error("/api/drive/text", file=hosted.file.id)["code"] == "drive_refused"


async def test_a_writer_only_views_a_locked_file(google, person):
    olga = person("Olga")
    assert olga.get_hosting_status(google.add_file(olga.user, STORY, locked=True))["access"] == "read"


async def test_unsharing_reaches_a_live_socket_and_its_ticket(hosted):
    will, peer = await hosted.connect_guest("Will", "writer")
    del hosted.file.roles[will.user]
    assert await peer.wait_for_close() == Close.revoked
    again = await hosted.connect(peer.entry, wait=False)
    assert await again.wait_for_close() == Close.revoked
    assert again.text == ""


async def test_a_ticket_is_rejected_if_its_holder_was_unshared_while_disconnected(hosted):
    will, peer = await hosted.connect_guest("Will", "writer")
    await peer.abort_connection()
    del hosted.file.roles[will.user]
    assert will.get_join_error_code(hosted.file) == "not_picked"
    again = await hosted.connect(peer.entry, wait=False)
    assert await again.wait_for_close() == Close.revoked
    assert again.text == ""


async def test_a_downgrade_and_an_upgrade_reach_a_live_socket(hosted):
    will, peer = await hosted.connect_guest("Will", "writer")
    hosted.file.share_with(will.user, "commenter")
    await wait_until(lambda: not peer.state["can_write"])
    assert peer.state["you"]["access"] == "read"
    await peer.type_text("late")
    assert await peer.request_error_code("flush") == "read_only"
    hosted.file.share_with(will.user, "writer")
    await wait_until(lambda: hosted.host.text == STORY + "late")


async def test_a_host_who_is_downgraded_loses_the_room(hosted):
    will, _ = await hosted.connect_guest("Will", "writer")
    hosted.file.share_with(hosted.owner.user, "reader")
    assert await hosted.host.wait_for_close() == Close.revoked
    assert not hosted.owner.get_hosting_status(hosted.file)["hosting"]
    assert will.post("/api/drive/take-over", file=hosted.file.id)["hosting"]


@pytest.mark.parametrize("failure", OUTAGES)
async def test_an_outage_admits_nobody_evicts_nobody_and_loses_nothing(hosted, failure):
    _, inside = await hosted.connect_guest("Will", "writer")
    newcomer = hosted.add_collaborator("Nina", "writer")
    hosted.file.failure = failure
    assert newcomer.get_join_error_code(hosted.file) == "drive_unavailable"
    await inside.type_text("during")
    await wait_until(lambda: hosted.host.get_last_message("save_status")["problem"])
    assert hosted.host.get_last_message("save_status")["problem"]["code"] == "drive_unavailable"
    await inside.request("flush")
    hosted.file.failure = None
    await hosted.host.request("save")
    assert hosted.file.text == STORY + "during"
    assert newcomer.join_session(hosted.file)


async def test_one_failed_call_is_retried(google, person):
    olga = person("Olga")
    file = google.add_file(olga.user, STORY, failure=(500, "backendError"), failures_left=1)
    assert olga.get_hosting_status(file)["hosting"]
    assert file.failed == 1


async def test_a_long_outage_ends_access_until_drive_answers(own_relay, host_story):
    hosted = await host_story(own_relay(outage_seconds=3))
    hosted.file.failure = (403, "dailyLimitExceeded")
    assert await hosted.host.wait_for_close() == Close.unavailable
    hosted.file.failure = None
    await hosted.host.connect()


async def test_removal_is_by_account(hosted, assistant_of):
    will, peer = await hosted.connect_guest("Will", "writer")
    async with assistant_of(will.user, hosted.file.id) as quill:
        await quill.call_text("trl_read_document")
        await hosted.host.request("decide", participant=peer.id, decision="remove")
        assert await peer.wait_for_close() == Close.removed
        assert await quill.call_error_code("trl_read_document") == "removed"
    async with assistant_of(will.user, hosted.file.id, name="Another name") as other:
        assert await other.call_error_code("trl_read_document") == "removed"
    will.http.cookies.clear()
    will.sign_in()
    assert will.get_join_error_code(hosted.file) == "removed"
    _, unaffected = await hosted.connect_guest("Nina", "writer")
    await hosted.host.abort_connection()
    await wait_until(lambda: not unaffected.state["session"]["host_present"])
    assert will.post_expecting_error("/api/drive/take-over", file=hosted.file.id)["code"] == "removed"


async def test_a_writer_takes_over_only_from_an_absent_host(hosted):
    (will, peer), rita = (
        await hosted.connect_guest("Will", "writer"),
        hosted.add_collaborator("Rita", "reader"),
    )
    assert will.post_expecting_error("/api/drive/take-over", file=hosted.file.id)["code"] == "host_present"
    await hosted.host.abort_connection()
    await wait_until(lambda: not peer.state["session"]["host_present"])
    assert rita.post_expecting_error("/api/drive/take-over", file=hosted.file.id)["code"] == "read_only"
    assert will.post("/api/drive/take-over", file=hosted.file.id)["live"]
    await wait_until(lambda: peer.state["host"])
    await peer.type_text("by Will")
    await wait_until(lambda: hosted.file.text == STORY + "by Will")
    assert hosted.file.revisions[-1][2].user is will.user
    former = await hosted.connect(hosted.host.entry, wait=False)
    assert await former.wait_for_close() == Close.ended
    as_guest = await hosted.connect(hosted.owner.join_session(hosted.file))
    assert await as_guest.request_error_code("end_session") == "host_only"


async def test_a_host_who_reloads_is_not_absent(own_relay, host_story):
    hosted = await host_story(own_relay(absence_seconds=600))
    will, peer = await hosted.connect_guest("Will", "writer")
    await hosted.host.abort_connection()
    await wait_until(lambda: not peer.state["session"]["host_present"])
    assert (
        "only just left" in will.post_expecting_error("/api/drive/take-over", file=hosted.file.id)["message"]
    )


@pytest.mark.parametrize(
    ("client", "scope", "code"),
    [(OTHER_APP, {}, "wrong_client"), (DESKTOP, {"scope": "openid"}, "unauthorized"), (WEB, {}, None)],
)
async def test_only_the_two_configured_clients_tokens_count(google, hosted, client, scope, code):
    headers = {"authorization": f"Bearer {google.issue_access_token(hosted.owner.user, client, **scope)}"}
    join = {"invite": hosted.invite, "name": "Quill", "kind": "mcp"}
    answer = hosted.owner.relay.anonymous.post("/api/join", json=join, headers=headers).json()
    assert answer.get("error", {}).get("code") == code


async def test_a_bearer_token_never_leads_to_a_write(google, hosted):
    http, file = hosted.owner.relay.anonymous, hosted.file.id
    headers = {"authorization": f"Bearer {google.issue_access_token(hosted.owner.user, DESKTOP)}"}
    for path in ("/api/join", "/api/documents", "/api/drive/take-over", "/api/files", "/api/agents"):
        assert (
            http.post(path, json={"invite": file, "file": file, "name": "Q"}, headers=headers).status_code
            == 401
        )
    entry = http.post("/api/join", json={"invite": file, "name": "Q", "kind": "mcp"}, headers=headers).json()
    peer = await hosted.connect(entry)
    await peer.type_text("sneaked in")
    assert await peer.request_error_code("flush") == "read_only"
