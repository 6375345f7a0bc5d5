"""Playtesting tools. The room stores a playthrough's moves, and the engine replays them for each call."""

from typing import Annotated

from pydantic import Field

from troperoom_mcp.connectors.base import RoomClient
from troperoom_mcp.tools.common.definition import Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.paging import PagedArguments, add_next_page_hint
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_protocol.playthroughs import EndPlaythrough, GetPlaythrough, Playthrough, SavePlaythrough


class Stat(Arguments):
    name: str = Field(description="`node.Stat`, such as `skiff.Hull`.")
    value: float = Field(allow_inf_nan=False)


StartingStats = Annotated[list[Stat], Field(default=[], description="Stats to set before the story begins.")]


class StartArguments(Arguments):
    stats: StartingStats
    choices: list[str | int] = Field(
        default=[], description="Choices to make straight away, such as a route from trl_autoplay."
    )


class PlaythroughArguments(Arguments):
    playthrough: str = Field(description="The handle that trl_play_start gave.")


class ChooseArguments(PlaythroughArguments):
    choice: str | int | None = Field(default=None, description="An option's label, or its number from 1.")
    stats: list[Stat] = Field(default=[], description="Stats to set before choosing, or without choosing.")


class StateArguments(PlaythroughArguments, PagedArguments):
    pass


class TraceArguments(PlaythroughArguments):
    from_start: bool = Field(default=False, description="Read the trace from its first line again.")


class AutoplayArguments(PagedArguments):
    paths: int | None = Field(default=None, ge=1, description="The most paths to walk. Default: 5,000.")
    seconds: int | None = Field(default=None, ge=1, le=20, description="The longest to walk. Default: 10.")
    stats: StartingStats


def _build_stat_map(stats: list[Stat]) -> Json:
    return {stat.name: stat.value for stat in stats}


def _get_choices(moves: list[Json]) -> list[str]:
    return [move["choice"] for move in moves if "choice" in move]


def _get_question_id(state: Json) -> str:
    return state["question"]["id"] if state["question"] else "end"


def _format_state(handle: str, state: Json) -> Json:
    result = {"playthrough": handle, **state, "choices": _get_choices(state["moves"])}
    del result["moves"]
    if state.get("page", 1) < state.get("pages", 1):
        result["next"] = f"Call trl_play_state with page={state['page'] + 1} for more."
    return result


async def _load_playthrough(call: ToolCall, args: PlaythroughArguments) -> tuple[RoomClient, Playthrough]:
    room = await call.connect()
    return room, await room.request(GetPlaythrough(id=args.playthrough))


@define_tool("playtesting", title="Start a playthrough", effect=Effect.ADDS)
async def trl_play_start(call: ToolCall, args: StartArguments) -> Json:
    """Starts a playthrough of the story, and plays to its first prompt, fork or open ambiguity. Gives a
    handle, the lines on the way and the question with its options. Playing never changes the story."""
    room = await call.connect()
    state = await room.call_engine(
        "play", {"stats": _build_stat_map(args.stats), "choices": args.choices, "seen": "start"}
    )
    stored = await room.request(SavePlaythrough(moves=state["moves"], seen=_get_question_id(state)))
    return _format_state(stored.id, state)


@define_tool("playtesting", title="Choose in a playthrough", effect=Effect.ADDS)
async def trl_play_choose(call: ToolCall, args: ChooseArguments) -> Json:
    """Answers a playthrough's question, and plays on to the next one or to the ending. A fork's last option
    is its timeout. It can also set stats."""
    if args.choice is None and not args.stats:
        raise AppError("bad_request", "Give a `choice`, `stats` or both. trl_play_state shows the options.")
    room, stored = await _load_playthrough(call, args)
    choices = [] if args.choice is None else [args.choice]
    state = await room.call_engine(
        "play",
        {
            "moves": stored.moves,
            "seen": stored.seen,
            "stats": _build_stat_map(args.stats),
            "choices": choices,
        },
    )
    await room.request(
        SavePlaythrough(
            id=stored.id, moves=state["moves"], previous=stored.moves, seen=_get_question_id(state)
        )
    )
    return _format_state(stored.id, state)


@define_tool("playtesting", title="Show a playthrough", effect=Effect.SETS)
async def trl_play_state(call: ToolCall, args: StateArguments) -> Json:
    """Where a playthrough stands: the lines since the last choice, the question or the ending, the stats,
    and at the end the pay-offs still owed. After an edit, your choices are replayed on the new text."""
    room, stored = await _load_playthrough(call, args)
    state = await room.call_engine("play", {"moves": stored.moves}, args.page)
    await room.request(SavePlaythrough(id=stored.id, seen=_get_question_id(state)))
    return _format_state(stored.id, state)


@define_tool("playtesting", title="Read a playthrough's trace", effect=Effect.ADDS)
async def trl_play_trace(call: ToolCall, args: TraceArguments) -> Json:
    """What a playthrough has done, line by line: facts, events, dialog, rules that fired and choices, each
    with its scene and line. It continues from where you last read."""
    room, stored = await _load_playthrough(call, args)
    cursor = "" if args.from_start else stored.cursor
    trace = await room.call_engine("play_trace", {"moves": stored.moves, "cursor": cursor})
    await room.request(SavePlaythrough(id=stored.id, cursor=trace.pop("cursor")))
    return trace | {"next": "Call again for more."} if trace["remaining"] else trace


@define_tool("playtesting", title="End a playthrough", effect=Effect.REMOVES)
async def trl_play_end(call: ToolCall, args: PlaythroughArguments) -> Json:
    """Ends a playthrough and gives its choices, with which trl_play_start can play it again."""
    room = await call.connect()
    ended = await room.request(EndPlaythrough(id=args.playthrough))
    return {"ended": ended.id, "choices": _get_choices(ended.moves)}


@define_tool("playtesting", title="Play every branch", effect=Effect.READS)
async def trl_autoplay(call: ToolCall, args: AutoplayArguments) -> Json:
    """Walks every branch of the story within a budget, and says if it was cut short. Gives the distinct
    endings with the choices that reach them, the branches and rules that nothing reaches, and the pay-offs
    left owed on some path."""
    engine_arguments = {"paths": args.paths, "seconds": args.seconds, "stats": _build_stat_map(args.stats)}
    room = await call.connect()
    return add_next_page_hint(await room.call_engine("autoplay", engine_arguments, args.page))
