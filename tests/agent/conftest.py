from contextlib import asynccontextmanager

import pytest

from tests.agent.scripted import ScriptedModel
from tests.mcp_client.settings.paths import settings_paths
from tests.relay.agents.conftest import agent, new_agent
from troperoom_agent.connection import connect
from troperoom_agent.model import Model
from troperoom_agent.terminal import Terminal
from troperoom_agent.tools import ToolRunner
from troperoom_agent.turn import Agent
from troperoom_mcp.settings.schema import ModelEntry, ToolPolicy

__all__ = ["agent", "new_agent", "settings_paths"]


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


class ScriptedTerminal(Terminal):
    """Answers each approval prompt with the next of `answers`."""

    def __init__(self, answers):
        super().__init__()
        self.answers = list(answers)

    async def _prompt_line(self, prompt, session=None):
        return self.answers.pop(0)


@pytest.fixture
def start_agent(model):
    """The agent in this process, which saves two seconds. Unless `policy` is given, it may edit."""

    @asynccontextmanager
    async def start_agent(url, policy=None, answers=(), max_steps=10, **entry):
        terminal = ScriptedTerminal(answers)
        approvals = {"approvals": {"trl_edit": "approve", "trl_insert": "approve"}}
        scripted = Model("scripted", ModelEntry(baseURL=model.url, model="m", **entry), terminal.print_notice)
        async with connect(url) as connection:
            tools = ToolRunner(connection, ToolPolicy(**approvals if policy is None else policy), terminal)
            yield Agent(scripted, tools, terminal, max_steps)
        assert terminal.answers == []

    return start_agent
