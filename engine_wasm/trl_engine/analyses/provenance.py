"""Traces facts back to the rules and source lines that produced them."""

from collections.abc import Iterable, Iterator

from trl_engine.evaluation.facts import Fact
from trl_engine.model.story import Story
from trl_engine.results import Reason, Span

_MAX_REASONS = 200


def iter_ancestry(facts: Iterable[Fact]) -> Iterator[tuple[Fact, int]]:
    """Each fact with its depth, followed by those that it was derived from."""
    seen: set[Fact] = set()
    stack = [(fact, 0) for fact in facts][::-1]
    while stack and len(seen) < _MAX_REASONS:
        fact, depth = stack.pop()
        if fact not in seen:
            seen.add(fact)
            yield fact, depth
            if fact.firing:
                stack += [(premise, depth + 1) for premise in reversed(fact.firing.list_story_facts())]


def get_story_line(story: Story, fact: Fact) -> int | None:
    """The line of the story that states the fact."""
    if fact.site and fact.site[0].path == story.source.path:
        return fact.site[0].get_line(fact.site[1])
    return None


def list_spans(story: Story, facts: Iterable[Fact]) -> list[Span]:
    sites = (fact.site for fact, _ in iter_ancestry(facts) if fact.site)
    spans = (block.get_span(location) for block, location in sites if block.path == story.source.path)
    unique = {tuple(span.values()): span for span in spans}
    return sorted(unique.values(), key=lambda span: (span["line"], span["column"]))


def list_reasons(facts: Iterable[Fact]) -> list[Reason]:
    reasons: list[Reason] = []
    for fact, depth in iter_ancestry(facts):
        rule = fact.firing and fact.firing.clause.rule
        if site := (rule.block, rule.syntax) if rule else fact.site:
            block, location = site
            name = rule.name if rule else None
            line = block.get_line(location)
            reasons.append(Reason(fact=str(fact), path=block.path, line=line, rule=name, depth=depth))
    return reasons
