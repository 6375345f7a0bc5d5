"""Runs the agent as a chat in the terminal."""

import asyncio
import signal
from contextlib import suppress

from troperoom_agent.model import Model
from troperoom_agent.terminal import Interrupted
from troperoom_agent.turn import Agent, Turn
from troperoom_mcp.settings.editor import SettingsEditor
from troperoom_mcp.settings.keys import SELECTED_MODEL
from troperoom_mcp.settings.merged import MergedSettings, update_settings
from troperoom_mcp.settings.report import format_report
from troperoom_protocol.errors import AppError

_COMMANDS = {
    "/model": "list the models, or switch with /model NAME",
    "/config": "edit the settings",
    "/clear": "forget this conversation",
    "/help": "show this",
    "/quit": "leave (also Ctrl-D). Ctrl-C stops an answer",
}


class Chat:
    def __init__(self, agent: Agent, merged: MergedSettings) -> None:
        self._agent, self._terminal, self._merged = agent, agent.terminal, merged
        self._conversation = agent.create_conversation()

    async def run(self) -> None:
        self._terminal.print_line(
            f"Chatting with {self._agent.model.name}. /help lists the commands.", "bold"
        )
        while True:
            completions = [*_COMMANDS, *(f"/model {name}" for name in self._merged.settings.models)]
            with suppress(Interrupted):
                line = await self._terminal.read_message(completions)
                if line is None or (line := line.strip()) in ("/quit", "/exit"):
                    return
                try:
                    if line:
                        await (
                            self._run_command(line)
                            if line.startswith("/") and line[1:2].isalpha()
                            else self._run_turn(line)
                        )
                except AppError as error:
                    self._terminal.print_notice(error.message)

    async def _run_turn(self, message: str) -> None:
        turn = Turn(self._agent, self._conversation)
        task, loop = asyncio.create_task(turn.run(message)), asyncio.get_running_loop()
        previous_handler = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            await asyncio.wait([task])
        finally:
            signal.signal(signal.SIGINT, previous_handler)
        try:
            task.result()
        except asyncio.CancelledError, Interrupted:
            self._terminal.print_notice(turn.record_stop("You interrupted."))

    async def _run_command(self, line: str) -> None:
        command, _, argument = line.partition(" ")
        if command == "/model":
            self._run_model_command(argument.strip())
        elif command == "/config":
            await self._run_config_command()
        elif command == "/clear":
            self._conversation = self._agent.create_conversation()
            self._terminal.print_line("The conversation is forgotten.")
        else:
            if command != "/help":
                self._terminal.print_notice(f"There is no command {command}.")
            self._terminal.print_line(
                "\n".join(f"{name:8} {description}" for name, description in _COMMANDS.items())
            )

    def _run_model_command(self, selection: str) -> None:
        merged = self._merged = MergedSettings()
        names = dict(enumerate(merged.settings.models, 1))
        if not selection:
            for number, name in names.items():
                provider = merged.settings.models[name].provider
                mark = "*" if name == self._agent.model.name else " "
                self._terminal.print_line(f"{mark} {number}  {name}" + (f" ({provider})" if provider else ""))
            self._terminal.print_line("Switch with /model NAME or /model NUMBER.", "dim")
            return
        if selection not in merged.settings.models and selection.isdecimal():
            selection = names.get(int(selection), selection)
        self._switch_model(merged.choose_model_name(selection))
        update_settings(merged.get_default_scope(SELECTED_MODEL), {SELECTED_MODEL: selection})
        self._merged = MergedSettings()

    async def _run_config_command(self) -> None:
        selected = self._merged.values.get(SELECTED_MODEL)
        self._merged = MergedSettings()
        if self._terminal.interactive:
            await SettingsEditor().run_async()
            self._merged = MergedSettings()
        else:
            self._terminal.print_line(format_report(self._merged))
        self._agent.tools.set_policy(self._merged.resolve_policy())
        current = self._agent.model.name
        keeps_model = (
            self._merged.values.get(SELECTED_MODEL) == selected and current in self._merged.settings.models
        )
        self._switch_model(self._merged.choose_model_name(current if keeps_model else None))

    def _switch_model(self, name: str) -> None:
        self._agent.model = Model(name, self._merged.resolve_model(name), self._terminal.print_notice)
        self._terminal.print_line(f"The model is {name}.")
