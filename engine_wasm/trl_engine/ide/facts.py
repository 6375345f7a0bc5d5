"""The `facts` method, which lists derived facts with their reasons."""

from trl_engine.analyses.provenance import list_reasons
from trl_engine.evaluation.run import run_story
from trl_engine.ide.results import FactsResult
from trl_engine.model.story import Story

_MAX_FACTS = 200


def list_derived_facts(story: Story, query: str = "") -> FactsResult:
    """List derived facts. Each word of `query` must be in the fact, its rule's name or its beat's name."""
    world = story.get_cached(run_story).world
    facts = world.derived
    if words := query.casefold().split():
        texts = (f"{f} {f.firing and f.firing.clause.rule.name} {world.moments[f.since]}" for f in facts)
        pairs = zip(facts, map(str.casefold, texts), strict=True)
        facts = [fact for fact, text in pairs if all(word in text for word in words)]
    return {
        "count": len(facts),
        "facts": [
            {
                "fact": str(fact),
                "at": world.moments[fact.since],
                "ended": None if fact.until is None else world.moments[fact.until],
                "because": list_reasons([fact]),
            }
            for fact in facts[:_MAX_FACTS]
        ],
    }
