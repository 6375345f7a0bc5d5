"""The result types of the playtesting methods."""

from typing import Literal, NotRequired, TypedDict


class Move(TypedDict):
    """A `choice`, or a `stat` set to a `value`. It was made `at` a question's id, `start` or `end`."""

    at: str
    choice: NotRequired[str]
    stat: NotRequired[str]
    value: NotRequired[float]


class PlayLine(TypedDict):
    """One trace entry. `style` is a dialog's kind, and `facts` are those that a rule or choice added."""

    kind: Literal["fact", "event", "rule", "dialog", "message", "question", "choice", "stat"]
    text: str
    at: str
    path: str
    line: int
    speaker: NotRequired[str]
    style: NotRequired[str]
    cue: NotRequired[str]
    facts: NotRequired[list[str]]


class PlayQuestion(TypedDict):
    """A fork's last option is its timeout."""

    id: str
    kind: Literal["prompt", "fork", "ambiguity"]
    text: str
    options: list[str]
    target: str | None
    duration: str | None
    at: str
    path: str
    line: int


class PlayStat(TypedDict):
    """`name` is `node.Stat`."""

    name: str
    value: float | None
    min: float | None
    max: float | None


class OwedPayoff(TypedDict):
    trope: str
    rule: str
    pay_off: str
    bindings: dict[str, str]
    at: str


class PlayResult(TypedDict):
    """`moves` are those valid for the current text. `lines` start at the last choice, unless `whole`."""

    moves: list[Move]
    finished: bool
    question: PlayQuestion | None
    ending: str | None
    lines: list[PlayLine]
    stats: list[PlayStat]
    owed: list[OwedPayoff]
    notes: list[str]


class PlayTraceResult(TypedDict):
    """`first` is the number of the first of `lines`. `cursor` continues after the last."""

    lines: list[PlayLine]
    first: int
    remaining: int
    cursor: str
    notes: list[str]


class Ending(TypedDict):
    """`choices` and `moves` are the shortest path to the ending. `facts` distinguish it from the others."""

    name: str
    paths: int
    choices: list[str]
    other_routes: list[list[str]]
    moves: list[Move]
    facts: list[str]


class Unreached(TypedDict):
    kind: Literal["branch", "rule"]
    name: str
    rule: str | None
    reason: str
    path: str
    line: int


class OwedOnPaths(OwedPayoff):
    paths: int
    choices: list[str]
    moves: list[Move]


class Budget(TypedDict):
    paths: int
    seconds: int


class AutoplayResult(TypedDict):
    """If `cut_short` is true, `unreached` may include branches and rules that are reachable."""

    endings: list[Ending]
    unreached: list[Unreached]
    owed: list[OwedOnPaths]
    paths: int
    cut_short: bool
    budget: Budget
    notes: list[str]
