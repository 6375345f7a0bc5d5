"""Opening, saving and merging files in Drive."""

import base64
import json
from urllib.parse import urlencode

import pytest

from tests.relay.drive.google.state import WEB
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.drive import DriveFile, is_invite, parse_reference
from troperoom_protocol.errors import AppError

ID = "1AbC_d-EfGhIjKlMnOp"
OUTSIDE = "// from elsewhere\n"


@pytest.fixture
async def manual_story(own_relay, host_story):
    """A story that is saved, and compared with Drive, only when its host says so."""
    return await host_story(own_relay(poll_seconds=600, quiet_seconds=600))


async def test_a_guests_text_is_saved_under_the_hosts_sign_in(hosted):
    _, peer = await hosted.connect_guest("Will", "writer")
    await peer.type_text("// Will 🌊\n")
    await wait_until(lambda: hosted.file.text == STORY + "// Will 🌊\n")
    await wait_until(lambda: peer.get_last_message("save_status")["revision"] == hosted.file.revision)
    grant = hosted.file.revisions[-1][2]
    assert (grant.user, grant.client) == (hosted.owner.user, WEB)


async def test_a_change_in_drive_appears_without_a_save(hosted):
    hosted.file.write(OUTSIDE + STORY)
    await wait_until(lambda: hosted.host.text == OUTSIDE + STORY)
    assert len(hosted.file.revisions) == 2


async def test_a_change_in_drive_between_two_saves_loses_neither_side(manual_story):
    host, file = manual_story.host, manual_story.file
    await host.type_text("// one\n")
    await host.request("save")
    file.write(OUTSIDE + file.text)
    await host.type_text("// two\n")
    await save_until_equal(host, file, OUTSIDE + STORY + "// one\n// two\n")

    # Drive has no conditional write, so this one is first overwritten.
    file.before_upload = lambda: file.write("// in the gap\n" + file.text)
    await host.type_text("// three\n")
    await save_until_equal(host, file, "// in the gap\n" + OUTSIDE + STORY + "// one\n// two\n// three\n")

    before = file.text
    file.write(before.replace("ida [", "ines ["))
    await host.type_text("iris", at=before.index("ida ["), delete=3)

    async def fetch_conflicts():
        await host.request("save")
        return (await host.request("show_conflict"))["conflicts"]

    [conflict] = await wait_until(fetch_conflicts)
    assert ("iris" in conflict["mine"], "ines" in conflict["theirs"], "ines" in file.text) == (True,) * 3
    await host.request("save", choice="both")
    assert "iris" in file.text and "ines" in file.text


async def save_until_equal(host, file, text):
    async def is_saved():
        await host.request("save")
        return file.text == host.text == text

    await wait_until(is_saved)


async def test_line_ends_survive_and_an_emptied_story_is_saved(host_story):
    hosted = await host_story(content="a\r\nb\r\n")
    await hosted.host.type_text("c\n")
    await wait_until(lambda: hosted.file.data == b"a\r\nb\r\nc\r\n")
    await hosted.host.type_text("", at=0, delete=6)
    await wait_until(lambda: hosted.file.data == b"")


async def test_a_story_over_the_simple_upload_limit_is_saved(host_story):
    text = ("x" * 999 + "\n") * 5400
    hosted = await host_story(content=text)
    await hosted.host.type_text("end")
    await wait_until(lambda: len(hosted.file.revisions) == 2)
    assert hosted.file.text == text + "end"


async def test_new_files_are_made_listed_and_renamed(google, person, connect):
    olga = person("Olga")
    content = "\ufeffchar zoë\r\n\r\nFrom here\r\n".encode()
    created = olga.post("/api/files", name="tale", content_base64=base64.b64encode(content).decode())
    file = google.files[created["file"]]
    assert (file.name, file.data) == ("tale.trl", content)
    google.add_file(olga.user, STORY, "binned.trl", trashed=True)
    google.add_file(olga.user, None, "Doc", mime_type="application/vnd.google-apps.document")
    google.add_file(olga.user, STORY, "team.trl", shared_drive=True)
    assert [entry["name"] for entry in olga.http.get("/api/files").json()["files"]] == [
        "tale.trl",
        "team.trl",
    ]
    host = await connect(olga.open_document(file))
    await host.request("rename", name="saga")
    assert file.name == host.state["name"] == "saga.trl"
    file.name = "renamed in Drive.trl"
    await wait_until(lambda: host.state["name"] == file.name)


async def test_a_shared_drive_file_has_no_owner_and_works(host_story):
    hosted = await host_story(shared_drive=True)
    await hosted.host.type_text("team")
    await wait_until(lambda: hosted.file.text == STORY + "team")


async def test_a_shortcut_leads_to_its_targets_room(google, hosted):
    will = hosted.add_collaborator("Will", "writer", picked=False)
    shortcut = google.add_file(
        will.user, None, mime_type="application/vnd.google-apps.shortcut", target=hosted.file
    )
    assert will.get_join_error_code(shortcut) == "not_picked"
    picker = will.http.get("/auth/pick", params={"file": shortcut.id}).headers["location"]
    assert f"file_ids={hosted.file.id}" in picker
    will.complete_redirect(f"/auth/pick?file={shortcut.id}", file=hosted.file.id)
    assert will.join_session(shortcut)["document"] == hosted.host.entry["document"]


async def test_a_resource_key_travels_in_the_invite_and_is_lent_to_nobody(host_story):
    hosted = await host_story(link_role="reader", resource_key="0-key")
    holder, guesser = hosted.add_collaborator("Hal", None), hosted.add_collaborator("Gus", None)
    holder.user.picked = guesser.user.picked = {hosted.file.id}
    assert hosted.invite.endswith(f"/join/{hosted.file.id}~0-key")
    peer = await hosted.connect(holder.post("/api/join", invite=hosted.invite, name="Hal"))
    assert peer.text == STORY
    assert holder.join_session(hosted.file)
    assert guesser.get_join_error_code(hosted.file) == "not_picked"


@pytest.mark.parametrize(
    ("content", "fields", "words"),
    [
        (STORY, {"trashed": True}, "trash"),
        (None, {"mime_type": "application/vnd.google-apps.document"}, "is a Google document"),
        (b"\x89PNG\0\0\0", {"mime_type": "image/png"}, "cannot be read as text"),
        (b"x" * 17_000_000, {}, "over the limit"),
    ],
    ids=["trashed", "doc", "binary", "huge"],
)
def test_what_is_not_a_story_is_refused_with_the_cause(google, person, content, fields, words):
    olga = person("Olga")
    file = google.add_file(olga.user, content, **fields)
    assert words in olga.post_expecting_error("/api/documents", file=file.id)["message"]


async def test_a_file_trashed_while_open_is_not_written_until_restored(hosted):
    hosted.file.trashed = True
    await wait_until(lambda: hosted.host.get_last_message("save_status")["problem"])
    await hosted.host.type_text("kept")
    assert (await hosted.host.request("save"))["problem"]["code"] == "file_missing"
    assert hosted.file.text == STORY
    await hosted.host.request("save", choice="recreate")
    await save_until_equal(hosted.host, hosted.file, STORY + "kept")
    assert not hosted.file.trashed


async def test_an_import_beside_the_story_is_shared_only_with_the_hosts_consent(google, hosted):
    name = "o'hara.trl"
    google.add_file(hosted.owner.user, "char hara\n", name)
    google.add_file(hosted.owner.user, "secret", "elsewhere.trl", parent="another-folder")
    google.add_file(hosted.owner.user, "secret", "no_ai.trl", no_ai_for={hosted.owner.user})
    _, guest = await hosted.connect_guest("Will", "writer")
    paths = [name, "no_ai.trl", "elsewhere.trl", "../up.trl"]
    assert await hosted.host.request("files", paths=paths) == {
        "files": dict.fromkeys(paths),
        "withheld": [name],
    }
    assert (await guest.request("files", paths=paths))["files"][name] is None
    await hosted.host.request("files", paths=paths, approve=[name])
    assert (await guest.request("files", paths=paths))["files"] == dict.fromkeys(paths) | {
        name: "char hara\n"
    }


def test_drives_own_menus_open_and_create(google, person):
    olga = person("Olga", signed_in=False)

    def build_open_url(**state):
        return "/drive/open?" + urlencode({"state": json.dumps({"userId": olga.user.sub} | state)})

    opening = build_open_url(action="open", ids=[ID], resourceKeys={ID: "0-k"})
    assert olga.sign_in(olga.http.get(opening).headers["location"]) == f"/?file={ID}~0-k"
    assert olga.http.get(opening).headers["location"] == f"/?file={ID}~0-k"
    assert (
        olga.http.get(build_open_url(action="open", ids=[ID], userId="7"))
        .headers["location"]
        .startswith("/auth/")
    )
    assert olga.http.get(build_open_url(action="create", folderId=ID)).headers["location"] == f"/?folder={ID}"
    assert google.files[olga.post("/api/drive/files", name="new", folder=ID)["file"]].parent == ID
    assert olga.http.get("/drive/open?state=%7B").status_code == 400


@pytest.mark.parametrize(
    ("text", "key", "relay"),
    [
        (f" {ID}\n", None, None),
        (f"https://drive.google.com/file/d/{ID}/view?usp=sharing&resourcekey=0-k", "0-k", None),
        (f"https://drive.google.com/file/u/1/d/{ID}/edit#top", None, None),
        (f"https://drive.google.com/open?id={ID}", None, None),
        (f"<https://Stories.example.org/join/{ID}~0-k>", "0-k", "https://stories.example.org"),
        (f"http://127.0.0.1:8737/?file={ID}%7E0-k", "0-k", "http://127.0.0.1:8737"),
    ],
)
def test_a_file_is_named_as_people_paste_it(text, key, relay):
    assert parse_reference(text) == (DriveFile(ID, key), relay)


@pytest.mark.parametrize(
    "text",
    ["", "story.trl", f"{ID}/../about", f"{ID}~a\r\nb", "https://example.org/join/0123456789abcdef.secret"],
)
def test_anything_else_is_not_a_drive_file(text):
    assert not is_invite(text)
    with pytest.raises(AppError, match="does not name a Drive file"):
        parse_reference(text)
