"""The `autoplay` method, which plays every path through the story and reports the endings."""

from collections import deque
from collections.abc import Callable, Mapping
from time import monotonic

from trl_engine.errors import EngineError
from trl_engine.model.story import Story
from trl_engine.play.choices import Choice
from trl_engine.play.path_report import PathReport, get_branch_key
from trl_engine.play.replay import build_stat_moves, list_syntax_notes
from trl_engine.play.results import AutoplayResult, Move
from trl_engine.play.runner import START, Playthrough, StopPlaythrough

DEFAULT_PATHS = 5_000
DEFAULT_SECONDS = 10


class _AutoPlaythrough(Playthrough):
    """Takes the options in `route`, and from there on always the first."""

    def __init__(
        self, story: Story, route: list[int], stats: list[Move], is_timed_out: Callable[[], bool]
    ) -> None:
        super().__init__(story)
        self.route, self._stats, self._is_timed_out = route, stats, is_timed_out

    def on_boundary(self, index: str) -> None:
        for move in self._stats if index == START else ():
            self.set_stat(index, move["stat"], move["value"])

    def choose_option(self, choice: Choice) -> int:
        depth = len(self.turns) - len(self._stats)
        if depth == len(self.route):
            self.route.append(0)
        return self.route[depth]

    def _run_to_fixpoint(self) -> None:
        if self._is_timed_out():
            raise StopPlaythrough
        super()._run_to_fixpoint()


def explore_paths(
    story: Story,
    paths: int = DEFAULT_PATHS,
    seconds: int = DEFAULT_SECONDS,
    stats: Mapping[str, object] | None = None,
) -> AutoplayResult:
    if paths < 1 or seconds < 1:
        raise EngineError("bad_argument", "`paths` and `seconds` must be at least 1.")
    deadline, initial_moves = monotonic() + seconds, build_stat_moves(stats or {}, START)
    report, notes = PathReport(story), list_syntax_notes(story)
    # Each entry is an earlier route, the depth at which to diverge from it, and the option to take there.
    untried: deque[tuple[list[int], int, int] | None] = deque([None])
    queued: set[object] = set()
    path_count, failures = 0, dict[str, None]()
    while untried and path_count < paths:
        branch = untried.popleft()
        route = [*branch[0][: branch[1]], branch[2]] if branch else []
        prefix_length = len(route)
        run = _AutoPlaythrough(story, route, initial_moves, lambda: monotonic() > deadline)
        try:
            run.run_to_end()
        except EngineError as error:
            if error.code not in ("too_many_moves", "limit_exceeded"):
                raise
            failures[f"A path was given up. {error.message}"] = None
        else:
            if not run.finished:
                untried.append(branch)
                report.add_playthrough(run)
                break
        report.add_playthrough(run)
        path_count += 1
        choices = [turn.choice for turn in run.turns if turn.choice]
        for depth, choice in enumerate(choices[prefix_length:], prefix_length):
            for index, option in enumerate(choice.options[1:], 1):
                # Untaken branches go first, so that a run which hits its budget covers the most branches.
                key = get_branch_key(choice.block, option.location or choice.syntax)
                (untried.append if key in queued else untried.appendleft)((route, depth, index))
                queued.add(key)
    notes += list(failures)[:3]
    if untried:
        budget = f"{paths:,} paths" if path_count >= paths else f"{seconds} seconds"
        notes.append(
            f"Cut short at the budget of {budget}, after {path_count:,} paths with at least {len(untried):,} "
            "to go. There may be more endings, and what is listed as unreached may yet be reachable."
        )
    cut_short = bool(untried or failures)
    return {
        "endings": report.list_endings(),
        "unreached": report.list_unreached(cut_short),
        "owed": report.list_owed_pay_offs(),
        "paths": path_count,
        "cut_short": cut_short,
        "budget": {"paths": paths, "seconds": seconds},
        "notes": notes,
    }
