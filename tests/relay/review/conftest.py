import pytest

from tests.relay.agents.conftest import new_agent as agent_maker
from tests.relay.review.stories import create_workspace

__all__ = ["agent_maker"]


@pytest.fixture(scope="session")
def workspace():
    return create_workspace("")


@pytest.fixture
def new_agent(agent_maker, workspace):
    """Like the `new_agent` of the agents' tests, but the host runs the real engine."""

    def create_agent(live, *args):
        def call_engine(call):
            workspace.set_story("story.trl", live.host.text)
            return workspace.call(call["method"], call["args"])

        agent = agent_maker(live, *args)
        live.host.engine = call_engine
        return agent

    return create_agent


@pytest.fixture
def editor(live, new_agent):
    return new_agent(live, "edit")


@pytest.fixture
def suggester(live, new_agent):
    return new_agent(live, "suggest", "Quill")
