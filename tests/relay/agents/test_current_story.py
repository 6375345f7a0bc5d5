"""Which story an agent's call is about when it names none."""

import pytest

from tests.support.relay import STORY


@pytest.fixture
async def other(live, agent, start_live_session, shared_relay):
    """A second story that `agent` may edit. Its current story is still `live`."""
    path = live.path.with_stem(f"other_{live.path.stem}")
    path.write_text(STORY)
    other = await start_live_session(shared_relay, path.name)
    agent.connect(other, "suggest")
    agent.connect(live, "edit")
    return other


@pytest.mark.parametrize("route", ["api", "switch"])
async def test_changing_access_in_another_story_keeps_the_current_story(live, agent, other, route):
    if route == "api":
        agent.connect(other, "edit")
    else:
        for _ in range(2):
            await other.host.request("connect_agent", agent=agent.id, access="edit", access_only=True)
    async with agent.open_client() as muse:
        await muse.call_json("trl_insert", text="// here")
        await muse.call_json("trl_insert", text="// there", document=other.path.name)
    assert (await live.host.request("read"))["text"] == STORY + "// here"
    assert (await other.host.request("read"))["text"] == STORY + "// there"


async def test_a_switch_does_not_reconnect_a_revoked_agent(live, agent):
    agent.revoke(live)
    assert (
        await live.host.request_error_code("connect_agent", agent=agent.id, access_only=True) == "not_found"
    )
    assert live.host.state["host"]["agents"] == []
