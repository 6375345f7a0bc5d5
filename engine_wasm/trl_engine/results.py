"""The engine's result types. Lines and columns count code points from 1; ends are exclusive."""

from typing import Literal, NotRequired, TypedDict

Severity = Literal["error", "warning", "hint"]
Status = Literal["confirmed", "in-flight", "possible"]
# Keyed by variable name without the `$`. A value is in source syntax: `ida`, `"text"`, `7`.
Bindings = dict[str, str]


class Span(TypedDict):
    line: int
    column: int
    end_line: int
    end_column: int


class Edit(Span):
    text: str


class Fix(TypedDict):
    title: str
    edits: list[Edit]


class Diagnostic(Span):
    severity: Severity
    code: str
    message: str
    fixes: NotRequired[list[Fix]]


class ValidateResult(TypedDict):
    diagnostics: list[Diagnostic]


class CorpusFile(TypedDict):
    path: str
    source: str


class CorpusProblem(TypedDict):
    severity: Severity
    code: str
    path: str
    line: int
    message: str


class LoadResult(TypedDict):
    """`count` is the number of tropes. `errors` may list problems even when the corpus loaded."""

    ok: bool
    count: int
    errors: list[CorpusProblem]


class NeedsResult(TypedDict):
    paths: list[str]


class EmptyResult(TypedDict):
    pass


class TextResult(TypedDict):
    text: str


class VersionResult(TypedDict):
    engine: str
    version: str
    language_level: str
    corpus: str | None
    corpus_version: str | None
    tropes: int


class SceneResult(TypedDict):
    name: str
    line: int
    end_line: int


class Recognition(TypedDict):
    """`name` is the trope's title and `trope` its file stem. `occurrences` counts the rule's matches."""

    name: str
    trope: str
    rule: str
    path: str
    status: Status
    confidence: float
    bindings: Bindings
    spans: list[Span]
    missing: list[str]
    occurrences: int


class SuggestResult(TypedDict):
    tropes: list[Recognition]


class FiringInfo(TypedDict):
    rule: str
    path: str
    bindings: Bindings
    at: str
    lines: list[int]


class DerivedInfo(TypedDict):
    """`firing` is an index into `fired`. `ended` names the beat that removed the fact."""

    fact: str
    rule: str
    firing: int
    at: str
    ended: str | None


class Conflict(TypedDict):
    rules: list[str]
    fact: str
    at: str
    message: str


class Output(TypedDict):
    """A `print`, `surface`, `dialog`, `prompt` or `fork`. `rule` is None for one that the story wrote."""

    kind: str
    rule: str | None
    at: str
    text: str
    fields: dict[str, str]
    options: list[str]


class AmbiguityInfo(TypedDict):
    name: str | None
    line: int
    branches: list[str]
    open_ended: bool
    resolved: str | None


class OmittedFirings(TypedDict):
    """The number of a rule's repeated firings that added no fact. `fired` and `outputs` exclude them."""

    rule: str
    firings: int


class EvalResult(TypedDict):
    fired: list[FiringInfo]
    derived: list[DerivedInfo]
    conflicts: list[Conflict]
    outputs: list[Output]
    ambiguities: list[AmbiguityInfo]
    omitted: NotRequired[list[OmittedFirings]]


class Gap(Span):
    fact: str


class DramsResult(TypedDict):
    """`coverage` is a percentage."""

    density: float
    coverage: float
    facts: int
    covered: int
    summary: str
    gap: list[Gap]


class Symbol(Span):
    name: str
    kind: str
    label: str | None
    container: str | None
    tags: list[str]
    extent: Span
    references: int


class SymbolsResult(TypedDict):
    symbols: list[Symbol]


class Link(Span):
    """`kind` is an operator, `parameter`, `imply`, `alias`, `assoc`, `is-a`, `when` or `then`."""

    source: str
    target: str
    kind: str
    label: str | None


class LinksResult(TypedDict):
    links: list[Link]


class Reason(TypedDict):
    """Why a fact holds: it is stated at `path` and `line`, or derived by the `rule` defined there."""

    fact: str
    path: str
    line: int
    rule: str | None
    depth: int


class Term(TypedDict):
    term: str
    met: bool
    fact: str | None
    line: int | None
    note: str | None


class RuleExplanation(TypedDict):
    rule: str
    status: Literal["confirmed", "in-flight", "possible", "absent"]
    confidence: float
    bindings: Bindings
    matched: list[Term]
    missing: list[Term]
    summary: str


class ExplainResult(TypedDict):
    name: str
    trope: str
    path: str
    status: Literal["confirmed", "in-flight", "possible", "absent"]
    rules: list[RuleExplanation]


class Definition(TypedDict):
    name: str
    kind: str
    path: str
    line: int
    source: str
    comment: str | None


class DefineResult(TypedDict):
    term: str
    definitions: list[Definition]
    implies: list[str]
    verb_classes: list[str]
    used_by: list[str]


class FactHistory(TypedDict):
    fact: str
    since: str
    until: str | None
    rule: str | None
    line: int | None


class DescribeResult(TypedDict):
    token: str
    kind: str
    summary: str
    definitions: list[Definition]
    facts: list[FactHistory]
    uses: list[Span]


class TropeEntry(TypedDict):
    name: str
    trope: str
    path: str
    bucket: str
    category: str
    domain: str
    description: str
    rules: list[str]
    terms: list[str]


class CorpusResult(TypedDict):
    count: int
    buckets: list[str]
    tropes: list[TropeEntry]


class CorpusSourceResult(TypedDict):
    name: str
    trope: str
    path: str
    source: str


class QueryMatch(TypedDict):
    bindings: Bindings
    spans: list[Span]
    because: list[Reason]


class QueryResult(TypedDict):
    as_of: str
    count: int
    matches: list[QueryMatch]
    notes: list[str]


class Shape(TypedDict):
    rule: str
    name: str
    path: str
    status: Status
    confidence: float
    bindings: Bindings
    why: NotRequired[list[Term]]


class ShapeResult(TypedDict):
    shapes: list[Shape]


class TagOrigin(TypedDict):
    tag: str
    origin: Literal["file", "imply", "corpus", "nowhere"]
    path: str | None
    uses: int
    line: int


class ReportResult(TypedDict):
    """`inline_tags` are defined nowhere. `reuse` is the percentage of tags that the corpus defines."""

    tags: list[TagOrigin]
    inline_tags: list[str]
    reuse: float


class GateCheck(TypedDict):
    name: str
    ok: bool
    problems: list[str]


class GateResult(TypedDict):
    ok: bool
    checks: list[GateCheck]
    report: ReportResult
    drams: DramsResult


class SelfcheckEntry(TypedDict):
    trope: str
    path: str
    confirmed: bool
    rules: list[str]
    others: list[str]
    reason: str | None


class SelfcheckResult(TypedDict):
    """`others_mean` is how many other tropes a vignette confirms, on average."""

    confirmed: int
    total: int
    ratio: float
    others_mean: float
    tropes: list[SelfcheckEntry]


class SearchMatch(TypedDict):
    """`kind` is what declares the name, or `tag`, `trope`, or `text` for a line that has the words."""

    name: str | None
    kind: str
    path: str
    line: int
    text: str
    uses: int | None


class FindResult(TypedDict):
    """`count` includes the matching lines that exceed the limit and are not in `matches`."""

    count: int
    matches: list[SearchMatch]
    did_you_mean: list[str]


class RouteStep(TypedDict):
    """`fact` links the two nodes. It is written on `line`, or `rule` derived it."""

    source: str
    target: str
    fact: str
    line: int | None
    rule: str | None
    since: str
    until: str | None


class Route(TypedDict):
    nodes: list[str]
    steps: list[RouteStep]


class TraceResult(TypedDict):
    """`complete` is false if there may be more routes within the steps allowed."""

    direction: str
    routes: list[Route]
    complete: bool
