"""Detects the nodes that were renamed between two versions of a story."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from trl_engine.evaluation.facts import Fact
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import Value
from trl_engine.model.story import Story

Renames = Mapping[str, str]
# A node's kind, and the stated facts about it with its own name replaced by a placeholder.
_Profile = tuple[str, frozenset[str]]
# With more pairs than this to compare, only nodes with identical profiles are paired.
_MAX_PAIRS = 40_000
# Unrelated nodes often have one fact in common.
_MIN_SHARED_FACTS = 2


def apply_renames(value: Value, renames: Renames) -> Value:
    if type(value) is tuple:
        return tuple(apply_renames(item, renames) for item in value)
    if type(value) is not str:
        return value
    # A beat's full name starts with its scene's name.
    scope, dot, beat = value.partition(".")
    return renames.get(scope, scope) + dot + beat


def format_renamed(fact: Fact, renames: Renames) -> str:
    if not renames:
        return str(fact)
    params = tuple((key, apply_renames(value, renames)) for key, value in fact.params)
    ends = apply_renames(fact.ends, renames)
    return str(Fact(0, fact.predicate, ends, params, fact.facet, fact.level, 0, None))


def find_renames(before: Story, after: Story) -> dict[str, str]:
    """Pair each removed name with a new name of the same kind that shares at least half of their facts."""
    removed, new = _subtract_names(before, after), _subtract_names(after, before)
    if not removed or not new:
        return {}
    renames: dict[str, str] = {}
    old_profiles, new_profiles = _build_profiles(before, removed), _build_profiles(after, new)
    by_profile: dict[_Profile, list[str]] = {}
    for name, profile in reversed(new_profiles.items()):
        by_profile.setdefault(profile, []).append(name)
    # Nodes with identical profiles are paired only if both versions have the same number of them.
    sizes = Counter(old_profiles.values())
    balanced = {profile for profile, size in sizes.items() if size == len(by_profile.get(profile, ()))}
    for name, profile in list(old_profiles.items()):
        if profile in balanced:
            renames[name] = by_profile[profile].pop()
            del old_profiles[name], new_profiles[renames[name]]
    if len(old_profiles) * len(new_profiles) <= _MAX_PAIRS:
        renames.update(_pair_most_similar(old_profiles, new_profiles))
    return {name: renames[name] for name in removed if name in renames}


def _subtract_names(story: Story, other: Story) -> list[str]:
    names = [name for name in story.source.kinds if name not in other.kinds]
    mentioned = set[str]().union(*(b.index.mentions for b in other.source.parsed_blocks)) if names else ()
    return [name for name in names if name not in mentioned]


def _flatten_values(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        yield from _flatten_values(value) if type(value) is tuple else (value,)


def _build_profiles(story: Story, names: list[str]) -> dict[str, _Profile]:
    """Return the profile of each name that has facts, in order. A scope's includes the facts inside it.

    The other `names` may have been renamed too, so they are also replaced by placeholders.
    """
    world, unknown = story.get_cached(run_story).world, dict.fromkeys(names, "?")
    enclosing: dict[str, list[str]] = {}
    for scope in story.source.scopes:
        outer = enclosing[scope.parent.full_name] if scope.parent else []
        enclosing[scope.full_name] = [*outer, scope.name] if scope.full_name in unknown else outer
    facts: dict[str, set[str]] = {}
    for fact in world.written:
        named = _flatten_values((*fact.ends, *(value for _, value in fact.params)))
        scopes = enclosing.get(world.moments[fact.since], ())
        present = dict.fromkeys(filter(unknown.__contains__, (*named, *scopes)), "?")
        for name in present:
            facts.setdefault(name, set()).add(format_renamed(fact, present | {name: "_"}))
    return {name: (story.kinds[name], frozenset(texts)) for name, texts in facts.items()}


def _pair_most_similar(
    old_profiles: dict[str, _Profile], new_profiles: dict[str, _Profile]
) -> Iterator[tuple[str, str]]:
    """Yield the pairs in which each name is the other's single most similar name."""
    similarity = {
        (old, new): len(old_facts & new_facts) / len(old_facts | new_facts)
        for old, (kind, old_facts) in old_profiles.items()
        for new, (new_kind, new_facts) in new_profiles.items()
        if kind == new_kind and len(old_facts & new_facts) >= _MIN_SHARED_FACTS
    }
    scores: dict[str, list[float]] = {}
    for pair, score in similarity.items():
        for name in pair:
            scores.setdefault(name, []).append(score)
    best = {name: max(values) for name, values in scores.items() if values.count(max(values)) == 1}
    return (p for p, score in similarity.items() if 0.5 <= score == best.get(p[0]) == best.get(p[1]))
