import asyncio

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_mcp.tools.catalogue import get_transport_tools

ACCEPT = {"accept": "application/json, text/event-stream"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.mark.parametrize(("mode", "protocol"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_tool_list_is_constant_and_each_error_names_its_cause(live, new_agent, mode, protocol):
    agent = new_agent(live, access=None)
    async with agent.open_client(mode) as muse:
        assert muse.client.protocol_version == protocol
        listed = (await muse.client.list_tools()).tools
        assert [tool.name for tool in listed] == list(get_transport_tools("web"))
        writers = {tool.name for tool in listed if not tool.annotations.read_only_hint}
        assert {"trl_edit", "trl_insert", "trl_wait_for_request"} <= writers
        assert not writers & {"trl_read_document", "trl_validate"}
        assert "press Connect" in await muse.call_error("trl_read_document")
        agent.connect(live, "read")
        assert await muse.call_text("trl_read_document") == STORY
        assert await muse.call_error_code("trl_insert", text="x") == "read_only"
        agent.connect(live, "edit")
        await muse.call_json("trl_insert", text="x")
        agent.connect(live, "read")
        assert await muse.call_error_code("trl_insert", text="y") == "read_only"
        assert await muse.call_text("trl_read_document") == STORY + "x"


async def test_the_secret_is_returned_once_and_never_stored(relay, start_live_session, new_agent):
    agent = new_agent(await start_live_session(relay))
    secret = agent.url.rpartition("/")[2]
    async with agent.open_client() as muse:
        await muse.call_json("trl_insert", text="x")
        await muse.call_error("trl_edit")
    relay.anonymous.post(agent.url, content="not json", headers=ACCEPT | {"content-type": "application/json"})
    relay.anonymous.get(f"/.well-known/oauth-protected-resource/mcp/{secret}")
    listing = relay.http.get("/api/agents")
    assert [(a["name"], a["stories"]) for a in listing.json()["agents"]] == [("Muse", ["story.trl"])]
    await asyncio.to_thread(relay.stop)
    stored = b"".join(path.read_bytes() for path in relay.data_dir.rglob("*") if path.is_file())
    assert agent.id.encode() in stored
    assert secret.encode() not in stored + listing.content + relay.log.encode()


async def test_the_secret_works_as_a_bearer(live, agent):
    url, _, secret = agent.url.rpartition("/")
    async with (
        httpx2.AsyncClient(
            headers={"authorization": f"Bearer {secret}"}, trust_env=False, timeout=WAIT_TIMEOUT_SECONDS
        ) as http,
        connect_assistant(streamable_http_client(url, http_client=http)) as muse,
    ):
        assert await muse.call_text("trl_read_document") == STORY


async def test_other_secrets_are_rejected(live, agent):
    relay, secret = live.relay, agent.url.rpartition("/")[2]

    def post_ping(url, **headers):
        return relay.anonymous.post(url, json=PING, headers=ACCEPT | headers).status_code

    assert post_ping(agent.url) == 200
    assert post_ping(agent.url + "x") == post_ping(f"/mcp/{agent.id}") == 404
    assert post_ping("/mcp") == post_ping("/mcp", authorization=f"Bearer {relay.token}") == 401
    assert post_ping(agent.url, origin="https://elsewhere.example") == 403
    for path in ("/api/files", "/api/agents"):
        assert relay.anonymous.get(path, headers={"authorization": f"Bearer {secret}"}).status_code == 401
    assert relay.http.delete(f"/api/agents/{agent.id}").status_code == 200
    assert post_ping(agent.url) == 404
    await wait_until(lambda: live.host.state["host"]["agents"] == [])


@pytest.mark.parametrize("suffix", ["/", "//"])
async def test_a_trailing_slash_is_served_without_a_redirect(live, agent, suffix):
    http, secret = live.relay.anonymous, agent.url.rpartition("/")[2]
    bearer = {"authorization": f"Bearer {secret}"}
    assert http.post(agent.url + suffix, json=PING, headers=ACCEPT).status_code == 200
    assert http.post(f"/mcp{suffix}", json=PING, headers=ACCEPT | bearer).status_code == 200
    assert http.get(live.invite + suffix).status_code == 200
    async with connect_assistant(agent.url + suffix) as muse:
        assert await muse.call_text("trl_read_document") == STORY


@pytest.mark.parametrize("origin", ["https://claude.ai", "https://claude.com", "https://chatgpt.com"])
async def test_a_hosted_assistants_origin_is_allowed_only_at_the_endpoint(live, agent, origin):
    def get_status(url, **headers):
        return live.relay.anonymous.post(url, json=PING, headers=ACCEPT | headers).status_code

    bearer = f"Bearer {agent.url.rpartition('/')[2]}"
    assert get_status(agent.url, origin=origin) == get_status(agent.url + "/", origin=origin) == 200
    assert get_status("/mcp", origin=origin, authorization=bearer) == 200
    assert get_status(agent.url + "x", origin=origin) == 404
    for other in (f"{origin}.example", f"{origin}:8443", origin.replace("https", "http"), "null"):
        assert get_status(agent.url, origin=other) == 403
    for path in ("/api/agents", "/api/join", "/mcpx"):
        assert get_status(path, origin=origin, authorization=f"Bearer {live.relay.token}") == 403


async def test_only_the_host_manages_agents(live, agent):
    guest = await live.connect_guest()
    grant = f"/api/sessions/{live.id}/agents/{agent.id}"
    routes = [
        ("POST", "/api/agents"),
        ("DELETE", f"/api/agents/{agent.id}"),
        ("PUT", grant),
        ("DELETE", grant),
    ]
    for verb, path in routes:
        headers = {"authorization": f"Bearer {guest.entry['ticket']}"}
        assert live.relay.anonymous.request(verb, path, json={}, headers=headers).status_code == 401
    assert await guest.request_error_code("connect_agent", agent=agent.id, access="edit") == "host_only"
    assert await guest.request_error_code("revoke_agent", agent=agent.id) == "host_only"
    assert await live.host.request_error_code("connect_agent", agent="nobody") == "not_found"
    assert await live.host.request_error_code("revoke_agent", agent=guest.id) == "not_found"


async def test_one_agent_many_stories(live, agent, start_live_session, shared_relay):
    for name in ("sequel.trl", "private.trl"):
        (shared_relay.directory / name).write_text(f"// {name}\n")
    sequel, private = (
        await start_live_session(shared_relay, "sequel.trl"),
        await start_live_session(shared_relay, "private.trl"),
    )
    async with agent.open_client() as muse:
        agent.connect(sequel, "read")
        assert await muse.call_text("trl_read_document") == "// sequel.trl\n"
        stories = (await muse.call_json("trl_sessions"))["stories"]
        assert [(s["name"], s["access"], s["live"], s["current"]) for s in stories] == [
            ("sequel.trl", "read", True, True),
            (live.path.name, "edit", True, False),
        ]
        await muse.call_json("trl_insert", text="x", document=live.path.name)
        assert (live.host.text, sequel.host.text) == (STORY + "x", "// sequel.trl\n")
        for name in ("private.trl", private.host.entry["document"], "../private.trl"):
            assert await muse.call_error_code("trl_read_document", document=name) == "not_connected"
            assert await muse.call_error_code("trl_connect", document=name) == "not_connected"
        await muse.call_json("trl_connect", document=stories[1]["document"])
        assert await muse.call_text("trl_read_document") == STORY + "x"
        agent.revoke(live)
        assert "Choose from: sequel.trl" in await muse.call_error("trl_insert", text="astray")
        await sequel.host.request("rename", name="renamed.trl")
        assert await muse.call_text("trl_read_document", document="renamed") == "// sequel.trl\n"


async def test_a_grant_lasts_across_sessions_and_a_removal_for_one(live, agent):
    async with agent.open_client() as muse:
        await live.host.request("decide", participant=agent.id, decision="remove")
        assert await muse.call_error_code("trl_read_document") == "removed"
        await live.host.request("end_session")
        for tool in ("trl_read_document", "trl_wait_for_request"):
            assert "start the live session" in await muse.call_error(tool)
        await live.host.request("start_session")
        assert await muse.call_text("trl_read_document") == STORY


@pytest.mark.parametrize("how", ["revoke", "delete"])
async def test_calls_in_flight_are_cancelled(live, agent, how):
    live.host.engine = None
    async with agent.open_client() as muse:
        calls = asyncio.gather(*(muse.call_error_code("trl_eval") for _ in range(4)))
        await wait_until(lambda: len(live.host.get_messages("call")) == 4)
        assert live.host.get_last_message("usage")["active"]
        if how == "revoke":
            agent.revoke(live)
        else:
            live.relay.http.delete(f"/api/agents/{agent.id}")
        assert await calls == ["revoked"] * 4
    await wait_until(
        lambda: (
            len(live.host.get_messages("cancel")) == 4 and not live.host.get_last_message("usage")["active"]
        )
    )


async def test_parallel_engine_calls_queue(live, agent):
    async with agent.open_client() as muse:
        answers = await asyncio.gather(*(muse.call_json("trl_validate") for _ in range(12)))
    assert answers == [{"diagnostics": []}] * 12
    assert live.host.get_last_message("usage")["calls"] == 12


async def test_a_legacy_cancellation_reaches_the_host(live, agent):
    live.host.engine = None
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "trl_eval"}}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
    async with httpx2.AsyncClient(headers=ACCEPT, trust_env=False, timeout=None) as http:
        still_open = asyncio.create_task(http.post(agent.url, json=call))
        await wait_until(lambda: live.host.get_last_message("call"))
        await http.post(agent.url, json=cancel)
        assert "cancelled: " in (await still_open).text
    await wait_until(lambda: live.host.get_last_message("cancel"))


async def test_each_key_has_a_rate_limit(make_relay, start_live_session, new_agent):
    live = await start_live_session(make_relay(limits={"agent_calls_per_minute": 1}).start())
    eager, calm = new_agent(live, name="Eager"), new_agent(live, name="Calm")
    async with eager.open_client() as muse:
        await muse.call_text("trl_read_document")
        assert await muse.call_error_code("trl_read_document") == "rate_limited"
    await wait_until(
        lambda: live.relay.anonymous.post(eager.url, json=PING, headers=ACCEPT).status_code == 429
    )
    async with calm.open_client() as muse:
        assert await muse.call_text("trl_read_document") == STORY
