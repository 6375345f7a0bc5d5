import json

import pytest
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError

from tests.agent.scripted import stream_call, stream_calls, stream_text
from tests.support.relay import STORY
from troperoom_agent.turn import Turn

EDIT = ("trl_edit", {"old": "harbour", "new": "harbour_two"})
EDITED = STORY.replace("harbour", "harbour_two")


@pytest.fixture
def run_turn(start_agent, agent, model, live):
    """Return a function that runs one turn with a script, and returns the reply and the story's text."""

    async def run_turn(*script, **options):
        model.script += script
        async with start_agent(agent.url, **options) as worker:
            reply = await Turn(worker, worker.create_conversation()).run("Revise this")
        assert model.script == [], reply
        return reply, (await live.host.request("read"))["text"]

    return run_turn


async def test_only_writes_need_approval_by_default(run_turn, model, capsys):
    script = stream_call("trl_read_document"), stream_calls(EDIT), stream_calls(EDIT), stream_text("Done.")
    assert await run_turn(*script, policy={}, answers=["", "y"]) == ("Done.", EDITED)
    assert model.get_last_message(1) == STORY
    assert model.get_last_message(2).startswith("not_approved")
    assert model.get_last_message(3).endswith("trl_validate after this change: no errors")
    output = capsys.readouterr().out
    assert output.count("Approve trl_edit?") == output.count("+ harbour_two") == 2


async def test_always_approves_only_one_tool(run_turn):
    script = (
        stream_calls(EDIT),
        stream_call("trl_edit", old="_two", new=""),
        stream_call("trl_insert", text="x"),
        stream_text("Done."),
    )
    assert await run_turn(*script, policy={}, answers=["a", "n"]) == ("Done.", STORY)


async def test_lazy_tools_keep_their_approvals(run_turn, model):
    policy = {"toolSearch": True, "approvals": {"trl_insert": "deny"}}
    script = (
        stream_call("search_tools", query="replace some text"),
        stream_call("run_tool", name="trl_insert", arguments={"text": "x"}),
        stream_call("run_tool", name="trl_session_info"),
        stream_call("run_tool", name=EDIT[0], arguments=EDIT[1]),
        stream_text("Done."),
    )
    assert await run_turn(*script, policy=policy, answers=["y"]) == ("Done.", EDITED)
    listed = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert listed == ["trl_read_document", "search_tools", "run_tool"]
    assert json.loads(model.get_last_message(1))["tools"][0]["name"] == "trl_edit"
    assert model.get_last_message(2).startswith("tool_denied")


async def test_errors_from_the_agents_edits_are_fixed_or_reported(run_turn, model):
    breaking, fixing = (
        stream_call("trl_edit", old="quay", new="quay!"),
        stream_call("trl_edit", old="!", new=""),
    )
    assert await run_turn(breaking, stream_text("Done."), fixing, stream_text("Mended.")) == (
        "Mended.",
        STORY,
    )
    assert model.get_last_message(2).startswith("The edits left errors in the story: Line 3")
    reply, _ = await run_turn(breaking, stream_text("Done."), stream_text("It is fine."))
    assert reply == "It is fine.\n\nThe edits left errors in the story: Line 3: A ! in line 3."
    assert (await run_turn(stream_calls(EDIT), stream_text("Not mine.")))[0] == "Not mine."


@pytest.mark.parametrize(
    "faulty_step",
    [
        (429, "slow down"),
        (503, "loading"),
        stream_calls(EDIT, finish=None),
        stream_calls(EDIT, finish="length"),
        [*stream_calls(EDIT, finish=None), b"data: {oops\n\n"],
        [b'data: {"error": {"message": "overloaded"}}\n\n'],
        [b'data: {"choices": [7]}\n\n'],
        stream_calls(EDIT, ("trl_insert", '{"text": "a')),
        stream_calls(EDIT, ("trl_insert", '["a"]')),
        stream_calls(EDIT, ("trl_insert", '{"text": "\\ud83d"}')),
        stream_calls(EDIT, ("shell", {})),
        stream_calls(("trl_edit", {"old": "nowhere", "new": ""}), EDIT),
        stream_text(""),
    ],
)
async def test_a_failed_response_is_retried_and_the_edit_is_made_once(run_turn, faulty_step):
    assert await run_turn(faulty_step, stream_calls(EDIT), stream_text("Done.")) == ("Done.", EDITED)


async def test_an_endpoint_timeout_is_reported(start_agent, agent, model, live):
    model.script += [[*stream_calls(EDIT, finish=None), model.closing]] * 4
    async with start_agent(agent.url, timeoutSeconds=0.05) as worker:
        reply = await Turn(worker, worker.create_conversation()).run("Revise this")
    assert "0.05 s" in reply
    assert (await live.host.request("read"))["text"] == STORY


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(429, "slow down")] * 4, "scripted answered 429: slow down."),
        ([(401, "bad key sk-secret")], "scripted answered 401: bad key (key). Check models.scripted.apiKey."),
        ([stream_calls(("trl_edit", "{"))] * 3, "The model gave 3 unusable answers in a row."),
        ([stream_call("trl_read_document")] * 4, "The limit of 5 steps was reached"),
    ],
)
async def test_a_persistent_failure_is_reported_with_the_change_count(run_turn, script, cause):
    reply, text = await run_turn(stream_calls(EDIT), *script, apiKey="sk-secret", max_steps=5)
    assert reply.startswith(f"Stopped: {cause}")
    assert reply.endswith("1 change was made before that.")
    assert text == EDITED


async def test_an_edit_whose_answer_is_lost_is_made_once(run_turn, monkeypatch):
    original_call_tool, lost = Client.call_tool, []

    async def drop_first_result(client, name, arguments):
        result = await original_call_tool(client, name, arguments)
        if not lost:
            lost.append(name)
            raise ConnectionClosedError(-32000, "closed")
        return result

    monkeypatch.setattr(Client, "call_tool", drop_first_result)
    assert await run_turn(stream_calls(EDIT), stream_text("Done.")) == ("Done.", EDITED)
    assert lost == ["trl_edit"]


async def test_an_endpoint_gets_its_own_key_and_settings_only(run_turn, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: private\nauthorization: private")
    await run_turn(stream_text("Hi."), temperature=0, maxTokens=50)
    await run_turn(stream_text("Hi."), temperature=0, maxTokens=50, reasoning=True, apiKey="own")
    assert [headers["authorization"] for headers in model.headers] == [None, "Bearer own"]
    assert "private" not in "".join(map(str, model.headers))
    options = [request.keys() - {"model", "messages", "tools", "stream"} for request in model.requests]
    assert options == [{"temperature", "max_tokens"}, {"max_completion_tokens"}]


async def test_text_cannot_control_the_terminal(run_turn, capsys):
    edit = stream_call("trl_edit", old="[b]\x1b[2J", new="x\r\u202e")
    await run_turn(edit, stream_text("[red]\x1b]0;title\x07"), policy={}, answers=["n"])
    output = capsys.readouterr().out
    assert not set(output) & set("\x1b\r\x07\u202e")
    assert "- [b]�[2J" in output


async def test_older_turns_are_summarised_as_the_window_fills(start_agent, agent, model):
    async with start_agent(agent.url, {"toolSearch": True}, contextWindow=3000) as worker:
        conversation = worker.create_conversation()
        for number in range(12):
            model.script += [stream_call("trl_read_document"), stream_text("word " * 100)]
            await Turn(worker, conversation).run(f"Wish {number}.")
    assert max(len(json.dumps(request)) for request in model.requests) < 3000 * 3
    assert "Wish 0." in model.summarised[0]
    assert model.summarised[1].startswith("Summary 1.")
    system, *rest = model.requests[-1]["messages"]
    assert system["content"].endswith(f"Summary {len(model.summarised)}.")
    assert {"role": "user", "content": "Wish 11."} in rest
    assert "Wish 0." not in str(rest)


async def test_a_context_overflow_is_retried_with_a_summary(run_turn, model):
    read, full = stream_call("trl_read_document"), (400, "the request exceeds the available context size")
    assert (await run_turn(read, read, full, stream_text("Done.")))[0] == "Done."
    assert [m["role"] for m in model.requests[-1]["messages"]] == ["system", "user", "assistant", "tool"]


async def test_a_tool_result_too_long_for_the_window_is_truncated(run_turn, model):
    await run_turn(stream_call("trl_insert", text="// é\n" * 3000), stream_text("Done."))
    await run_turn(stream_call("trl_read_document"), stream_text("Done."), contextWindow=2000)
    assert len(model.get_last_message()) < 2000
    assert model.get_last_message().endswith("such as a range of lines or one scene.]")
