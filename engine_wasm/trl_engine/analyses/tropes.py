"""The `suggest`, `explain` and `shape` methods, which report recognised tropes."""

from collections.abc import Iterator
from typing import Literal

from trl_engine import results
from trl_engine.analyses.catalogue import find_trope
from trl_engine.analyses.near_miss import PartialMatch
from trl_engine.analyses.provenance import get_story_line, list_spans
from trl_engine.analyses.recognition import Finding, Recogniser, adds_trope_tag
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.evaluation.patterns import Atom, Kind, Term
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import VERB_CLASS, format_value
from trl_engine.model.story import Story
from trl_engine.results import Recognition, RuleExplanation, Status
from trl_engine.spelling import build_not_found_error
from trl_engine.syntax import tree

_STATUSES: tuple[Status, ...] = ("confirmed", "in-flight", "possible")
_EXPLAIN_STATUSES: tuple[Status | Literal["absent"], ...] = (*_STATUSES, "absent")
_HEAD_AND_TAIL_COUNT = 10


def suggest_tropes(story: Story, status: str | None = None) -> results.SuggestResult:
    if status is not None and status not in _STATUSES:
        raise build_not_found_error("status", status, _STATUSES)
    ranked = story.get_cached(_rank_recognitions)
    return {"tropes": [entry for entry, _ in ranked if status in (None, entry["status"])]}


def _take_head_and_tail[T](items: list[T]) -> list[T]:
    return items[:_HEAD_AND_TAIL_COUNT] + items[_HEAD_AND_TAIL_COUNT:][-_HEAD_AND_TAIL_COUNT:]


def _rank_recognitions(story: Story) -> list[tuple[Recognition, Finding]]:
    """Sort recognitions: each trope's best before any trope's second best, and near misses last."""
    findings = story.get_cached(Recogniser).findings
    scored = [(entry, f, weight) for f in findings for entry, weight in _iter_recognitions(story, f)]
    scored.sort(key=lambda r: (_STATUSES.index(r[0]["status"]), r[1].is_set_up, -r[0]["confidence"], -r[2]))
    seen: set[tuple[str, str]] = set()
    tiers: tuple[list[tuple[Recognition, Finding]], ...] = ([], [], [])
    for entry, finding, _ in scored:
        key = entry["trope"], entry["status"]
        tiers[2 if entry["status"] == "possible" else key in seen].append((entry, finding))
        seen.add(key)
    return [row for tier in tiers for row in tier]


def _iter_recognitions(story: Story, finding: Finding) -> Iterator[tuple[Recognition, float]]:
    recogniser, trope, rule = story.get_cached(Recogniser), finding.trope, finding.rule

    def build_entry(
        status: Status, confidence: float, match: Firing | PartialMatch, missing: list[Term], occurrences: int
    ) -> tuple[Recognition, float]:
        facts = match.list_story_facts() if isinstance(match, Firing) else match.facts
        spans = list_spans(story, facts)
        return {
            "name": trope.title,
            "trope": trope.stem,
            "rule": rule.name,
            "path": trope.source.path,
            "status": status,
            "confidence": confidence,
            "bindings": match.bindings,
            "spans": spans,
            "missing": [term.text for term in missing if term.role != "kind"],
            "occurrences": occurrences,
        }, len(spans) + 3 * adds_trope_tag(trope, rule) - 2 * _matched_by_verb_class(finding, facts)

    # Whether an omitted set-up was paid off is not known.
    omitted = 0 if finding.is_set_up else recogniser.omitted.get(rule, 0)
    for firing in _take_head_and_tail(finding.paid):
        yield build_entry("confirmed", 1.0, firing, [], len(finding.paid) + omitted)
    open_pay_offs = [pending for pending in finding.unpaid if not pending.lapsed]
    for firing, pay_off, lapsed in (
        _take_head_and_tail(open_pay_offs) if open_pay_offs or finding.paid else finding.unpaid[:1]
    ):
        rest = recogniser.match_pay_off(firing, pay_off)
        status: Status = "possible" if lapsed else "in-flight"
        count = len(open_pay_offs or finding.unpaid)
        yield build_entry(status, max(0.5, rest.confidence), firing, rest.missing, count)
    if not _has_trope_fired(story, finding) and recogniser.near_misses.could_be_near(rule.main):
        partial = recogniser.get_partial_match(rule)
        # One matched term is not enough if its verb matched only through a verb class.
        if partial.is_near and (partial.score[0] > 1 or not _matched_by_verb_class(finding, partial.facts)):
            yield build_entry("possible", partial.confidence, partial, partial.missing + partial.unchecked, 1)


def _collect_fired_tropes(story: Story) -> set[str]:
    return {f.trope.stem for f in story.get_cached(Recogniser).findings if f.paid or f.unpaid}


def _has_trope_fired(story: Story, finding: Finding) -> bool:
    return finding.trope.stem in story.get_cached(_collect_fired_tropes)


def _matched_by_verb_class(finding: Finding, facts: list[Fact]) -> bool:
    """Whether an event in `facts` matched through its verb's class, and not the rule's own verb."""
    nodes = (node for node in tree.walk(finding.rule.syntax.when) if isinstance(node, tree.Node))
    words = {tag.name.text for node in nodes for tag in node.tags}
    return any(fact.facet == "&" and fact.predicate not in words for fact in facts)


def explain_trope(story: Story, trope: str) -> results.ExplainResult:
    findings = story.get_cached(Recogniser).findings
    chosen = find_trope(trope, [*(finding.trope for finding in findings), *story.corpus.tropes.values()])
    rules = [explain_rule(story, finding) for finding in findings if finding.trope == chosen]
    status = min((r["status"] for r in rules), key=_EXPLAIN_STATUSES.index, default=_EXPLAIN_STATUSES[-1])
    path = chosen.source.path
    return {"name": chosen.title, "trope": chosen.stem, "path": path, "status": status, "rules": rules}


def explain_rule(story: Story, finding: Finding) -> RuleExplanation:
    recogniser, rule = story.get_cached(Recogniser), finding.rule
    moments = story.get_cached(run_story).world.moments
    status: Literal["confirmed", "in-flight", "possible", "absent"]
    if finding.paid or finding.unpaid:
        firing = finding.paid[0] if finding.paid else finding.unpaid[0].firing
        bound = dict(zip(rule.main.variables, firing.values, strict=True))
        partial = PartialMatch(
            [t for t in rule.main.terms if t.text], [], [], bound, firing.list_story_facts()
        )
        status, confidence, incomplete = "confirmed", 1.0, partial
        summary = f"Every condition held at {moments[firing.moment]}."
        if not finding.paid:
            _, pay_off, lapsed = finding.unpaid[0]
            incomplete = recogniser.match_pay_off(firing, pay_off)
            status, confidence = "possible" if lapsed else "in-flight", max(0.5, incomplete.confidence)
            outcome = "did not come before the set-up was undone" if lapsed else "is still owed"
            summary = f"The set-up held at {moments[firing.moment]}. Its pay-off, {pay_off.name}, {outcome}."
    else:
        partial = incomplete = recogniser.get_partial_match(rule)
        status, confidence = ("possible", partial.confidence) if partial.is_near else ("absent", 0.0)
        unmet = [term.text for term in partial.missing or partial.unchecked]
        never_together = "Each term held at some point, but never all at once."
        summary = f"Missing: {'; '.join(unmet)}." if unmet else never_together
    return {
        "rule": rule.name,
        "status": status,
        "confidence": confidence,
        "bindings": partial.bindings,
        "matched": [_describe_met(story, term, partial) for term in partial.met],
        "missing": [
            _describe_unmet(story, term, incomplete) for term in incomplete.missing + incomplete.unchecked
        ],
        "summary": summary,
    }


def _describe_met(story: Story, term: Term, partial: PartialMatch) -> results.Term:
    first = term.conditions[0]
    fact = None
    if isinstance(first, Atom):
        sources = story.get_cached(run_story).world.store.sources.get(first.shape.predicate, ())
        predicates = {stored for stored, _, _ in sources}
        values = {partial.bound.get(value, value) for value in first.terms}
        matching = [f for f in partial.facts if f.predicate in predicates and f.subject in values]
        fact = max(matching, key=lambda f: len(values & {f.other, *dict(f.params).values()}), default=None)
    note = None
    if fact and fact.firing:
        note = f"derived by {fact.firing.clause.rule.name}"
    elif fact and isinstance(first, Atom) and fact.predicate not in term.text:
        link = "is in the verb class" if first.shape.predicate[0] == VERB_CLASS else "implies"
        note = f"{fact.predicate} {link} {first.shape.predicate.lstrip(VERB_CLASS)}"
    line = get_story_line(story, fact) if fact else None
    return {"term": term.text, "met": True, "fact": str(fact) if fact else None, "line": line, "note": note}


def _describe_unmet(story: Story, term: Term, partial: PartialMatch) -> results.Term:
    first = term.conditions[0]
    bound = [f"{name} is {format_value(value)}" for name, value in partial.bound.items() if name in term.text]
    note = f"not so where {' and '.join(bound)}" if bound else "nothing in the story matches"
    if term in partial.unchecked:
        note = "depends on a missing term"
    elif isinstance(first, Kind):
        node = partial.bound.get(first.terms[0], first.terms[0])
        kind = story.get_cached(run_story).world.kinds.get(format_value(node))
        note = f"{format_value(node)} is {f'declared as {kind}' if kind else 'not declared'}"
    return {"term": term.text, "met": False, "fact": None, "line": None, "note": note}


def list_shapes(story: Story, why: bool = False) -> results.ShapeResult:
    shapes: dict[tuple[str, str], results.Shape] = {}
    for entry, finding in story.get_cached(_rank_recognitions):
        if (key := (entry["path"], entry["rule"])) not in shapes:
            shapes[key] = {
                "rule": entry["rule"],
                "name": entry["name"],
                "path": entry["path"],
                "status": entry["status"],
                "confidence": entry["confidence"],
                "bindings": entry["bindings"],
            }
            if why:
                explained = explain_rule(story, finding)
                shapes[key]["bindings"] = explained["bindings"]
                shapes[key]["why"] = explained["matched"] + explained["missing"]
    return {"shapes": list(shapes.values())}
