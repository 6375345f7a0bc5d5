"""The values in facts and patterns, and the reserved predicates."""

from collections.abc import Iterable, Iterator
from typing import Any

# A name, text with its quotes, a number, or a tuple of these. In a pattern or an action, also a `$variable`.
Value = Any
Row = tuple[Value, ...]
Params = tuple[tuple[str, Value], ...]
# The evaluator knows a fact by its number in the ledger.
Serial = int
# The values of a pattern's variables, then the serials of the facts that it rests on.
Match = tuple[Any, ...]

# The evaluator's own relations start with a character that no tag or edge can.
INTERNAL = "."
KIND = ".kind:"
POSITION = ".position"
THIS_SCENE = ".scene"
SCENE_EVENTS = ".scene-events"
BEAT_EVENTS = ".beat-events"
ANY_TAG = "*"
VERB_CLASS = "&"
STAT = "^"
LABEL = ":"
# The keys under which an edge keeps the markers of its ends.
OTHER_END = {"@0": "@1", "@1": "@0"}


def is_variable(value: Value) -> bool:
    return type(value) is str and value[:1] == "$"


def variables_in(values: Iterable[Value]) -> Iterator[str]:
    """The variables among some values, and in their lists."""
    for value in values:
        if type(value) is tuple:
            yield from variables_in(value)
        elif is_variable(value):
            yield value


def is_hidden(variable: str) -> bool:
    """Whether the compiler made this variable up."""
    return "'" in variable


def spell(value: Value) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(spell, value))}]"
    return str(value)


def spell_bindings(variables: tuple[str, ...], values: Row) -> dict[str, str]:
    return {
        name[1:]: spell(value) for name, value in zip(variables, values, strict=True) if not is_hidden(name)
    }
