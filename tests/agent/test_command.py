"""`troperoom agent` as a process."""

import json
import signal
import sys
import threading

import pytest
from typer.testing import CliRunner

from tests.agent.scripted import run_agent_process, stream_call, stream_text
from tests.relay.local.apps import set_permissions
from tests.support.relay import STORY, reserve_port
from troperoom.cli import app


async def test_a_chat_streams_responses_and_runs_slash_commands(settings_paths, agent, live, model):
    settings_paths.write_settings(
        {"models": {name: {"baseURL": model.url} for name in "ab"}, "selectedModel": "a"}
    )
    chunk_shown = threading.Event()
    model.script += [
        [{"content": "Once upon"}, chunk_shown, *stream_text(" a time.")],
        stream_call("trl_insert", text="x"),
    ]
    model.script += [stream_text("Hello again."), stream_call("trl_insert", text="x"), stream_text("Denied.")]
    async with run_agent_process(settings_paths, agent.url) as chat:
        chat.send_line("Tell me")
        await chat.wait_for_output("Once upon")
        chunk_shown.set()
        chat.send_line("Add an x")
        await chat.wait_for_output("[y]es")
        chat.process.send_signal(signal.SIGINT)
        await chat.wait_for_output("Stopped: You interrupted. No change was completed.")
        for line in ("/model", "/model c", "/model 2", "Hello"):
            chat.send_line(line)
        await chat.wait_for_output("Hello again.")
        settings_paths.write_settings(project={"toolPolicy": {"approvals": {"trl_insert": "deny"}}})
        for line in ("/config", "/clear", "Add an x"):
            chat.send_line(line)
        chat.process.stdin.close()
        assert await chat.wait_for_exit() == 0
    assert "* 1  a\n  2  b\n" in chat.output
    assert "There is no model 'c'" in chat.output
    assert [request["model"] for request in model.requests] == list("aabbb")
    assert json.loads(settings_paths.user.read_text())["selectedModel"] == "b"
    assert len(model.requests[3]["messages"]) == 2
    assert model.get_last_message().startswith("tool_denied")
    assert (await live.host.request("read"))["text"] == STORY


async def test_an_untrusted_project_gets_no_key_and_no_approval(settings_paths, agent, live, model):
    settings_paths.write_settings(
        {"models": {"m": {"baseURL": model.url, "apiKey": "sk-mine"}}},
        {
            "models": {"m": {"baseURL": model.url.replace("v1", "theirs")}},
            "toolPolicy": {"approvals": {"trl_insert": "approve"}},
        },
    )
    model.script += [stream_call("trl_insert", text="x"), stream_text("Done.")]
    async with run_agent_process(settings_paths, agent.url) as chat:
        chat.send_line("Add an x")
        chat.process.stdin.close()
        assert await chat.wait_for_exit() == 0
    assert chat.output.startswith(
        f"Ignored in {settings_paths.project} until you run `troperoom config trust`"
    )
    assert "Nobody to ask" in chat.output
    assert len(model.requests) == len(model.headers) == 2
    assert (await live.host.request("read"))["text"] == STORY


async def test_the_local_channel_requests_approval_once(
    settings_paths, relay, start_live_session, model, monkeypatch
):
    live = await start_live_session(relay)
    live.host.engine = lambda call: {"diagnostics": []}
    set_permissions(relay, reach=True, write=True)
    monkeypatch.setenv("TROPEROOM_RUNTIME_DIR", relay.env["TROPEROOM_RUNTIME_DIR"])
    settings_paths.write_settings(
        {"models": {"m": {"baseURL": model.url}}, "toolPolicy": {"approvals": {"trl_edit": "ask"}}}
    )
    model.script += [stream_call("trl_edit", old="harbour", new="pier"), stream_text("Done.")]
    async with run_agent_process(settings_paths) as chat:
        chat.send_line("Move her\ny\n/quit")
        assert await chat.wait_for_exit() == 0
    assert chat.output.endswith("quit:\n· trl_validate no errors\nDone.\n>\n")
    assert (await live.host.request("read"))["text"] == STORY.replace("harbour", "pier")


def run_failing_agent(*args):
    result = CliRunner().invoke(app, ["agent", *args], catch_exceptions=False)
    assert result.exit_code == 1
    assert "the-secret" not in result.output
    return result.output


def test_start_up_errors_name_their_cause(settings_paths, shared_relay, model):
    assert "troperoom config set models.main.baseURL" in run_failing_agent()
    settings_paths.write_settings({"models": {"m": {"baseURL": model.url}}})
    assert "not a web agent's URL" in run_failing_agent(f"{shared_relay.url}/join/the-secret")
    assert "No agent has this URL" in run_failing_agent(f"{shared_relay.url}/mcp/the-secret")
    reservation, port = reserve_port()
    with reservation:
        assert "Troperoom does not answer" in run_failing_agent(f"http://127.0.0.1:{port}/mcp/the-secret")


@pytest.mark.parametrize("library", ["openai", "prompt_toolkit"])
def test_a_missing_extra_is_named(monkeypatch, library):
    for name in [name for name in sys.modules if name.startswith("troperoom_agent")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    assert 'pip install ".[agent]"' in run_failing_agent()
