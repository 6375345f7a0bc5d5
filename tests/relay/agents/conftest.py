from dataclasses import dataclass

import pytest

from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import Relay


@dataclass
class WebAgent:
    relay: Relay
    id: str
    url: str

    def connect(self, live, access="read"):
        response = self.relay.http.put(f"/api/sessions/{live.id}/agents/{self.id}", json={"access": access})
        assert response.status_code == 200, response.text

    def revoke(self, live):
        assert self.relay.http.delete(f"/api/sessions/{live.id}/agents/{self.id}").status_code == 200

    def open_client(self, mode="auto"):
        return connect_assistant(self.url, mode)


def errors_at_bangs(text):
    """Return a fake `validate` result, with an error for each line that contains a `!`."""
    return [
        {
            "severity": "error",
            "line": number,
            "column": 1,
            "code": "bang",
            "message": f"A ! in line {number}.",
        }
        for number, line in enumerate(text.split("\n"), 1)
        if "!" in line
    ]


def build_bang_engine(host):
    """Return a stand-in for the engine of `host`, for which each line that holds a `!` is an error."""
    baselines = {}

    def call_engine(call):
        errors, lines = errors_at_bangs(host.text), host.text.split("\n")
        if call["method"] == "begin_edit_check":
            baselines[call["args"]["key"]] = set(lines)
        elif call["method"] == "finish_edit_check":
            baseline = baselines.pop(call["args"]["key"])
            new_errors = [error for error in errors if lines[error["line"] - 1] not in baseline]
            return {"diagnostics": new_errors, "error_count": len(errors)}
        return {"diagnostics": errors}

    return call_engine


@pytest.fixture
def new_agent():
    """`new_agent(live, access)` returns a WebAgent, connected unless `access` is None."""

    def create_agent(live, access="edit", name="Muse"):
        created = live.relay.post("/api/agents", name=name)
        agent = WebAgent(live.relay, created["id"], created["url"])
        agents.append(agent)
        if access:
            agent.connect(live, access)
        live.host.engine = build_bang_engine(live.host)
        return agent

    agents = []
    yield create_agent
    for agent in agents:
        if agent.relay.process and not agent.relay.http.is_closed:
            agent.relay.http.delete(f"/api/agents/{agent.id}")


@pytest.fixture
def agent(live, new_agent):
    return new_agent(live)
