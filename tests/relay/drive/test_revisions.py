"""What saving does to a file's version history in Drive."""

import pytest

from tests.relay.drive.conftest import start_in_drive_mode
from tests.support.relay import STORY, Relay
from tests.support.waiting import wait_until
from troperoom_relay.storage.files.drive.history import PIN_BUDGET

OUTSIDE = "// from elsewhere\n"


@pytest.fixture(scope="module")
def manual_relay(google, tmp_path_factory):
    """A relay that calls Drive only when a host opens, saves or closes a story."""
    relay = Relay(tmp_path_factory.mktemp("manual_relay"))
    yield start_in_drive_mode(relay, google, poll_seconds=600, quiet_seconds=600, check_seconds=50)
    relay.close()
    assert "Traceback" not in relay.log, relay.log


@pytest.fixture
def open_story(google, manual_relay, person, connect):
    """`await open_story()` returns the host's peer and a file with that many revisions."""

    async def open_story(pinned_count=0, unpinned_count=1):
        owner = person("Olga", manual_relay)
        file = google.add_file(owner.user, None)
        for index in range(pinned_count + unpinned_count):
            revision = file.write(STORY)
            if index < pinned_count:
                file.pinned.add(revision)
        return await connect(owner.open_document(file)), file

    return open_story


async def save_lines(host, count=1, **params):
    for index in range(count):
        await host.type_text(f"// line {index}\n")
        status = await host.request("save", **params)
    return status


async def test_more_saves_than_drive_keeps_purge_no_revision_of_the_users(open_story):
    host, file = await open_story(unpinned_count=100)
    expected = set(file.revision_ids)
    await save_lines(host, 2)
    expected |= {file.write(OUTSIDE + file.text), file.write(OUTSIDE + file.text)}
    status = await save_lines(host, 101)
    assert (status["problem"], status["warning"], file.text) == (None, None, host.text)
    file.expire_revisions()
    assert set(file.revision_ids) == expected | {file.revision}


async def test_without_free_pins_the_relay_deletes_only_its_own_saves(open_story):
    host, file = await open_story(pinned_count=200, unpinned_count=95)
    expected = set(file.revision_ids)
    status = await save_lines(host, 8)
    assert (status["problem"], status["warning"]["code"]) == (None, "revision_not_pinned")
    assert expected < set(file.revision_ids) and file.text == host.text
    assert (await host.request("save", choice="dismiss_warning"))["warning"] is None
    assert (await save_lines(host))["warning"] is None


async def test_a_save_that_the_user_pinned_is_never_deleted(open_story):
    host, file = await open_story(pinned_count=190, unpinned_count=10)
    await save_lines(host, 2)
    file.pinned.add(favourite := file.revision_ids[-2])
    await save_lines(host, 3)
    assert favourite in file.revision_ids
    assert len(file.pinned) < 200


async def test_a_save_that_would_purge_a_revision_waits_for_the_host(open_story):
    host, file = await open_story(pinned_count=200, unpinned_count=100)
    expected = file.revision_ids
    assert (await save_lines(host))["problem"]["code"] == "history_full"
    assert file.revision_ids == expected
    assert (await host.request("save", choice="allow_purge"))["problem"] is None
    assert (await save_lines(host, 2))["problem"] is None
    assert file.text == host.text


async def test_each_session_pins_what_it_found_without_using_up_the_pins(google, own_relay, person, connect):
    owner = person("Olga", relay := own_relay(poll_seconds=600, quiet_seconds=600))
    file = google.add_file(owner.user, None)
    for _ in range(PIN_BUDGET - 2):
        file.pinned.add(file.write(STORY))
    users_revisions, found_at_opening = set(file.pinned), []
    await save_lines(await connect(owner.open_document(file)))
    for _ in range(3):
        relay.restart()
        found_at_opening.append(file.revision)
        await save_lines(await connect(owner.open_document(file)), 2)
        assert found_at_opening[-1] in file.pinned
    assert file.pinned == users_revisions | set(found_at_opening[1:])


async def test_a_change_that_a_save_overwrote_is_pinned_and_merged(open_story):
    host, file = await open_story()
    overwritten = []
    file.before_upload = lambda: overwritten.append(file.write(OUTSIDE + STORY))
    assert (await save_lines(host))["warning"] is None
    assert file.text == OUTSIDE + STORY + "// line 0\n"
    assert overwritten[0] in file.pinned


@pytest.mark.parametrize(
    ("method", "failure", "code"),
    [
        ("get", (403, "cannotDownloadRevision"), "change_not_merged"),
        ("get", (404, "notFound"), "change_not_merged"),
        ("update", (400, "badRequest"), "change_not_merged"),
        ("list", (403, "insufficientFilePermissions"), "revision_not_pinned"),
    ],
)
async def test_saving_goes_on_after_a_refused_revision(open_story, method, failure, code):
    host, file = await open_story()
    file.revision_failures[method] = failure
    file.before_upload = lambda: file.write(OUTSIDE + STORY)
    status = await save_lines(host, 3)
    assert (status["problem"], status["warning"]["code"], file.text) == (None, code, host.text)
    assert (OUTSIDE + STORY).encode() in [data for _, data, _ in file.revisions]


async def test_nothing_is_uploaded_while_an_outage_keeps_a_revision_from_being_pinned(open_story):
    host, file = await open_story()
    file.revision_failures["update"] = (503, "backendError")
    assert (await save_lines(host))["problem"]["code"] == "drive_unavailable"
    assert file.text == STORY
    file.revision_failures.clear()
    assert (await host.request("save"))["problem"] is None
    assert file.pinned == {file.revision_ids[0]}


async def test_autosaves_are_spaced_but_save_now_and_closing_are_not(own_relay, host_story):
    story = await host_story(own_relay(save_seconds=600))
    host, file = story.host, story.file
    await host.type_text("// one\n")
    await wait_until(lambda: file.text == host.text)
    await host.type_text("// two\n")
    # Each merge takes a poll, so two of them outlast the pause after which typing would be saved.
    for count in (1, 2):
        file.write(OUTSIDE + file.text)
        await wait_until(lambda count=count: host.text.count(OUTSIDE) == count)
    assert "// two" not in file.text
    await host.request("save")
    assert "// two" in file.text
    await host.type_text("// three\n")
    await host.request("flush")
    await host.abort_connection()
    await wait_until(lambda: "// three" in file.text)


async def test_the_quota_cost_of_a_save_is_as_documented(google, open_story):
    host, _ = await open_story()
    user = google.users[-1]
    user.has_short_pages = False
    await save_lines(host)
    before = user.quota_units
    await save_lines(host)
    # The look for outside changes costs 5 unless a recent answer serves it, as does an access check.
    assert 155 <= user.quota_units - before <= 165
