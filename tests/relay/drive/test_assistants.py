"""`troperoom mcp --file`, and web agents, in Drive mode."""

import asyncio

import pytest

from tests.mcp_client.assistants import connect_assistant
from tests.relay.drive.google.state import DESKTOP, OTHER_APP, SECRETS
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_mcp.connectors.drive.auth_store import get_auth_store_path, read_auth_store
from troperoom_mcp.connectors.drive.google import get_access_token


@pytest.mark.parametrize("role", ["owner", "writer", "commenter", "reader"])
async def test_whoever_may_read_gets_an_assistant_that_only_reads(google, hosted, assistant_of, role):
    user = hosted.owner.user if role == "owner" else google.add_user("Gil")
    hosted.file.share_with(user, role)
    hosted.host.engine = lambda call: {"diagnostics": []}
    async with assistant_of(user, hosted.file.id) as quill:
        assert await quill.call_text("trl_read_document") == STORY
        assert (await quill.call_json("trl_validate"))["diagnostics"] == []
        info = await quill.call_json("trl_session_info")
        assert "trl_edit" not in [tool.name for tool in (await quill.client.list_tools()).tools]
    assert info["revision"] == hosted.file.revision
    assert (info["you"]["name"], info["you"]["access"]) == (f"Quill for {user.name}", "read")


async def test_an_account_without_permission_is_rejected_even_with_the_invite(google, hosted, assistant_of):
    async with assistant_of(google.add_user("Sam"), hosted.invite, relay=None) as quill:
        assert "ask its owner to share it" in await quill.call_error("trl_read_document")


async def test_a_file_never_picked_says_to_open_it_in_studio_once(hosted, assistant_of, drive_relay):
    nina = hosted.add_collaborator("Nina", "reader", picked=False)
    async with assistant_of(nina.user, hosted.file.id) as quill:
        failure = await quill.call_error("trl_read_document")
        assert f"open this file in Studio once: {drive_relay.url}/?file={hosted.file.id} " in failure
        nina.complete_redirect(f"/auth/pick?file={hosted.file.id}", file=hosted.file.id)
        assert await quill.call_text("trl_read_document") == STORY


async def test_a_story_that_is_not_live_says_to_start_the_session(google, assistant_of):
    file = google.add_file(olga := google.add_user("Olga"), STORY)
    async with assistant_of(olga, file.id) as quill:
        assert "start the live session" in await quill.call_error("trl_read_document")


async def test_unsharing_and_the_ai_restriction_revoke_an_assistants_access(hosted, assistant_of):
    will, peer = await hosted.connect_guest("Will", "writer")
    async with assistant_of(will.user, hosted.file.id) as quill:
        await quill.call_text("trl_read_document")
        await wait_until(lambda: len(hosted.host.state["participants"]) == 3)
        hosted.file.no_ai_for.add(will.user)
        await wait_until(lambda: len(hosted.host.state["participants"]) == 2)
        await quill.call_error("trl_read_document")
        assert await quill.call_error_code("trl_read_document") == "ai_forbidden"
        await peer.request("flush")

        hosted.file.no_ai_for.clear()
        await quill.call_text("trl_read_document")
        await wait_until(lambda: len(hosted.host.state["participants"]) == 3)
        del hosted.file.roles[will.user]
        await wait_until(lambda: len(hosted.host.state["participants"]) == 1)
        await quill.call_error("trl_read_document")
        assert await quill.call_error_code("trl_read_document") == "not_picked"


@pytest.mark.parametrize(("lapse", "sign_ins"), [("expire_access_tokens", 1), ("end_sign_in", 2)])
async def test_an_expired_token_is_replaced_and_the_next_call_works(
    google, hosted, assistant_of, lapse, sign_ins
):
    hosted.file.share_with(gil := google.add_user("Gil"), "reader")
    async with assistant_of(gil, hosted.file.id) as quill:
        await quill.call_text("trl_read_document")
        await wait_until(lambda: len(hosted.host.state["participants"]) == 2)
        getattr(google, lapse)(gil)
        await wait_until(lambda: len(hosted.host.state["participants"]) == 1)
        assert await quill.call_text("trl_read_document") == STORY
    assert google.count_issued("4/", gil, DESKTOP) == sign_ins


async def test_an_outage_is_not_taken_for_a_denial(hosted, assistant_of):
    hosted.file.failure = (429, "rateLimitExceeded")
    async with assistant_of(hosted.owner.user, hosted.file.id) as quill:
        assert await quill.call_error_code("trl_read_document") == "drive_unavailable"
        hosted.file.failure = None
        assert await quill.call_text("trl_read_document") == STORY


async def test_the_relay_and_the_sign_in_are_remembered(google, hosted, assistant_of, drive_relay):
    olga = hosted.owner.user
    for relay in (drive_relay.url, None):
        async with assistant_of(
            olga, f"https://drive.google.com/file/d/{hosted.file.id}/view", relay
        ) as quill:
            await quill.call_text("trl_read_document")
    assert google.count_issued("4/", olga, DESKTOP) == google.count_issued("ya29.", olga, DESKTOP) == 1
    assert get_auth_store_path().stat().st_mode & 0o777 == 0o600
    assert await get_access_token("https://another-relay.example.org") is None

    stale = read_auth_store().sign_ins[drive_relay.url].access_token
    renewed = await asyncio.gather(*(get_access_token(drive_relay.url, rejected=stale) for _ in range(4)))
    assert len(set(renewed) - {stale}) == 1
    assert google.count_issued("ya29.", olga, DESKTOP) == 2


async def test_the_environment_overrides_the_relays_client(
    google, hosted, assistant_of, monkeypatch, drive_relay
):
    monkeypatch.setenv("TROPEROOM_GOOGLE__DESKTOP_CLIENT_ID", OTHER_APP)
    monkeypatch.setenv("TROPEROOM_GOOGLE__DESKTOP_CLIENT_SECRET", SECRETS[OTHER_APP])
    async with assistant_of(hosted.owner.user, hosted.file.id) as quill:
        assert await quill.call_error_code("trl_read_document") == "wrong_client"
    assert google.count_issued("ya29.", hosted.owner.user, OTHER_APP) == 1


def connect_agent(person, hosted, agent):
    return person.http.put(f"/api/sessions/{hosted.id}/agents/{agent['id']}", json={"access": "edit"})


@pytest.fixture
def muse(hosted):
    agent = hosted.owner.post("/api/agents", name="Muse")
    assert connect_agent(hosted.owner, hosted, agent).is_success
    hosted.host.engine = lambda call: {"diagnostics": []}
    return agent


async def test_a_web_agents_edit_is_saved_by_the_host(hosted, muse):
    async with connect_assistant(muse["url"]) as agent:
        await agent.call_text("trl_edit", old="harbour", new="lighthouse")
    await wait_until(lambda: "lighthouse" in hosted.file.text)
    assert hosted.file.revisions[-1][2].user is hosted.owner.user


async def test_agents_belong_to_one_account_and_only_the_host_connects_them(hosted, muse):
    will, _ = await hosted.connect_guest("Will", "writer")
    assert will.http.get("/api/agents").json()["agents"] == []
    assert will.http.delete(f"/api/agents/{muse['id']}").status_code == 404
    own = will.post("/api/agents", name="Echo")
    assert connect_agent(will, hosted, own).status_code == 403
    assert connect_agent(hosted.owner, hosted, own).status_code == 404


async def test_the_ai_restriction_refuses_the_hosts_web_agents(hosted, muse):
    hosted.file.no_ai_for.add(hosted.owner.user)
    async with connect_assistant(muse["url"]) as agent:

        async def is_rejected():
            return (await agent.client.call_tool("trl_read_document", {})).is_error

        await wait_until(is_rejected)
        assert await agent.call_error_code("trl_read_document") == "ai_forbidden"
        assert await agent.call_error_code("trl_edit", old="harbour", new="x") == "ai_forbidden"
    await hosted.host.request("flush")


async def test_a_new_host_does_not_inherit_agents_and_the_old_one_does_not_get_them_back(hosted, muse):
    will, peer = await hosted.connect_guest("Will", "writer")
    await hosted.host.request("ask_agent", agent=muse["id"], instruction="Tighten this.")
    await hosted.host.abort_connection()
    await wait_until(lambda: not peer.state["session"]["host_present"])
    will.post("/api/drive/take-over", file=hosted.file.id)
    assert (await wait_until(lambda: peer.state["host"]))["agents"] == []
    assert [ask["status"] for ask in (await peer.request("list_asks"))["asks"]] == ["cancelled"]
    assert connect_agent(hosted.owner, hosted, muse).is_error
    async with connect_assistant(muse["url"]) as agent:
        await agent.call_error("trl_read_document")
        await peer.abort_connection()
        await wait_until(lambda: not hosted.owner.get_hosting_status(hosted.file)["host_present"])
        hosted.owner.post("/api/drive/take-over", file=hosted.file.id)
        await agent.call_error("trl_read_document")
