"""The host names an encoding once. The relay neither guesses nor changes one."""

import base64

import pytest

from tests.support.waiting import wait_until

RUSSIAN = "char ida\n// Привет, мир\n"


async def test_an_ambiguous_file_opens_once_its_encoding_is_named(relay, connect):
    relay.story.write_bytes(data := RUSSIAN.encode("cp1251"))
    error = relay.http.post("/api/documents", json={"file": "story.trl"}).json()["error"]
    assert error["code"] == "encoding_required"
    assert "line 2 has the byte 0xCF" in error["message"]
    assert base64.b64decode(relay.http.get("/api/files?content=story.trl").json()["content_base64"]) == data
    for encoding, status in {"klingon": 400, "euc-jp": 422}.items():
        response = relay.http.post("/api/documents", json={"file": "story.trl", "encoding": encoding})
        assert response.status_code == status
    host = await connect(relay.post("/api/documents", file="story.trl", encoding="windows-1251"))
    await host.type_text("// Пока\n")
    await host.request("save")
    assert relay.story.read_bytes() == (RUSSIAN + "// Пока\n").encode("cp1251")
    relay.stop()
    relay.story.write_bytes((RUSSIAN + "// Да\n").encode("cp1251"))
    assert (await connect(relay.start().open_document())).text == RUSSIAN + "// Да\n"


def test_only_served_files_can_be_previewed(relay):
    (relay.directory.parent / "secret.trl").write_text("char secret")
    assert relay.http.get("/api/files?content=../secret.trl").status_code == 403
    assert relay.anonymous.get("/api/files?content=story.trl").status_code == 401


async def test_an_added_file_needs_its_encoding(relay, connect):
    upload = {"name": "added", "content_base64": base64.b64encode(RUSSIAN.encode("cp1251")).decode()}
    assert relay.http.post("/api/files", json=upload).status_code == 422
    relay.post("/api/files", **upload, encoding="windows-1251")
    assert (await connect(relay.open_document("added.trl"))).text == RUSSIAN


@pytest.mark.parametrize(("choice", "last_line"), [("mine", ""), ("theirs", "// caf\ufffd\n")])
async def test_bytes_that_no_longer_decode_are_a_conflict(shared_relay, story, connect, choice, last_line):
    story.write_text("char Zoë\n")
    host = await connect(shared_relay.open_document(story.name))
    story.write_bytes(data := "char Zoë\n".encode() + b"// caf\xe9\n")
    await host.type_text("// →\n", at=0)
    problem = (await host.request("save"))["problem"]
    assert problem["code"] == "conflict"
    assert "line 2 has the byte 0xE9" in problem["message"]
    assert (host.text, story.read_bytes()) == ("// →\nchar Zoë\n", data)
    assert (await host.request("save", choice=choice))["problem"] is None
    assert story.read_text() == "// →\nchar Zoë\n" + last_line


async def test_a_file_saved_in_another_encoding_is_read_when_the_host_names_it(shared_relay, story, connect):
    story.write_text(RUSSIAN)
    host = await connect(shared_relay.open_document(story.name))
    story.write_bytes((RUSSIAN + "// Да\n").encode("cp1251"))
    assert (await host.request("save"))["problem"]["code"] == "conflict"
    assert await host.request_error_code("save", encoding="klingon") == "bad_request"
    assert (await host.request("save", encoding="windows-1251"))["problem"] is None
    assert host.text == RUSSIAN + "// Да\n"


async def test_text_that_does_not_fit_is_converted_only_when_the_host_agrees(shared_relay, story, connect):
    story.write_bytes(data := "char Zoë\r\n".encode("cp1252"))
    host = await connect(shared_relay.post("/api/documents", file=story.name, encoding="windows-1252"))
    await host.type_text("// →\n")
    problem = (await host.request("save"))["problem"]
    assert (problem["code"], story.read_bytes()) == ("text_does_not_fit", data)
    assert "line 2 has →" in problem["message"]
    assert (await host.request("save", choice="convert"))["problem"] is None
    await host.type_text("// é\n")
    await host.request("save")
    assert story.read_bytes() == "char Zoë\r\n// →\r\n// é\r\n".encode()


@pytest.mark.parametrize("suffix", [".trl", ".yml"])
async def test_an_import_that_cannot_be_decoded_says_so(live, suffix):
    (cast := live.path.with_name(f"cast-{live.path.stem}{suffix}")).write_bytes(RUSSIAN.encode("cp1251"))
    await live.host.request("files", paths=[cast.name, "absent.trl"])
    [unreadable] = await wait_until(lambda: live.host.state["host"]["unreadable_imports"])
    assert f"{cast.name} cannot be read as text: line 2" in unreadable["problem"]["message"]
    await live.host.request("files", paths=[], encodings={cast.name: "windows-1251"})
    assert (await live.host.request("files", paths=[cast.name]))["files"] == {cast.name: RUSSIAN}
    await wait_until(lambda: not live.host.state["host"]["unreadable_imports"])


@pytest.mark.parametrize(
    ("encoding", "character"), [("euc-jp", "¥"), ("shift_jis", "¢"), ("iso-2022-jp", "\x1b")]
)
async def test_a_character_that_would_read_back_as_another_is_not_saved(relay, connect, encoding, character):
    host = await connect(relay.post("/api/documents", file="story.trl", encoding=encoding))
    before = relay.story.read_bytes()
    await host.type_text(f"// {character}(Z\n")
    problem = (await host.request("save"))["problem"]
    assert (problem["code"], relay.story.read_bytes()) == ("text_does_not_fit", before)
    assert f"line 8 has {character}" in problem["message"]
