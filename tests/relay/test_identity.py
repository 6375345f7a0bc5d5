"""A document follows its file, and a new file under an old name inherits nothing."""

import base64
import shutil
import signal
import subprocess

import pytest

from tests.support.forked import run_forked
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_relay.storage.identity.similarity import is_revision_of

PRIVATE = "char zed [+Protagonist]\n\nscene diary {\n  beat 1 {\n    zed @ home\n  }\n}\n"


async def start_commented_session(relay, start_live_session, file="story.trl"):
    live = await start_live_session(relay, file)
    await live.host.request("add_comment", quote="harbour", text="Which one?")
    await live.host.request("keep_version", name="First draft")
    return live


async def read_history(peer):
    """Return the number of comment threads, and the names of the named versions."""
    threads = (await peer.request("list_comments"))["threads"]
    versions = (await peer.request("list_versions"))["versions"]
    return len(threads), [version["name"] for version in versions if version["name"] == "First draft"]


async def wait_until_closed(live):
    await live.host.abort_connection()
    await wait_until(lambda: live.relay.anonymous.get("/readyz").json()["rooms"] == 0)


async def leave_room(live, room_state):
    if room_state == "closed":
        await wait_until_closed(live)
    elif room_state == "stopped":
        live.relay.stop()


def list_missing(relay):
    return relay.http.get("/api/files").json()["missing"]


@pytest.mark.parametrize("room_state", ["open", "closed", "stopped"])
@pytest.mark.parametrize("first_visitor", ["host", "guest"])
async def test_comments_history_and_links_follow_a_move(
    relay, start_live_session, connect, room_state, first_visitor
):
    live = await start_commented_session(relay, start_live_session)
    await live.host.type_text("// saved\n")
    await live.host.request("save")
    await leave_room(live, room_state)
    (moved := relay.directory / "acts/one.trl").parent.mkdir()
    relay.story.rename(moved)
    if room_state == "stopped":
        relay.start()
    if first_visitor == "host":
        relay.open_document("acts/one.trl")
    guest = await connect(relay.join_session(live.invite))
    await guest.type_text("// after\n")
    await wait_until(
        lambda: moved.read_text() == STORY + "// saved\n// after\n" and guest.state["name"] == "one.trl"
    )
    assert await read_history(await connect(relay.open_document("acts/one.trl"))) == (1, ["First draft"])
    assert not relay.story.exists()


@pytest.mark.parametrize("is_other_disk", [False, True])
async def test_documents_follow_a_moved_directory(relay, start_live_session, connect, is_other_disk):
    live = await start_commented_session(relay, start_live_session)
    relay.stop()
    relay.target = relay.directory.with_name("moved")
    if is_other_disk:
        shutil.copytree(relay.directory, relay.target)
        shutil.rmtree(relay.directory)
    else:
        relay.directory.rename(relay.target)
    assert (await connect(relay.start().join_session(live.invite))).text == STORY
    assert await read_history(await connect(relay.open_document())) == (1, ["First draft"])


async def test_two_files_that_swap_names_keep_their_documents(relay, start_live_session):
    (other := relay.directory / "other.trl").write_text(PRIVATE)
    first, second = await start_live_session(relay), await start_live_session(relay, "other.trl")
    relay.story.rename(spare := relay.directory / "spare")
    other.rename(relay.story)
    spare.rename(other)
    assert relay.open_document("other.trl")["document"] == first.host.entry["document"]
    assert relay.open_document()["document"] == second.host.entry["document"]
    assert (first.host.text, second.host.text) == (STORY, PRIVATE)


async def test_a_restored_backup_finds_its_stories_at_another_path(
    relay, make_relay, start_live_session, connect, tmp_path
):
    await start_commented_session(relay, start_live_session)
    run_forked("backup", backup := tmp_path / "backup", "--data-dir", relay.data_dir)
    restored = make_relay()
    run_forked("backup", backup, "--restore", "--data-dir", restored.data_dir)
    assert await read_history(await connect(restored.start().open_document())) == (1, ["First draft"])


async def test_a_copy_is_a_document_of_its_own(relay, start_live_session, connect):
    live = await start_commented_session(relay, start_live_session)
    shutil.copy2(relay.story, relay.directory / "copy.trl")
    copy = await connect(relay.open_document("copy.trl"))
    assert (await read_history(copy), copy.state["host"]["earlier_documents"]) == ((0, []), [])
    assert relay.open_document()["document"] == live.host.entry["document"]


@pytest.mark.parametrize("room_state", ["open", "open and told", "closed", "stopped"])
async def test_a_new_file_under_an_old_name_is_clean_and_private(
    relay, start_live_session, connect, room_state
):
    live = await start_commented_session(relay, start_live_session)
    agent = relay.post("/api/agents", name="Muse")
    relay.http.put(
        f"/api/sessions/{live.id}/agents/{agent['id']}", json={"access": "edit"}
    ).raise_for_status()
    await leave_room(live, room_state)
    relay.story.unlink()
    if room_state == "open and told":
        await wait_until(lambda: live.host.get_last_message("save_status")["problem"])
    relay.story.write_text(PRIVATE)
    if room_state == "stopped":
        relay.start()
    guest = await connect(relay.join_session(live.invite))
    await guest.type_text("// from the old link\n")
    await wait_until(lambda: guest.get_last_message("save_status")["problem"])
    assert "zed" not in (await guest.request("read"))["text"]
    host = await connect(relay.open_document())
    assert (host.text, relay.story.read_text(), await read_history(host)) == (PRIVATE, PRIVATE, (0, []))
    assert (host.state["session"], host.state["host"]["agents"]) == (None, [])


async def test_a_story_made_in_studio_inherits_nothing_even_with_the_same_text(
    relay, start_live_session, connect
):
    live = await start_commented_session(relay, start_live_session)
    relay.story.unlink()
    relay.post("/api/files", name="story", content_base64=base64.b64encode(STORY.encode()).decode())
    host = await connect(relay.open_document())
    assert host.entry["document"] != live.host.entry["document"]
    assert (await read_history(host), host.state["session"]) == ((0, []), None)


@pytest.mark.parametrize("room_state", ["open", "stopped"])
async def test_an_atomic_save_and_a_git_checkout_are_the_same_document(
    relay, start_live_session, connect, room_state
):
    def run_git(*args):
        identity = ["-c", "user.name=Ida", "-c", "user.email=ida@example.org"]
        subprocess.run(["git", *identity, *args], cwd=relay.directory, check=True, capture_output=True)

    async def reopen_after(change):
        if room_state == "stopped":
            relay.stop()
        change()
        host = await connect((relay.start() if room_state == "stopped" else relay).open_document())
        assert host.entry["document"] == live.host.entry["document"]
        await wait_until(lambda: host.text == relay.story.read_text())
        return host

    def save_atomically():
        (temporary := relay.directory / "story.trl~").write_text(STORY.replace("quay", "pier"))
        temporary.replace(relay.story)

    for args in (["init"], ["add", "."], ["commit", "-m", "First"]):
        run_git(*args)
    live = await start_commented_session(relay, start_live_session)
    host = await reopen_after(save_atomically)
    await host.type_text(PRIVATE, at=0, delete=len(host.text))
    await host.request("save")
    assert (await reopen_after(lambda: run_git("checkout", "--", "story.trl"))).text == STORY


@pytest.mark.parametrize("is_continuation", [True, False])
async def test_the_host_decides_an_uncertain_match(relay, start_live_session, connect, is_continuation):
    live = await start_commented_session(relay, start_live_session)
    earlier_id, text = live.host.entry["document"], STORY + "char tomas\n"
    relay.stop()
    (relay.directory / "final.trl").write_text(text)
    relay.story.unlink()
    host = await connect(relay.start().open_document("final.trl"))
    assert [(d["document"], d["path"]) for d in host.state["host"]["earlier_documents"]] == [
        (earlier_id, "story.trl")
    ]
    guest = await connect(relay.join_session(live.invite))
    assert guest.text == STORY
    entry = relay.post(
        "/api/documents", file="final.trl", continues=earlier_id if is_continuation else "none"
    )
    host = await connect(entry)
    assert (host.text, host.state["host"]["earlier_documents"]) == (text, [])
    assert await read_history(host) == ((1, ["First draft"]) if is_continuation else (0, []))
    assert (await guest.request("read"))["text"] == (text if is_continuation else STORY)
    assert [entry["name"] for entry in list_missing(relay)] == ([] if is_continuation else ["story.trl"])


async def test_a_document_that_has_a_file_cannot_be_continued_by_another(relay):
    (relay.directory / "other.trl").write_text(PRIVATE)
    body = {"file": "other.trl", "continues": relay.open_document()["document"]}
    assert relay.http.post("/api/documents", json=body).status_code == 404


@pytest.mark.parametrize("is_name_taken", [False, True])
async def test_a_room_without_a_file_is_listed_and_can_be_recreated(
    relay, start_live_session, connect, is_name_taken
):
    relay.story.chmod(0o600)
    live = await start_commented_session(relay, start_live_session)
    relay.story.unlink()
    await live.host.type_text("// unsaved\n")
    await live.host.request("flush")
    if is_name_taken:
        relay.post("/api/files", name="story")
    [entry] = list_missing(relay.restart(signal.SIGKILL))
    host = await connect(relay.open_document(entry["file"]))
    assert (await host.request("save", choice="recreate"))["problem"] is None
    path = relay.directory / ("story (recovered).trl" if is_name_taken else "story.trl")
    assert (path.read_text(), path.stat().st_mode & 0o777) == (STORY + "// unsaved\n", 0o600)
    assert await read_history(await connect(relay.open_document(path.name))) == (1, ["First draft"])
    assert list_missing(relay) == []


@pytest.mark.parametrize("shares_data_directory", [False, True])
async def test_a_second_relay_names_the_first(relay, make_relay, connect, shares_data_directory):
    second = make_relay()
    second.target = relay.directory
    if shares_data_directory:
        second.data_dir = relay.data_dir
    host = await connect(relay.open_document())
    response = second.start().http.post("/api/documents", json={"file": "story.trl"})
    assert response.status_code == 409
    assert relay.url in response.json()["error"]["message"]
    await host.type_text("// still here\n")
    assert (await host.request("save"))["problem"] is None
    (relay.directory / "other.trl").write_text(PRIVATE)
    assert (await connect(second.open_document("other.trl"))).text == PRIVATE
    relay.stop(signal.SIGKILL)
    assert (await connect(second.open_document())).text == STORY + "// still here\n"


@pytest.mark.parametrize(
    ("text", "is_revision"),
    [
        (STORY.replace("  ", "\t"), True),
        (STORY + PRIVATE * 3, True),
        (STORY.replace("harbour", "home"), True),
        ("char ida [+Protagonist]\n", True),
        ("char ida [+Protagonist]\nchar secret\n", False),
        (PRIVATE, False),
        ('import "trl/prelude.trl"\n\nbeat 1 {\n}\n', False),
        ("", False),
    ],
)
def test_a_revision_is_known_by_its_own_lines_and_not_by_boilerplate(text, is_revision):
    assert is_revision_of('import "trl/prelude.trl"\n' + STORY, text) == is_revision
