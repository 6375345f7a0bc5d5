"""The `play` and `play_trace` methods, which replay a list of moves on the story's current text."""

import math
import zlib
from collections import deque
from collections.abc import Mapping, Sequence

from trl_engine import limits
from trl_engine.errors import EngineError
from trl_engine.json_codec import dump_json
from trl_engine.model.story import Story
from trl_engine.play.choices import Choice
from trl_engine.play.results import Move, PlayLine, PlayResult, PlayTraceResult
from trl_engine.play.runner import END, START, Playthrough, StopPlaythrough
from trl_engine.play.trace import build_trace
from trl_engine.play.triggers import Triggers

_DETAIL_KINDS = ("fact", "rule")
# The moves come first in a result, and must all fit on its first page.
_MAX_MOVES_CHARACTERS = 35_000
_MAX_TRACE_CHARACTERS = limits.PAGE_CHARACTERS - 5_000


def build_stat_moves(stats: Mapping[str, object], point: str) -> list[Move]:
    return _validate_moves([{"at": point, "stat": name, "value": value} for name, value in stats.items()])


def _validate_moves(moves: Sequence[object]) -> list[Move]:
    checked: list[Move] = []
    for move in moves:
        match move:
            case {"at": str(point), "choice": str(label)}:
                checked.append({"at": point, "choice": label})
            case {"at": str(point), "stat": str(name), "value": value}:
                if not isinstance(value, int | float) or not abs(value) < math.inf:
                    raise EngineError("bad_argument", f"The value of `{name[:100]}` must be a number.")
                checked.append({"at": point, "stat": name, "value": value})
            case _:
                raise EngineError("bad_argument", "A move has `at`, and a `choice` or a `stat` and `value`.")
    return checked


def list_syntax_notes(story: Story) -> list[str]:
    errors = [d for d in story.source.syntax_diagnostics if d["severity"] == "error"]
    return [
        f"Line {diagnostic['line']}: {diagnostic['message']} What could not be read is left out."
        for diagnostic in errors[:1]
    ]


class Replay(Playthrough):
    """Replays `moves` for as long as they are valid, then sets `stats`, then takes the new `choices`."""

    def __init__(
        self,
        story: Story,
        moves: Sequence[object],
        stats: Mapping[str, object] | None = None,
        choices: Sequence[object] = (),
        seen: str | None = None,
    ) -> None:
        super().__init__(story)
        self.choice: Choice | None = None
        self._recorded = deque(_validate_moves(moves))
        self._stats, self._choices, self._seen = stats or {}, deque(choices), seen
        self._dropped: list[Move] = []
        self.run_to_end()
        if self._choices:
            raise EngineError("finished", "The story has ended, so there is nothing left to choose.")

    def on_boundary(self, point: str) -> None:
        turn_count = len(self.turns)
        self._replay_stats(point)
        # A stat that is set at the end can raise another question, after which END is reached again.
        if len(self.turns) == turn_count if point == END else self._seen == START:
            self._start_new_moves(point)

    def _replay_stats(self, point: str) -> None:
        recorded = self._recorded
        while recorded and recorded[0]["at"] == point and "stat" in recorded[0]:
            move = recorded.popleft()
            try:
                self.set_stat(point, move["stat"], move["value"])
            except EngineError:
                self._dropped.append(move)

    def choose_option(self, choice: Choice) -> int:
        self._replay_stats(choice.id)
        labels = [option.label for option in choice.options]
        recorded = self._recorded
        if recorded and recorded[0]["at"] == choice.id and recorded[0].get("choice") in labels:
            return labels.index(recorded.popleft()["choice"])
        self._start_new_moves(choice.id)
        if not self._choices:
            self.choice = choice
            raise StopPlaythrough
        answer = self._choices.popleft()
        return choice.find_option(answer if isinstance(answer, int) else str(answer))

    def _start_new_moves(self, point: str) -> None:
        """Drop the remaining recorded moves, check `seen` against `point`, and set the new stats."""
        self._dropped += self._recorded
        if self._stats or self._choices:
            self._dropped.clear()
        self._recorded.clear()
        if self._seen not in (None, point):
            message = "The story was edited and now asks something else. Look at it, then choose."
            raise EngineError("story_changed", message)
        stats, self._stats, self._seen = self._stats, {}, None
        for move in build_stat_moves(stats, point):
            self.set_stat(point, move["stat"], move["value"])

    def list_notes(self) -> list[str]:
        notes = list_syntax_notes(self.story)
        if dropped := self._dropped:
            more = f" It and {len(dropped) - 1} more are set aside." if len(dropped) > 1 else ""
            first = dropped[0].get("choice") or dropped[0].get("stat")
            notes.append(f"The story has changed: your move “{first}” no longer fits.{more}")
        for option in self.choice.options if self.choice else ():
            triggers = self.choice and option.triggers and Triggers(self.choice, option, self.world)
            if triggers and triggers.find_bindings(self.world) is not None:
                notes.append(f"The story has triggered “{option.label}”: `{triggers.text}` holds.")
        for pending, _ in self.untriggered:
            notes.append(f"Part of “{pending.option.label}” waits until `{pending.text}` holds.")
        return notes


def play_story(
    story: Story,
    moves: Sequence[object] = (),
    stats: Mapping[str, object] | None = None,
    choices: Sequence[object] = (),
    seen: str | None = None,
    whole: bool = False,
) -> PlayResult:
    """Play the story. New moves are rejected unless `seen` is None or the current question's id."""
    run = Replay(story, moves, stats, choices, seen)
    if len(dump_json(run.moves)) > _MAX_MOVES_CHARACTERS:
        limit = _MAX_MOVES_CHARACTERS
        message = f"The moves of a playthrough may take {limit:,} characters. Start a new one."
        raise EngineError("too_many_moves", message)
    lines = build_trace(run)
    if not whole:
        last = max((index for index, line in enumerate(lines) if line["kind"] == "choice"), default=0)
        lines = [line for line in lines[last:] if line["kind"] not in _DETAIL_KINDS]
    return {
        "moves": run.moves,
        "finished": run.finished,
        "question": run.choice.to_question(story) if run.choice else None,
        "ending": run.get_ending() if run.finished else None,
        "lines": lines,
        "stats": run.list_stats(),
        "owed": run.list_owed_pay_offs() if run.finished else [],
        "notes": run.list_notes(),
    }


def get_trace_page(story: Story, moves: Sequence[object] = (), cursor: str = "") -> PlayTraceResult:
    """Return as many trace lines after `cursor` as fit in one page."""
    run = Replay(story, moves)
    lines, notes = build_trace(run), run.list_notes()
    count = cursor.partition(":")[0]
    first = int(count) if count.isdecimal() else 0
    if cursor and cursor != _build_cursor(lines[:first]):
        first = 0
        notes.append("Lines that you had read have changed, so the trace starts again from the top.")
    end, size = first, 0
    while end < len(lines) and (
        (size := size + len(dump_json(lines[end])) + 1) < _MAX_TRACE_CHARACTERS or end == first
    ):
        end += 1
    return {
        "lines": lines[first:end],
        "first": first + 1,
        "remaining": len(lines) - end,
        "cursor": _build_cursor(lines[:end]),
        "notes": notes,
    }


def _build_cursor(lines: list[PlayLine]) -> str:
    return f"{len(lines)}:{zlib.crc32(ascii([line['text'] for line in lines]).encode()):x}"
