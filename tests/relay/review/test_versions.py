from tests.support.relay import STORY
from tests.support.waiting import wait_until
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_project.text.splices import Splice
from troperoom_relay.extensions.review import ReviewExtension
from troperoom_relay.extensions.review.version_retention import MAX_AUTOMATIC, select_densest_index
from troperoom_relay.extensions.review.versions import VersionHistory
from troperoom_relay.room.hub import Hub
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings
from troperoom_relay.storage.files.base import Account


async def list_versions(host):
    return (await host.request("list_versions"))["versions"]


async def test_a_version_is_saved_on_opening_and_for_each_name(live):
    [opened] = await wait_until(lambda: list_versions(live.host))
    mira = await live.connect_guest("Mira")
    await mira.type_text("// 🌊\n")
    await mira.request("flush")
    named = await live.host.request("keep_version", name="With waves")
    assert (named["writers"], named["lines"]) == (["Mira"], 8)
    assert await live.host.request("keep_version") == named
    assert await list_versions(live.host) == [named, opened]
    assert await live.host.request("read_version", id=opened["id"]) == {"text": STORY}
    assert await live.host.request("read_version", id=named["id"]) == {"text": STORY + "// 🌊\n"}
    await live.host.request("delete_version", id=named["id"])
    assert await live.host.request_error_code("read_version", id=named["id"]) == "not_found"


async def test_a_pause_in_the_writing_makes_a_version(tmp_path, monkeypatch):
    monkeypatch.setattr("troperoom_relay.extensions.review.versions._IDLE_SECONDS", 0.01)
    (tmp_path / "story.trl").write_text(STORY)
    settings, host = Settings(data_dir=tmp_path / ".data"), Account(id="host", name="Host")
    hub = Hub(Services(settings, tmp_path, get_starter_corpus_directory(), get_examples_directory()))
    hub.install_extensions([ReviewExtension(hub)])
    async with hub.running(), hub.open_room(await hub.get_document_id(host, "story.trl"), host) as room:
        history = room.get_extension_state(VersionHistory)
        await wait_until(lambda: history.versions)

        async def insert_comment(_text):
            return [Splice(0, 0, "// new\n")]

        await room.document.editor.edit_text(host.id, insert_comment)
        await wait_until(lambda: len(history.versions) == 2)
        assert [await history.read_text(version) for version in history.versions] == [
            STORY,
            "// new\n" + STORY,
        ]


async def test_only_the_host_can_access_versions(live):
    version, guest = await live.host.request("keep_version"), await live.connect_guest()
    assert await guest.request_error_code("list_versions") == "host_only"
    for method in ("read_version", "keep_version", "delete_version"):
        assert await guest.request_error_code(method, id=version["id"]) == "host_only"


async def test_automatic_versions_are_pruned_and_named_ones_remain(live):
    named = await live.host.request("keep_version", name="First")
    for _ in range(MAX_AUTOMATIC + 5):
        await live.host.type_text("x")
        last = await live.host.request("keep_version")
    retained = await list_versions(live.host)
    assert (len(retained), retained[0], retained[-1]) == (MAX_AUTOMATIC + 1, last, named)


def test_pruning_leaves_recent_versions_dense_and_old_ones_sparse():
    times = []
    for minute in range(0, 100_000, 10):
        times.append(minute * 60)
        if len(times) > MAX_AUTOMATIC:
            del times[select_densest_index(times)]
    assert times[0] == 0
    assert times[-5:] == list(range(times[-1] - 2400, times[-1] + 1, 600))
    assert sum(time < times[-1] / 2 for time in times) >= 3
