"""Builds the agent from the settings, and runs it."""

from troperoom_agent.chat import Chat
from troperoom_agent.connection import connect
from troperoom_agent.model import Model
from troperoom_agent.tasks import serve_tasks
from troperoom_agent.terminal import Terminal
from troperoom_agent.tools import ToolRunner
from troperoom_agent.turn import Agent
from troperoom_mcp.settings.merged import MergedSettings


async def run_agent(url: str | None, model: str | None, serve: bool, max_steps: int) -> None:
    terminal, merged = Terminal(), MergedSettings()
    if notice := merged.describe_untrusted_keys():
        terminal.print_notice(notice)
    name = merged.choose_model_name(model)
    selected_model, policy = (
        Model(name, merged.resolve_model(name), terminal.print_notice),
        merged.resolve_policy(),
    )
    async with connect(url) as connection:
        agent = Agent(selected_model, ToolRunner(connection, policy, terminal), terminal, max_steps)
        await (serve_tasks(agent) if serve else Chat(agent, merged).run())
