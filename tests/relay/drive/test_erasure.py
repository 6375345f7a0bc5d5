"""Erasing a Drive story from the relay."""

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close


def erase_story(person, hosted, **params):
    return person.http.delete(f"/api/documents/{hosted.host.entry['document']}", params=params)


async def test_only_the_host_erases_and_the_file_is_saved_first(own_relay, host_story):
    hosted = await host_story(own_relay(quiet_seconds=600))
    will, guest = await hosted.connect_guest("Will", "writer")
    await guest.type_text("// unsaved\n")
    await guest.request("flush")
    assert erase_story(will, hosted).json()["error"]["code"] == "host_only"
    hosted.file.failure = (403, "storageQuotaExceeded")
    assert erase_story(hosted.owner, hosted).is_error
    hosted.file.failure = None
    assert erase_story(hosted.owner, hosted).status_code == 204
    assert hosted.file.text == STORY + "// unsaved\n"
    assert will.get_join_error_code(hosted.file) == "no_session"
    host = await hosted.connect(will.open_document(hosted.file))
    assert (host.text, host.state["session"]) == (hosted.file.text, None)


async def test_a_story_whose_file_was_deleted_is_listed_and_can_be_erased(google, hosted):
    owner, document = hosted.owner, hosted.host.entry["document"]
    will, guest = await hosted.connect_guest("Will", "writer")
    assert owner.http.get("/api/files").json()["unlisted"] == []
    del google.files[hosted.file.id]
    assert [await peer.wait_for_close() for peer in (hosted.host, guest)] == [Close.revoked] * 2
    assert owner.http.get("/api/files").json()["unlisted"] == [{"document": document, "name": "story.trl"}]
    assert will.http.get("/api/files").json()["unlisted"] == []
    assert erase_story(owner, hosted).json()["error"]["code"] == "unsaved_edits"
    assert erase_story(owner, hosted, discard_unsaved=True).status_code == 204
    assert owner.http.get("/api/files").json()["unlisted"] == []


async def test_an_unshared_host_cannot_erase_the_story_of_the_remaining_writers(hosted):
    await hosted.connect_guest("Will", "writer")
    del hosted.file.roles[hosted.owner.user]
    await wait_until(
        lambda: hosted.owner.http.post("/api/drive/visit", json={"file": hosted.file.id}).is_error
    )
    assert "Will can" in erase_story(hosted.owner, hosted, discard_unsaved=True).json()["error"]["message"]
