"""The story's file: how it is saved, what happens when it changes outside, and what cannot be reached."""

import base64

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")],
)
async def test_saving_keeps_line_ends_encoding_and_permissions(
    shared_relay, story, connect, encoding, newline
):
    story.write_text("char zoë\nchar ida\n", encoding, newline=newline)
    story.chmod(0o640)
    host = await connect(shared_relay.open_document(story.name))
    assert host.text == "char zoë\nchar ida\n"
    await host.type_text("char né\n")
    await host.request("save")
    assert story.read_bytes() == host.text.replace("\n", newline).encode(encoding)
    assert story.stat().st_mode & 0o777 == 0o640


async def test_opening_a_file_does_not_rewrite_it(shared_relay, story, connect):
    story.write_bytes(mixed := b"a\r\nb\nc\r\n")
    host = await connect(shared_relay.open_document(story.name))
    status = await host.request("save")
    assert (story.read_bytes(), status["position"]) == (mixed, (await host.request("flush"))["position"])


async def test_an_outside_change_is_merged_live_and_once(live):
    guest = await live.connect_guest()
    await guest.abort_connection()
    guest.edit_locally(0, 0, "// typed offline\n")
    live.path.write_text(STORY.replace("quay", "pier"))
    await wait_until(lambda: "pier" in live.host.text)
    await guest.connect()
    expected = "// typed offline\n" + STORY.replace("quay", "pier")
    await wait_until(lambda: guest.text == live.host.text == live.path.read_text() == expected)


async def test_a_change_made_while_the_relay_was_down_meets_unsaved_text(relay, connect):
    relay.story.chmod(0o444)
    host = await connect(relay.open_document())
    await host.type_text("// mine\n")
    await host.request("flush")
    relay.stop()
    relay.story.chmod(0o644)
    relay.story.write_text("// theirs\n" + STORY)
    host = await connect(relay.start().open_document())
    assert host.text == relay.story.read_text() == f"// theirs\n{STORY}// mine\n"


@pytest.mark.parametrize(
    ("choice", "lines"), [("mine", "char Ida\n"), ("theirs", "char Ada\n"), ("both", "char Ida\nchar Ada\n")]
)
async def test_a_conflict_waits_for_the_host(shared_relay, story, connect, choice, lines):
    story.write_text("char ida\nset quay\n")
    story.chmod(0o444)
    host = await connect(shared_relay.open_document(story.name))
    await host.type_text("I", at=5, delete=1)
    await host.request("flush")
    outside = story.with_suffix(".tmp")
    outside.write_text("char Ada\nset quay\nobj bell\n")
    outside.replace(story)
    assert (await host.request("save"))["problem"]["code"] == "conflict"
    assert (host.text, story.read_text()) == ("char Ida\nset quay\n", "char Ada\nset quay\nobj bell\n")
    assert await host.request("show_conflict") == {
        "conflicts": [{"line": 1, "mine": "char Ida\n", "theirs": "char Ada\n"}]
    }
    assert (await host.request("save", choice=choice))["problem"] is None
    assert host.text == story.read_text() == lines + "set quay\nobj bell\n"


async def test_a_deleted_file_is_neither_recreated_nor_lost(live):
    live.path.unlink()
    await live.host.type_text("more")
    assert (await live.host.request("save"))["problem"]["code"] == "file_missing"
    assert not live.path.exists()
    assert (await live.host.request("save", choice="recreate"))["problem"] is None
    assert live.path.read_text() == STORY + "more"


async def test_renaming_keeps_the_room_and_its_invites(live):
    guest = await live.connect_guest()
    assert await live.host.request_error_code("rename", name="story") == "file_exists"
    assert await live.host.request_error_code("rename", name="../out") == "forbidden"
    await live.host.request("rename", name=f"new {live.path.stem}")
    renamed = live.path.with_name(f"new {live.path.name}")
    await guest.type_text("x")
    await wait_until(lambda: renamed.read_text() == STORY + "x" and guest.state["name"] == renamed.name)
    assert not live.path.exists()
    assert live.relay.open_document(renamed.name)["document"] == live.host.entry["document"]


def test_nothing_outside_the_directory_is_read_or_written(relay):
    secret = relay.directory.parent / "secret.trl"
    secret.write_text("char secret")
    (relay.directory / "link.trl").symlink_to(secret)
    (relay.directory / "up").symlink_to(secret.parent)
    (relay.directory / ".hidden.trl").write_text("")
    for name in ("../secret.trl", str(secret), "link.trl", "up/secret.trl", "up/new.trl", ".hidden.trl"):
        assert relay.http.post("/api/documents", json={"file": name}).status_code == 403
        assert relay.http.post("/api/files", json={"name": name}).status_code == 403
    for name, status in {
        "a\0.trl": 400,
        "notes.txt": 422,
        "absent.trl": 404,
        "x" * 300 + ".trl": 404,
    }.items():
        assert relay.http.post("/api/documents", json={"file": name}).status_code == status
    assert [file["file"] for file in relay.http.get("/api/files").json()["files"]] == ["story.trl"]
    assert not (secret.parent / "new.trl").exists()


async def test_a_story_swapped_for_a_link_is_not_followed(live, tmp_path):
    (outside := tmp_path / "outside.trl").write_text("char secret\n")
    live.path.unlink()
    live.path.symlink_to(outside)
    await live.host.type_text("x")
    assert (await live.host.request("save"))["problem"]["code"] == "forbidden"
    assert (live.host.text, outside.read_text()) == (STORY + "x", "char secret\n")


def test_new_files_never_replace_old_ones(relay):
    upload = base64.b64encode(b"char ida\r\n").decode()
    assert relay.post("/api/files", name="acts/one", content_base64=upload)["file"] == "acts/one.trl"
    assert relay.http.post("/api/files", json={"name": "acts/one.trl"}).status_code == 409
    assert (relay.directory / "acts/one.trl").read_bytes() == b"char ida\r\n"
    assert relay.http.post("/api/files", json={"name": "e", "example": "../primer.md"}).status_code == 404


async def test_guests_get_only_what_the_story_imports(live):
    cast, diary = (live.path.with_name(f"{live.path.stem}_{name}.trl") for name in ("cast", "diary"))
    cast.write_text("char tomas")
    diary.write_text("char secret")
    guest = await live.connect_guest()
    both = [cast.name, diary.name]
    assert (await live.host.request("files", paths=[cast.name, "../x.trl"]))["files"][
        cast.name
    ] == "char tomas"
    assert (await guest.request("files", paths=both))["files"] == {cast.name: "char tomas", diary.name: None}

    await guest.type_text(f'import "{diary.name}"')
    await guest.request("flush")
    result = await live.host.request("files", paths=both)
    assert (result["withheld"], result["files"][diary.name]) == ([diary.name], None)
    assert (await guest.request("files", paths=both, approve=both))["files"][diary.name] is None
    await live.host.request("files", paths=both, approve=[diary.name])
    assert (await guest.request("files", paths=both))["files"][diary.name] == "char secret"

    guest.messages.clear()
    cast.write_text("char thomas")
    await wait_until(lambda: guest.get_last_message("changed"))
    assert (await guest.request("files", paths=both))["files"][cast.name] == "char thomas"


async def test_a_guest_who_only_deletes_cannot_bring_in_a_file(live):
    live.path.with_name("diary.trl").write_text("char secret\n")
    await live.host.type_text('// import "diary.trl"\n', at=0)
    guest = await live.connect_guest()
    await wait_until(lambda: guest.text.startswith("// "))
    await guest.type_text("", at=0, delete=3)
    await guest.request("flush")
    assert (await live.host.request("files", paths=["diary.trl"]))["withheld"] == ["diary.trl"]
    assert (await guest.request("files", paths=["diary.trl"]))["files"] == {"diary.trl": None}


async def test_a_story_renamed_onto_a_deleted_one_is_not_shown_to_its_guests(live, connect):
    guest = await live.connect_guest()
    private = live.path.with_name(f"private-{live.path.name}")
    private.write_text("char secret\n")
    author = await connect(live.relay.open_document(private.name))
    live.path.unlink()
    await author.request("rename", name=live.path.name)
    assert await guest.wait_for_close() == Close.unavailable
    assert (guest.text, live.path.read_text()) == (STORY, "char secret\n")
