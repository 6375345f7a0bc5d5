"""Drive's paged lists, and its errors that are neither load nor a denial."""

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_relay.document.backoff import add_jitter


def test_every_page_of_stories_is_listed(google, person):
    olga = person("Olga")
    expected = [google.add_file(olga.user, STORY, f"{index}.trl").name for index in range(130)]
    assert [entry["name"] for entry in olga.http.get("/api/files").json()["files"]] == expected


async def test_an_import_on_a_later_page_is_found(google, hosted):
    user = hosted.owner.user
    for _ in range(3):
        google.add_file(user, "secret", "cast.trl", no_ai_for={user})
    google.add_file(user, "char ida\n", "cast.trl")
    imported = await hosted.host.request("files", paths=["cast.trl"], approve=["cast.trl"])
    assert imported["files"] == {"cast.trl": "char ida\n"}


async def test_a_disabled_api_is_reported_and_closes_no_connection(hosted):
    hosted.owner.user.is_api_enabled = False
    error = hosted.owner.http.get("/api/files").json()["error"]
    assert error["code"] == "drive_api_disabled"
    assert "Google Drive API is not enabled" in error["message"]
    await wait_until(lambda: hosted.host.get_last_message("save_status")["problem"] == error)
    await hosted.host.type_text("kept")
    hosted.owner.user.is_api_enabled = True
    await hosted.host.request("save")
    assert hosted.file.text == STORY + "kept"


async def test_an_exhausted_daily_quota_is_named(hosted):
    hosted.file.failure = (403, "dailyLimitExceeded")
    problem = await wait_until(lambda: hosted.host.get_last_message("save_status")["problem"])
    assert "daily quota" in problem["message"]


@pytest.mark.parametrize("seconds", [10, 160])
def test_retries_are_spread_out(seconds):
    delays = {add_jitter(seconds) for _ in range(50)}
    assert len(delays) > 1
    assert all(0.75 * seconds <= delay <= 1.25 * seconds for delay in delays)
