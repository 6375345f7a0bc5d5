"""Data stored by the first release opens whole. These tests use only the public protocol."""

from tests.mcp_client.assistants import connect_assistant
from tests.support.anchors import Anchors
from tests.support.waiting import wait_until
from troperoom_protocol.spans import Span


def select_recorded_fields(actual, recorded):
    """Return `actual` without the keys that `recorded` lacks, at any depth, so replies may gain fields."""
    if isinstance(actual, dict) and isinstance(recorded, dict):
        # A participant's colour is not stored.
        keys = [key for key in recorded if key in actual]
        return {
            k: recorded[k] if k == "color" else select_recorded_fields(actual[k], recorded[k]) for k in keys
        }
    if isinstance(actual, list) and isinstance(recorded, list) and len(actual) == len(recorded):
        return list(map(select_recorded_fields, actual, recorded, strict=True))
    return actual


def assert_matches(actual, recorded):
    assert select_recorded_fields(actual, recorded) == recorded


async def read_text(peer):
    await peer.request("flush")
    return peer.text


async def test_text_and_review_data_are_as_recorded(upgraded, host):
    expected = upgraded.expected
    assert host.text == expected["text"]
    assert host.entry["document"] == expected["entries"]["Host"]["document"]

    threads = (await host.request("list_comments", placed=True))["threads"]
    assert_matches(threads, expected["threads"])
    offsets = [Anchors(host.doc).resolve_span(Span(**thread["span"])) for thread in threads]
    assert sorted(host.text[start:end] for start, end in offsets) == ["", "Zoë 🎭", "market"]

    assert_matches((await host.request("list_proposals"))["proposals"], expected["proposals"])
    assert_matches((await host.request("list_activity"))["tasks"], expected["tasks"])
    assert_matches((await host.request("list_asks"))["asks"], expected["asks"])

    authors = await host.request("list_authors")
    assert authors["clients"].items() >= expected["authors"]["clients"].items()
    names = {writer["id"]: writer["name"] for writer in authors["writers"]}
    assert (
        names.items() >= {writer["id"]: writer["name"] for writer in expected["authors"]["writers"]}.items()
    )

    recorded_ids = [version["id"] for version in expected["versions"]]
    versions = [
        version | await host.request("read_version", id=version["id"])
        for version in (await host.request("list_versions"))["versions"]
        if version["id"] in recorded_ids
    ]
    assert_matches(versions, expected["versions"])


async def test_agent_edits_revert_and_the_open_proposal_is_accepted(upgraded, host, connect):
    text = upgraded.expected["text"]
    edits = [edit for task in upgraded.expected["tasks"] for edit in task["edits"]]
    assert sorted(bool(edit["reverted_by"]) for edit in edits) == [False, False, False, True]
    for edit in edits:
        was_reverted = bool(edit["reverted_by"])
        old, new = (edit["removed"], edit["added"]) if was_reverted else (edit["added"], edit["removed"])
        assert text.count(old) == 1
        await host.request("revert", positions=[edit["position"]], undo=was_reverted)
        assert await read_text(host) == text.replace(old, new)
        await host.request("revert", positions=[edit["position"]], undo=not was_reverted)
        assert await read_text(host) == text

    [proposal] = [one["id"] for one in upgraded.expected["proposals"] if one["status"] == "open"]
    decisions = await host.request("decide_proposals", ids=[proposal], decision="accept")
    assert decisions["decided"] == [proposal]
    text = text.replace("The bell rings.", "The bell is silent 🔕.")
    assert await read_text(host) == text
    await wait_until(lambda: upgraded.relay.story.read_bytes() == text.encode())

    host = await connect(upgraded.relay.restart().open_document())
    await host.request("revert", positions=[min(edit["position"] for edit in edits)])
    assert await read_text(host) == text.replace("sea_wall", "harbour")


async def test_tickets_links_and_agent_urls_keep_their_rights(upgraded, host, connect):
    relay, expected = upgraded.relay, upgraded.expected
    assert relay.token == expected["secrets"]["owner-token"]
    assert host.state["session"]["id"] == expected["session"]
    assert {invite["access"]: invite["link"] for invite in host.state["host"]["invites"]} == expected["links"]
    assert_matches(relay.http.get("/api/settings/agents").json(), expected["local_agent_permissions"])

    entries = expected["entries"]
    if upgraded.is_restored:
        assert await (await connect(entries["Mira"], wait=False)).wait_for_close() == 4414
        for entry in entries.values():
            entry["socket"] = entry["socket"].replace(entry["epoch"], host.entry["epoch"])
    assert (await connect(entries["Host"])).state["host"]
    assert await (await connect(entries["Removed"], wait=False)).wait_for_close() == 4411
    assert (
        await (await connect(entries["Tomas"])).request_error_code("add_comment", quote="quay", text="Hi")
        == "muted"
    )
    await host.request("serve")
    mira = await connect(entries["Mira"])
    await mira.type_text("// Back again\n")
    await wait_until(lambda: host.text == expected["text"] + "// Back again\n")
    assert (
        relay.join_session(expected["links"]["edit"], "Mira", device="device-secret-of-Mira")["participant"]
        == mira.id
    )

    reader = await connect(relay.join_session(expected["links"]["read"], "Reader"), wait=False)
    await wait_until(lambda: reader.state or reader.get_last_message("waiting"))
    if not reader.state:
        await host.request("decide", participant=reader.id, decision="admit")
    await wait_until(lambda: reader.text == host.text)
    assert not reader.state["can_write"]

    text = host.text
    async with connect_assistant(expected["agents"]["Muse"]["url"]) as muse:
        request = (await muse.call_json("trl_wait_for_request"))["request"]
        assert (request["instruction"], request["selection"]["text"]) == ("Who waves?", "Nobody waves.")
        await muse.call_json(
            "trl_edit", old="harbour", new="sea_wall", reason="Higher.", request_key="move-ida"
        )
        await muse.call_json("trl_insert", text="// Encore\n")
    async with connect_assistant(expected["agents"]["Quill"]["url"]) as quill:
        assert (await quill.call_json("trl_edit", old="Encore", new="Bis"))["status"] == "open"
    assert await read_text(host) == text + "// Encore\n"


async def test_unsaved_text_is_saved_and_an_encoding_is_preserved(upgraded, connect):
    relay = upgraded.relay
    text = "char ferryman\n// Only in the log 🌊\n"
    assert (await connect(relay.open_document("acts/unsaved.trl"))).text == text
    await wait_until(lambda: (relay.directory / "acts/unsaved.trl").read_bytes() == text.encode())

    host = await connect(relay.open_document("windows.trl"))
    assert host.text == "// Zoë’s café\nchar zoe\n// 5 €\n"
    await host.type_text("// déjà\n")
    data = host.text.replace("\n", "\r\n").encode("cp1252")
    await wait_until(lambda: (relay.directory / "windows.trl").read_bytes() == data)
