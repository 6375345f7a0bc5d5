"""The interactive player. It reads the file again for each command, so a story can be edited mid-play."""

import sys
from pathlib import Path
from typing import Any, cast

from trl_engine import EngineError
from trl_engine.play.results import Move, PlayLine, PlayResult
from troperoom.commands.runners.analysis import exit_on_error
from troperoom.commands.runners.workspaces import WorkspaceCache
from troperoom.output import play_views
from troperoom.output.terminal import print_error, print_lines
from troperoom.story_files import read_story

HELP = "Type a number or a label, or: back, restart, set node.Stat N, trace, look, quit."


class Player:
    def __init__(self, path: Path, corpus: str | None) -> None:
        self._path, self._workspaces = path, WorkspaceCache(corpus)
        self._moves: list[Move] = []
        self._shown: list[PlayLine] = []
        self._traced_count = 0
        self.options: list[str] = []
        self._seen: str | None = None

    def advance_story(self, **args: Any) -> None:
        """Replay the moves so far, or those in `args`, and print the new lines."""
        workspace = self._workspaces.open_story(read_story(self._path))
        state = cast(PlayResult, workspace.call("play", {"moves": self._moves, "whole": True, **args}))
        lines, question = state["lines"], state["question"]
        pairs = zip(self._shown, lines, strict=False)
        common_count = next((i for i, (old, new) in enumerate(pairs) if old["text"] != new["text"]), None)
        common_count = min(len(self._shown), len(lines)) if common_count is None else common_count
        scene = (
            play_views.get_scene_name(lines[common_count - 1])
            if common_count and args.keys() - {"moves"}
            else ""
        )
        new_lines = play_views.render_story_lines(lines[common_count:], False, scene)
        print_lines([*new_lines, *play_views.render_state(state)])
        for note in state["notes"]:
            print_error(note, "note")
        # Moves that an incomplete edit has invalidated are retained until the player makes a new move.
        self._moves = state["moves"] if args else self._moves
        self._shown, self._traced_count = lines, min(self._traced_count, common_count)
        self.options, self._seen = (question["options"], question["id"]) if question else ([], "end")

    def run_command(self, command: str) -> None:
        match [] if command in self.options else command.lower().split():
            case ["back"]:
                self.advance_story(moves=self._moves[:-1])
            case ["restart"]:
                self._shown = []
                self.advance_story(moves=[move for move in self._moves if move["at"] == "start"])
            case ["look"]:
                self.advance_story()
            case ["trace"]:
                print_lines(play_views.render_story_lines(self._shown[self._traced_count :], True))
                self._traced_count = len(self._shown)
            case ["help" | "?"]:
                print_lines([[HELP]])
            case ["set", *_]:
                self.advance_story(stats=_parse_set_command(command), seen=self._seen)
            case _:
                self.advance_story(choices=[command], seen=self._seen)


def _parse_set_command(command: str) -> dict[str, float]:
    try:
        _, name, value = command.replace("=", " ").split()
        return {name: float(value)}
    except ValueError:
        raise EngineError("bad_argument", "Write it as `set node.Stat NUMBER`.") from None


def play_at_terminal(path: Path, corpus: str | None, initial_args: dict[str, Any]) -> None:
    player = Player(path, corpus)
    with exit_on_error(False):
        player.advance_story(**initial_args)
    # At a terminal, the player may still go back from an ending.
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        print_lines([[(HELP, "dim")]])
    while player.options or at_terminal:
        try:
            command = input("> " * at_terminal).strip()
        except EOFError:
            return
        if command.lower() in ("quit", "q", "exit") and command not in player.options:
            return
        if at_terminal:
            _run_reporting_errors(player, command or "look")
        elif command:
            # A script cannot react to an error, and its next line would answer the wrong question.
            with exit_on_error(False):
                player.run_command(command)


def _run_reporting_errors(player: Player, command: str) -> None:
    try:
        player.run_command(command)
    except (EngineError, OSError) as error:
        print_error(str(error))
        if isinstance(error, EngineError) and error.code == "story_changed":
            _run_reporting_errors(player, "look")
