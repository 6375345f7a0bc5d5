"""Recognises tropes from the evaluation. A rule that fired is confirmed, unless it awaits a pay-off."""

from typing import NamedTuple

from trl_engine.analyses.near_miss import NearMissFinder, PartialMatch
from trl_engine.evaluation.effects import ADD, REMOVE
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.evaluation.program import Rule
from trl_engine.evaluation.run import run_story
from trl_engine.model.corpus import Trope, get_stem
from trl_engine.model.story import Story
from trl_engine.spelling import normalize_name
from trl_engine.syntax.tree import EDGES


class PendingPayoff(NamedTuple):
    """A set-up without its pay-off. It has `lapsed` if a fact that the pay-off needs has been removed."""

    firing: Firing
    pay_off: Rule
    lapsed: bool


class Finding(NamedTuple):
    """The firings of one rule of a trope. `paid` firings are complete; `unpaid` ones await a pay-off."""

    trope: Trope
    rule: Rule
    is_set_up: bool
    paid: list[Firing]
    unpaid: list[PendingPayoff]


class Recogniser:
    def __init__(self, story: Story) -> None:
        run = story.get_cached(run_story)
        self.near_misses = NearMissFinder(run.world.store, story.chronology)
        self._partial_matches: dict[Rule, PartialMatch] = {}
        self.omitted = run.chainer.count_omitted()
        self._support = run.chainer.collect_support()
        self._fired: dict[Rule, list[Firing]] = {}
        for firing in run.chainer.firings:
            self._fired.setdefault(firing.clause.rule, []).append(firing)
        groups = _group_rules_by_trope(story, run.rules).items()
        self.findings = [self._build_finding(trope, rule, rules) for trope, rules in groups for rule in rules]

    def get_partial_match(self, rule: Rule) -> PartialMatch:
        if rule not in self._partial_matches:
            self._partial_matches[rule] = self.near_misses.select_best_match(rule.main)
        return self._partial_matches[rule]

    def match_pay_off(self, firing: Firing, pay_off: Rule) -> PartialMatch:
        """Return the best partial match of the rule `pay_off` for the set-up `firing`."""
        given = {
            atom.terms[0]: fact.subject
            for atom in pay_off.main.atoms
            for fact in reversed(firing.asserted_facts)
            if atom.shape.predicate == fact.predicate and atom.terms[0] in pay_off.main.variables
        }
        return self.near_misses.select_best_match(pay_off.main, given)

    def _build_finding(self, trope: Trope, rule: Rule, siblings: list[Rule]) -> Finding:
        firings = self._fired.get(rule, [])
        pay_offs = _find_pay_offs(trope, rule, siblings) if firings else {}
        if not pay_offs:
            return Finding(trope, rule, False, firings, [])
        used = set[Fact]().union(*(self._support.get(later, ()) for later in pay_offs))
        finding, pay_off = Finding(trope, rule, True, [], []), next(iter(pay_offs))
        for firing in firings:
            links = [fact for fact in firing.asserted_facts if fact.predicate in pay_off.main.required]
            lapsed = any(fact.until is not None for fact in links)
            # Tropes share tags. The pay-off counts even if another trope's rule removed this tag first.
            is_used = not used.isdisjoint(firing.asserted_facts)
            if is_used or (lapsed and not self.match_pay_off(firing, pay_off).score[1]):
                finding.paid.append(firing)
            else:
                finding.unpaid.append(PendingPayoff(firing, pay_off, lapsed))
        finding.unpaid.sort(key=lambda pending: pending.lapsed)
        return finding


def adds_trope_tag(trope: Trope, rule: Rule) -> bool:
    """Whether `rule` adds the tag that is named after `trope`."""
    names = {normalize_name(name).removeprefix("the") for name in (trope.stem, trope.title)}
    added = (change.predicate for change in rule.changes if change.action == ADD)
    return any(normalize_name(predicate).removeprefix("the") in names for predicate in added)


def _find_pay_offs(trope: Trope, rule: Rule, siblings: list[Rule]) -> dict[Rule, None]:
    """Return later rules that need a tag from `rule`. If it adds the trope's tag, they must remove one."""
    added = {change.predicate for change in rule.changes if change.action == ADD} - EDGES
    pay_offs: dict[Rule, None] = {}
    for later in siblings[siblings.index(rule) + 1 :]:
        links = added & later.main.required
        if links and adds_trope_tag(trope, rule):
            links &= {change.predicate for change in later.changes if change.action == REMOVE}
        if links:
            pay_offs[later] = None
    return pay_offs


def _group_rules_by_trope(story: Story, rules: list[Rule]) -> dict[Trope, list[Rule]]:
    """Group rules. A story's rule joins the trope whose rule it replaces, else its file's or its own."""
    tropes = story.corpus.tropes
    by_path = {trope.source.path: trope for trope in tropes.values()}
    own_sources = {source.path: source for source in story.own_sources}
    replaced = {rule.name.text: trope for trope in tropes.values() for _, rule in trope.source.rules}
    grouped: dict[Trope, list[Rule]] = {}
    for rule in rules:
        path = rule.block.path
        trope = by_path.get(path)
        if not trope and path in own_sources:
            source = own_sources[path]
            trope = replaced.get(rule.name)
            if source.get_directive("trope") and not trope:
                trope = tropes.get(get_stem(path)) or Trope.from_source(source)
            trope = trope or Trope(rule.name, rule.name, source)
        if trope:
            grouped.setdefault(trope, []).append(rule)
    return grouped
