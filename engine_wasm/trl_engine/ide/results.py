"""The result types of the editor services. Positions are as in `trl_engine.results`."""

from typing import Literal, TypedDict

from trl_engine.results import Definition, Edit, Gap, Reason, Span


class OutlineEntry(TypedDict):
    """A scope, an entity or a rule. `depth` is the number of enclosing scopes."""

    name: str
    kind: str
    about: str
    depth: int
    line: int
    end_line: int


class OutlineResult(TypedDict):
    """`text` summarises the story. The lists are empty unless the `entries` argument is true."""

    title: str
    text: str
    scopes: list[OutlineEntry]
    cast: list[OutlineEntry]
    rules: list[OutlineEntry]


class FileEdits(TypedDict):
    """Edits in reading order. They never overlap, and all refer to the text before any of them."""

    path: str
    edits: list[Edit]


class RenameResult(TypedDict):
    """The story's own file comes first."""

    name: str
    new_name: str
    kind: str
    count: int
    files: list[FileEdits]


class Reference(Span):
    path: str
    declares: bool
    text: str


class ReferencesResult(TypedDict):
    """`count` is the total, which may exceed the length of `references`."""

    name: str
    count: int
    references: list[Reference]


class SymbolInfo(Span):
    """`note` explains syntax, or why a name has no definition."""

    name: str
    kind: str
    note: str | None
    definitions: list[Definition]
    implies: list[str]
    used_by: list[str]


class LookupResult(TypedDict):
    meaning: SymbolInfo | None


class Option(TypedDict):
    """In `snippet`, `${}` is a placeholder. An option with a higher `rank` is more relevant."""

    label: str
    kind: str
    detail: str
    info: str | None
    snippet: str | None
    rank: int


class CompleteResult(TypedDict):
    """An option replaces the text from `column` to the cursor. `more` says that the list was truncated."""

    column: int
    options: list[Option]
    more: bool


class MarksResult(TypedDict):
    """The spans of undefined tags, and the foldable ranges."""

    unresolved: list[Span]
    folds: list[Span]


class CoveredLine(TypedDict):
    line: int
    status: Literal["covered", "partly", "gap"]


class CoverageResult(TypedDict):
    """The figures of `drams`, with only the first gaps listed, and the status of each line."""

    coverage: float
    density: float
    facts: int
    covered: int
    gap: list[Gap]
    lines: list[CoveredLine]


class DerivedFact(TypedDict):
    """`because` starts with the fact itself."""

    fact: str
    at: str
    ended: str | None
    because: list[Reason]


class FactsResult(TypedDict):
    count: int
    facts: list[DerivedFact]


class StorySegment(TypedDict):
    """A beat, a scene or a group of consecutive scenes."""

    name: str
    line: int


class GraphNode(TypedDict):
    name: str
    kind: str
    line: int | None


class GraphEdge(TypedDict):
    """An edge that holds from step `since` to before step `until`. It has a `rule`, a `line` or both."""

    source: str
    target: str
    kind: Literal["bond", "conflict", "holds", "presence", "cause", "relation", "event"]
    label: str
    since: int
    until: int | None
    line: int | None
    rule: str | None


class GraphResult(TypedDict):
    """`omitted` counts the least connected nodes, which a large cast leaves out."""

    steps: list[StorySegment]
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    omitted: int


class TimelineMark(TypedDict):
    column: int
    kind: Literal["builds", "in-flight", "confirmed"]
    spans: list[Span]


class TimelineRow(TypedDict):
    """An `owed` trope has a set-up that still awaits its pay-off."""

    name: str
    owed: bool
    marks: list[TimelineMark]


class TimelineResult(TypedDict):
    columns: list[StorySegment]
    rows: list[TimelineRow]


class Replacement(TypedDict):
    """`text` replaces `old`, which starts at that line and column."""

    path: str
    line: int
    column: int
    old: str
    text: str


class RenameEverywhereResult(TypedDict):
    """`path` is the story's own."""

    path: str
    name: str
    new_name: str
    kind: str
    edits: list[Replacement]


class UpdateImportPathsResult(TypedDict):
    edits: list[Replacement]
