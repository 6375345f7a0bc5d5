"""Another program's save continues a story whatever it writes. A deletion ends it."""

import subprocess
import sys

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_project.files.syscalls import get_file_id
from troperoom_relay.storage.files.name_history import NameHistory

REWRITE = "char zed [+Mentor]\nzed @ home\n"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify and GNU sed")


def run_shell(relay, command):
    subprocess.run(["sh", "-c", command, "sh", REWRITE], cwd=relay.directory, check=True)


@pytest.mark.parametrize("was_saved", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/ida/ines/g story.trl",
        r"sed -i.bak 's/[a-z]\+/&_2/g' story.trl",
        r"sed -i 's/[a-z]/\U&/g' story.trl && sed -i 1d story.trl",
        'printf %s "$1" > .story.tmp && mv .story.tmp story.trl',
        'mv story.trl story.trl~ && printf %s "$1" > story.trl && rm story.trl~',
    ],
)
async def test_a_save_that_rewrites_the_story_keeps_its_guests(relay, start_live_session, command, was_saved):
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    if was_saved:
        await live.host.type_text("// saved\n")
        await live.host.request("save")
    run_shell(relay, command)
    assert relay.open_document()["document"] == live.host.entry["document"]
    await wait_until(lambda: guest.text == relay.story.read_text())


async def test_a_name_changed_while_the_relay_is_stopped_keeps_the_story(relay):
    document = relay.open_document()["document"]
    relay.stop()
    run_shell(relay, "sed -i s/ida/ines/g story.trl")
    assert relay.start().open_document()["document"] == document


@pytest.mark.parametrize(
    "command",
    [
        'rm story.trl && printf %s "$1" > .story.tmp && mv .story.tmp story.trl',
        'printf %s "$1" > .story.tmp && rm story.trl && mv .story.tmp story.trl',
        'printf %s "$1" > diary.trl && mv diary.trl story.trl',
        'printf %s "$1" > ../diary && mv ../diary story.trl',
        'mv story.trl old.trl && printf %s "$1" > story.trl',
        'mv story.trl story.trl.old && printf %s "$1" > story.trl',
    ],
)
async def test_another_story_under_the_name_is_private(relay, start_live_session, command):
    live = await start_live_session(relay)
    run_shell(relay, command)
    assert relay.open_document()["document"] != live.host.entry["document"]
    assert (await (await live.connect_guest()).request("read"))["text"] == STORY


@pytest.mark.parametrize(("absence_seconds", "is_deleted"), [(1, False), (3, True)])
def test_a_long_absence_is_a_deletion(tmp_path, absence_seconds, is_deleted):
    def observe_path(path):
        return history.observe_file(path, get_file_id(path))

    now = 0
    history, path, other_path = NameHistory(lambda: now), tmp_path / "story.trl", tmp_path / "other.trl"
    path.write_text(STORY)
    other_path.write_text(REWRITE)
    [first_id] = observe_path(path).saved_over
    path.rename(tmp_path / "trash")
    observe_path(other_path)  # Applies the queued events.
    now = absence_seconds
    path.write_text(STORY + REWRITE)
    assert observe_path(path) == ((get_file_id(path),), (first_id,) if is_deleted else ())


@pytest.mark.parametrize("operation", ["create", "rename"])
async def test_the_old_link_opens_at_once_after_studio_reuses_the_name(
    relay, start_live_session, connect, operation
):
    live = await start_live_session(relay)
    relay.story.unlink()
    await live.host.request("save")
    relay.post("/api/files", name="story" if operation == "create" else "other")
    if operation == "rename":
        await (await connect(relay.open_document("other.trl"))).request("rename", name="story.trl")
    assert (await connect(relay.join_session(live.invite))).text == STORY


def test_a_file_that_returns_after_a_long_absence_was_not_deleted(tmp_path):
    now = 0
    history, path = NameHistory(lambda: now), tmp_path / "story.trl"
    path.write_text(STORY)
    history.observe_file(path, file_id := get_file_id(path))
    history.observe_file(moved_path := path.rename(tmp_path / "trash"), file_id)
    now = 60
    assert history.observe_file(moved_path.rename(path), file_id).deleted == ()
