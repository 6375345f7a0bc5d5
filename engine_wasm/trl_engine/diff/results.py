"""The result types of the story diff."""

from typing import Literal, TypedDict

from trl_engine.results import Diagnostic

TropeChangeKind = Literal["unpaid", "lost", "paid_off", "gained", "set_up"]


class TropeChange(TypedDict):
    """`unpaid` means that the trope loses its pay-off. Each cast lists the entities of one occurrence."""

    name: str
    trope: str
    change: TropeChangeKind
    casts: list[list[str]]
    summary: str


class FactChange(TypedDict):
    """An `ended` fact held to the story's end and no longer does; a `prolonged` one is the reverse."""

    fact: str
    change: Literal["added", "removed", "ended", "prolonged"]
    derived: bool
    line: int | None


class DiffCounts(TypedDict):
    errors_added: int
    errors_fixed: int
    facts: int


class CoverageChange(TypedDict):
    before: float
    after: float
    change: float


class NameChange(TypedDict):
    """The rest of a diff calls the node by its `new` name."""

    old: str
    new: str


class DiffResult(TypedDict):
    """Long lists are truncated; `counts` has their full lengths. A removed item has its old line."""

    summary: str
    errors_added: list[Diagnostic]
    errors_fixed: list[Diagnostic]
    renamed: list[NameChange]
    tropes: list[TropeChange]
    facts: list[FactChange]
    counts: DiffCounts
    coverage: CoverageChange
    unread_imports: list[str]


class FinishEditCheckResult(TypedDict):
    """`diagnostics` is None if the baseline is gone, or the edits do not match it."""

    diagnostics: list[Diagnostic] | None
    error_count: int
