import asyncio
import signal

from tests.mcp_client.conftest import join
from tests.relay.review.stories import (
    FERRY,
    THE_BELL,
    delete_text,
    list_edits,
    replace_text,
    revert_edits,
    sync_text,
    type_after,
)
from tests.support.relay import STORY
from troperoom_relay.extensions.agent_edits.edits import MAX_CHARACTERS, MAX_OPEN

__all__ = ["join"]


async def list_statuses(assistant):
    return [
        proposal["status"] for proposal in reversed((await assistant.call_json("trl_proposals"))["proposals"])
    ]


async def decide_proposals(peer, decision, *results, **more):
    ids = [result["proposal"] for result in results]
    return await peer.request("decide_proposals", ids=ids, decision=decision, **more)


async def test_a_proposal_leaves_the_text_alone_and_says_what_it_would_do(live, suggester):
    await replace_text(live.host, FERRY)
    async with suggester.open_client() as quill:
        result = await quill.call_json("trl_edit", old=THE_BELL, new="", reason="It drags.")
        assert "Chekhov's Gun (fog_bell) loses its pay-off" in result["effect"]
        assert await sync_text(live.host) == FERRY
        await decide_proposals(live.host, "reject", result, note="The bell stays.")
        [notice] = (await quill.call_json("trl_proposals"))["proposals"]
    assert (notice["id"], notice["status"], notice["note"]) == (
        result["proposal"],
        "rejected",
        "The bell stays.",
    )
    assert await sync_text(live.host) == FERRY


async def test_a_reader_previews_on_each_transport(live, new_agent, join):
    reader = new_agent(live, "read")
    await replace_text(live.host, FERRY)
    changes = [{"old": THE_BELL, "new": ""}, {"text": "char gull )\n", "after": "set landing [+Safe]\n"}]
    async with reader.open_client() as web, join(live.invite) as stdio:
        for assistant in (web, stdio):
            result = await assistant.call_json("trl_preview", edits=changes)
            assert [(t["trope"], t["change"]) for t in result["tropes"]] == [("chekhovs_gun", "unpaid")]
            assert len(result["errors_added"]) == 1
            assert "nearest text" in await assistant.call_error("trl_preview", old="scene the_bel {", new="")
        assert await web.call_error_code("trl_edit", old=THE_BELL, new="") == "read_only"
    assert await sync_text(live.host) == FERRY


async def test_a_proposal_follows_its_text_and_can_be_reverted_once_accepted(live, suggester):
    async with suggester.open_client() as quill:
        result = await quill.call_json("trl_edit", old="harbour", new="mill")
        await live.host.type_text("// 🎭 物語 harbour\n", at=0)
        await type_after(live.host, "@ harbour", " // edge")
        before = live.host.text
        assert await list_statuses(quill) == ["open"]
        await decide_proposals(live.host, "accept", result)
        assert await sync_text(live.host) == before.replace("@ harbour", "@ mill")
        assert await list_statuses(quill) == ["accepted"]
        [edit] = await list_edits(live.host)
        assert edit["accepted_by"] == live.host.state["you"]["name"]
        assert await revert_edits(live.host, edit) == before
        assert await list_statuses(quill) == ["reverted"]


async def test_a_proposal_whose_text_changed_is_stale_and_is_not_applied(live, suggester):
    async with suggester.open_client() as quill:
        replacing = await quill.call_json("trl_edit", old="ida @ harbour", new="ida @ mill")
        inserting = await quill.call_json("trl_insert", text=" [+Brave]", after="[+Protagonist]")
        await type_after(live.host, "ida @", "@")
        await delete_text(live.host, " [+Protagonist]")
        text = live.host.text
        assert await list_statuses(quill) == ["stale", "stale"]
        assert len((await decide_proposals(live.host, "accept", replacing, inserting))["stale"]) == 2
    assert await sync_text(live.host) == text
    latecomer = await live.connect_guest()
    assert (await latecomer.request("list_proposals"))["proposals"] == []


async def test_a_revert_that_restores_its_text_reopens_a_stale_proposal(live, suggester, editor):
    async with suggester.open_client() as quill, editor.open_client() as muse:
        result = await quill.call_json("trl_edit", old="harbour", new="mill")
        edit = await muse.call_json("trl_edit", old="    ida @ harbour\n", new="")
        assert await list_statuses(quill) == ["stale"]
        await revert_edits(live.host, edit)
    await decide_proposals(live.host, "accept", result)
    assert await sync_text(live.host) == STORY.replace("harbour", "mill")


async def test_people_who_accept_together_apply_it_once(live, suggester):
    people = [live.host, await live.connect_guest(), await live.connect_guest()]
    async with suggester.open_client() as quill:
        result = await quill.call_json("trl_insert", text="// once\n")
    outcomes = await asyncio.gather(*(decide_proposals(person, "accept", result) for person in people))
    assert sorted(len(outcome["decided"]) for outcome in outcomes) == [0, 0, 1]
    assert await sync_text(*people) == STORY + "// once\n"


async def test_accepting_all_skips_a_proposal_that_another_made_stale(live, suggester):
    async with suggester.open_client() as quill:
        results = [
            await quill.call_json("trl_edit", old="harbour", new="mill"),
            await quill.call_json("trl_edit", old="@ harbour", new="@ tower"),
            await quill.call_json("trl_insert", text=" [+A]", after="char ida"),
            await quill.call_json("trl_insert", text=" [+B]", after="char ida"),
            await quill.call_json("trl_insert", text="// end\n"),
        ]
    await live.host.type_text("// unfinished")
    assert (await decide_proposals(live.host, "accept", *results))["stale"] == [results[1]["proposal"]]
    expected = STORY.replace("harbour", "mill").replace("char ida", "char ida [+A] [+B]")
    assert await sync_text(live.host) == expected + "// unfinished\n// end\n"


async def test_a_retry_makes_one_proposal_even_if_the_access_has_changed(live, suggester):
    async with suggester.open_client() as quill:
        first = await quill.call_json("trl_insert", text="// once\n", request_key="k")
        suggester.connect(live, "edit")
        again = await quill.call_json("trl_insert", text="// once\n", request_key="k")
        assert await quill.call_error_code("trl_insert", text="// other\n", request_key="k") == "key_reused"
    assert (again["proposal"], again["repeated"]) == (first["proposal"], True)
    assert await sync_text(live.host) == STORY


async def test_only_people_who_may_edit_decide(live, suggester, new_agent):
    reader = await live.connect_guest(access="read")
    async with suggester.open_client() as quill, new_agent(live, "suggest", "Rival").open_client() as rival:
        result = await quill.call_json("trl_insert", text="// mine\n")
        assert (
            await reader.request_error_code("decide_proposals", ids=[result["proposal"]], decision="accept")
            == "read_only"
        )
        assert await rival.call_error_code("trl_proposals", withdraw=result["proposal"]) == "not_found"
        assert await list_statuses(rival) == []
        await live.host.request("mute", on=True)
        assert await quill.call_error_code("trl_insert", text="// more\n") == "muted"
        await live.host.request("mute", on=False)
        await quill.call_json("trl_proposals", withdraw=result["proposal"])
        assert await list_statuses(quill) == ["withdrawn"]
    assert (await decide_proposals(live.host, "accept", result))["too_late"] == [result["proposal"]]


async def test_undecided_proposals_are_bounded(live, suggester):
    async with suggester.open_client() as quill:
        growth = "x" * (MAX_CHARACTERS // STORY.count(" ") + 1)
        assert await quill.call_error_code("trl_edit", old=" ", new=growth, all=True) == "too_many_proposals"
        results = [await quill.call_json("trl_insert", text=f"// {n}\n") for n in range(MAX_OPEN)]
        assert await quill.call_error_code("trl_insert", text="// one more\n") == "too_many_proposals"
        await decide_proposals(live.host, "reject", results[0])
        assert (await quill.call_json("trl_insert", text="// one more\n"))["status"] == "open"


async def test_proposals_comments_and_versions_outlive_the_session_and_the_relay(
    relay, start_live_session, new_agent
):
    live = await start_live_session(relay)
    async with new_agent(live, "suggest").open_client() as quill:
        result = await quill.call_json("trl_edit", old="harbour", new="mill")
        await quill.call_json("trl_comment", quote="quay", text="Which one?")
    await live.host.request("keep_version", name="Draft")
    await live.host.request("end_session")
    relay.restart(signal.SIGKILL)
    assert relay.story.read_text() == STORY
    host = await live.connect(relay.open_document())
    await decide_proposals(host, "accept", result)
    assert await sync_text(host) == STORY.replace("harbour", "mill")
    [thread] = (await host.request("list_comments", placed=True))["threads"]
    assert (thread["line"], thread["remarks"][0]["text"]) == (3, "Which one?")
    [version] = (await host.request("list_versions"))["versions"]
    assert (version["name"], await host.request("read_version", id=version["id"])) == (
        "Draft",
        {"text": STORY},
    )
