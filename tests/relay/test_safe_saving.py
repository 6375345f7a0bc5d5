"""Saving beside other programs, and on a disk that hangs."""

import asyncio
import os
import re
import signal
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.forked import run_forked
from tests.support.gated_disk import DiskGate
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_project.files import atomic, syscalls
from troperoom_relay.document.file_synchronizer import get_retry_seconds
from troperoom_relay.document.saved_text import split_into_chunks


@pytest.fixture
def gate(tmp_path):
    return DiskGate(tmp_path)


@pytest.fixture
def gated_story(gated_relay):
    (path := gated_relay.directory / "gated/story.trl").parent.mkdir()
    path.write_text(STORY)
    return path


@pytest.fixture
def gated_relay(make_relay, gate):
    return make_relay(launch=gate.launch).start()


def get_problem_code(peer):
    return (peer.get_last_message("save_status")["problem"] or {}).get("code")


async def start_conflict(relay, story, connect):
    story.write_text("char ida\nset quay\n")
    story.chmod(0o444)
    host = await connect(relay.open_document(story.name))
    await host.type_text("I", at=5, delete=1)
    await host.request("flush")
    (outside := story.with_suffix(".tmp")).write_text("char Ada\nset quay\n")
    outside.replace(story)
    await wait_until(lambda: get_problem_code(host) == "conflict")
    return host


async def test_a_choice_changes_only_the_lines_that_were_shown(shared_relay, story, connect):
    host = await start_conflict(shared_relay, story, connect)
    await host.request("show_conflict")
    await host.type_text("char one\nchar two\n", at=len("char Ida\n"))
    assert (await host.request("save", choice="theirs"))["problem"] is None
    assert story.read_text() == "char Ada\nchar one\nchar two\nset quay\n"


@pytest.mark.parametrize("changed_side", ["room", "file"])
async def test_a_choice_for_lines_that_have_changed_is_refused(shared_relay, story, connect, changed_side):
    host = await start_conflict(shared_relay, story, connect)
    shown = (await host.request("show_conflict"))["conflicts"]
    if changed_side == "room":
        await host.type_text(" [+Brave]", at=len("char Ida"))
    else:
        story.write_text("char Ada [+Brave]\nset quay\n")
    choice = "theirs" if changed_side == "room" else "mine"
    assert await host.request_error_code("save", choice=choice, shown=shown) == "conflict_changed"
    assert "[+Brave]" in host.text + story.read_text()


async def test_a_conflict_has_the_current_line_number(shared_relay, story, connect):
    story.write_text("// title\nchar ida\n")
    host = await connect(shared_relay.open_document(story.name))
    with story.open("r+") as writer:
        await host.type_text("I", at=len("// title\nchar "), delete=1)
        await host.type_text("// one\n// two\n", at=0)
        await host.request("flush")
        writer.write("// title\nchar Ada\n")
    assert [conflict["line"] for conflict in (await host.request("show_conflict"))["conflicts"]] == [4]


@pytest.mark.parametrize("written_length", [0, 30])
async def test_a_slow_writer_of_the_same_bytes_changes_nothing(live, written_length):
    await live.host.request("add_comment", quote="harbour", text="Which one?")
    position = (await live.host.request("flush"))["position"]
    with live.path.open("w") as writer:
        writer.write(STORY[:written_length])
        writer.flush()
        await wait_until(lambda: get_problem_code(live.host) == "file_busy" or live.host.text != STORY)
        assert (await live.host.request("flush"))["position"] == position
        await live.host.type_text("// in the gap\n", at=0)
        await live.host.request("flush")
        writer.write(STORY[written_length:])
    await wait_until(lambda: live.host.text == live.path.read_text() == "// in the gap\n" + STORY)
    await wait_until(lambda: not get_problem_code(live.host))


async def test_a_file_that_is_emptied_and_then_appended_to_is_not_read_in_between(live):
    def touch_until_noticed():
        os.utime(live.path)
        return get_problem_code(live.host) == "file_busy" or live.host.text != STORY

    position = (await live.host.request("flush"))["position"]
    live.path.write_text("")
    await wait_until(touch_until_noticed)
    with live.path.open("a") as writer:
        writer.write(STORY)
    assert (await live.host.request("save"))["position"] == position


async def test_a_restore_does_not_write_a_half_typed_line_into_the_newer_file(
    relay, make_relay, connect, tmp_path
):
    relay.story.chmod(0o444)
    host = await connect(relay.open_document())
    await host.type_text("char tom [+]")
    await host.request("flush")
    run_forked("backup", backup := tmp_path / "backup", "--data-dir", relay.data_dir)
    relay.story.chmod(0o644)
    await host.type_text("as [+Brave]\n", at=len(host.text) - 4, delete=4)
    await host.request("save")
    relay.stop()
    relay.data_dir = tmp_path / "restored"
    run_forked("backup", backup, "--restore", "--data-dir", relay.data_dir)
    host = await connect(relay.start().open_document())
    assert (await host.request("save"))["problem"] is None
    assert host.text == relay.story.read_text() == STORY + "char tomas [+Brave]\n"


async def test_a_program_that_opens_the_file_during_a_save_keeps_its_line(
    gated_relay, gated_story, gate, connect
):
    host = await connect(gated_relay.open_document("gated/story.trl"))
    gate.block("fsync")
    await host.type_text("// typed\n", at=0)
    await wait_until(lambda: gate.is_waiting("fsync"))
    with gated_story.open("a") as writer:
        gate.unblock("fsync")
        await host.request("save")
        writer.write("// appended\n")
    await wait_until(lambda: host.text == gated_story.read_text() == f"// typed\n{STORY}// appended\n")


async def test_no_line_is_lost_while_a_program_keeps_appending(live):
    def append_line(line):
        with live.path.open("a") as writer:
            writer.write(line)

    for number in range(12):
        await live.host.type_text(f"// typed {number}.\n", at=0)
        _, saving = await live.host.start_request("save")
        await asyncio.to_thread(append_line, f"// appended {number}.\n")
        await saving
    expected = sorted(f"// {verb} {number}." for verb in ("typed", "appended") for number in range(12))
    await wait_until(lambda: sorted(re.findall(r"//.*", live.path.read_text())) == expected)


@pytest.mark.parametrize("method", ["append", "rename"])
def test_a_write_in_the_instant_before_the_replacement_is_recovered(tmp_path, monkeypatch, method):
    (path := tmp_path / "story.trl").write_bytes(b"old\n")
    exchange_files = syscalls.exchange_files

    def exchange_after_other_write(first, second):
        if method == "append":
            with path.open("ab") as writer:
                writer.write(b"theirs\n")
        else:
            (other := tmp_path / "other").write_bytes(b"old\ntheirs\n")
            other.replace(path)
        return exchange_files(first, second)

    monkeypatch.setattr(syscalls, "exchange_files", exchange_after_other_write)
    result = atomic.replace_file(path, b"ours\n", b"old\n".__eq__)
    late_writes = [displaced.poll(is_last_poll=True) for displaced in result.displaced]
    assert list(filter(None, late_writes)) == [(b"old\n", b"old\ntheirs\n")]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("call_name", ["fsync", "stat", "open"])
async def test_a_hung_file_affects_only_its_own_story(gated_relay, gated_story, gate, connect, call_name):
    hung, other = (
        await connect(gated_relay.open_document("gated/story.trl")),
        await connect(gated_relay.open_document()),
    )
    gate.block(call_name)
    await hung.type_text("// kept\n")
    await wait_until(lambda: gate.is_waiting(call_name))
    await other.type_text("// saved\n")
    await wait_until(lambda: gated_relay.story.read_text() == STORY + "// saved\n")
    await wait_until(lambda: get_problem_code(hung) == "disk_timeout")
    assert get_problem_code(other) is None
    assert gated_relay.anonymous.get("/readyz").json()["stalled_rooms"] == 1
    assert len(gated_relay.http.get("/api/files").json()["files"]) == 2
    gated_relay.stop()
    gate.unblock(call_name)
    await connect(gated_relay.start().open_document("gated/story.trl"))
    assert gated_story.read_text() == STORY + "// kept\n"


async def test_a_save_that_finishes_after_its_timeout_is_not_merged_again(
    gated_relay, gated_story, gate, connect
):
    host = await connect(gated_relay.open_document("gated/story.trl"))
    gate.block("fsync")
    await host.type_text("// one")
    await wait_until(lambda: get_problem_code(host) == "disk_timeout")
    await host.type_text(" two\n")
    gate.unblock("fsync")
    await wait_until(lambda: gated_story.read_text() == STORY + "// one two\n" and not get_problem_code(host))


async def test_a_kill_during_a_save_leaves_no_temporary_file(gated_relay, gated_story, gate, connect):
    host = await connect(gated_relay.open_document("gated/story.trl"))
    gate.block("fsync")
    await host.type_text("// typed\n")
    await wait_until(lambda: gate.is_waiting("fsync"))
    gated_relay.stop(signal.SIGKILL)
    assert (list(gated_story.parent.iterdir()), gated_story.read_text()) == ([gated_story], STORY)


@pytest.mark.parametrize("deleted_length", [0, 20])
async def test_a_save_keeps_hard_links_together(live, deleted_length):
    (link := live.path.with_suffix(".link")).hardlink_to(live.path)
    await live.host.type_text("// typed\n", at=0, delete=deleted_length)
    assert (await live.host.request("save"))["problem"] is None
    assert (link.read_text(), link.samefile(live.path)) == ("// typed\n" + STORY[deleted_length:], True)


async def test_a_linked_file_that_a_kill_left_half_written_is_a_conflict(
    gated_relay, gated_story, gate, connect
):
    gated_story.with_suffix(".link").hardlink_to(gated_story)
    host = await connect(gated_relay.open_document("gated/story.trl"))
    gate.block("fsync")
    await host.type_text("// typed\n", at=0)
    await wait_until(lambda: gate.is_waiting("fsync"))
    gated_relay.stop(signal.SIGKILL)
    gate.unblock("fsync")
    gated_story.write_text(host.text[:40] + STORY[40:])
    host = await connect(gated_relay.start().open_document("gated/story.trl"))
    assert (host.text, get_problem_code(host)) == ("// typed\n" + STORY, "conflict")


@pytest.mark.parametrize(("stored_form", "typed_form"), [("NFD", "NFC"), ("NFC", "NFD")])
async def test_a_name_is_the_same_in_any_unicode_normalisation(relay, connect, stored_form, typed_form):
    stored, typed = (unicodedata.normalize(form, "café/zoë.trl") for form in (stored_form, typed_form))
    (relay.directory / stored).parent.mkdir()
    (relay.directory / stored).write_text("char zoe\n")
    host = await connect(relay.open_document())
    assert (await host.request("files", paths=[typed]))["files"] == {typed: "char zoe\n"}
    assert relay.http.post("/api/files", json={"name": typed}).status_code == 409
    assert await host.request_error_code("rename", name=typed) == "file_exists"


async def test_a_save_writes_about_the_size_of_the_story(relay, connect):
    def count_written_bytes():
        return int(re.search(r"wchar: (\d+)", Path(f"/proc/{relay.process.pid}/io").read_text())[1])

    relay.story.write_text("".join(f"// line {number} of a long story\n" for number in range(70_000)))
    host = await connect(relay.open_document())
    await host.type_text("// first\n")
    await host.request("save")
    before = count_written_bytes()
    await host.type_text("// top\n", at=0)
    await host.type_text("// bottom\n")
    await host.request("save")
    assert count_written_bytes() - before < 1.3 * relay.story.stat().st_size
    relay.stop()
    relay.story.write_text(host.text.replace("line 35000 ", "LINE 35000 "))
    assert (await connect(relay.start().open_document())).text == relay.story.read_text()


@given(st.lists(st.tuples(st.integers(0, 200_000), st.integers(0, 40_000), st.integers(0, 8000)), max_size=6))
def test_chunks_always_add_up_to_the_text(edits):
    text, chunks, stored = "", [], {}
    for step, (offset, deleted_length, number_count) in enumerate([(0, 0, 25_000), *edits]):
        inserted = "".join(f"{step}.{number}\n" for number in range(number_count))
        new_text = text[:offset] + inserted + text[offset + deleted_length :]
        chunks, new_chunks = split_into_chunks(text, chunks, new_text)
        text, stored = new_text, stored | new_chunks
        assert "".join(stored[key] for key, _ in chunks) == text


def test_the_delay_between_failing_saves_doubles_up_to_a_limit():
    assert [get_retry_seconds(count, 0.5) for count in range(1, 8)] == [2, 4, 8, 16, 32, 32, 32]
    assert [get_retry_seconds(count, 10) for count in (1, 2, 3, 100)] == [10, 20, 40, 160]
