"""Compares the summaries of two versions of a story."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from typing import Literal

from trl_engine.diff.renames import Renames
from trl_engine.diff.results import DiffResult, FactChange, TropeChange, TropeChangeKind
from trl_engine.diff.summary import Instance, StorySummary
from trl_engine.results import Diagnostic

_MAX_ERRORS = 50
_MAX_FACTS = 200
_MAX_CASTS = 10
_MAX_RENAMES = 5
_CHANGE_PHRASES: dict[TropeChangeKind, str] = {
    "unpaid": "loses its pay-off",
    "lost": "is lost",
    "paid_off": "gets its pay-off",
    "gained": "is gained",
    "set_up": "is set up, and awaits its pay-off",
}


def compare_summaries(
    before: StorySummary, after: StorySummary, renames: Renames, unread_imports: list[str]
) -> DiffResult:
    added, fixed = _subtract_errors(after, before), _subtract_errors(before, after)
    tropes = list(_iter_trope_changes(before, after))
    facts = sorted(_iter_fact_changes(before, after), key=lambda change: change["derived"])
    counts = Counter(change["change"] for change in facts)
    sentences = [
        added and f"Adds {_format_count(len(added), 'error')}.",
        fixed and f"Fixes {_format_count(len(fixed), 'error')}.",
        *(f"{trope['summary']}." for trope in tropes),
        counts and f"Facts: {', '.join(f'{count} {change}' for change, count in counts.items())}.",
        before.coverage != after.coverage and f"Coverage goes from {before.coverage}% to {after.coverage}%.",
    ]
    parts = [sentence for sentence in sentences if isinstance(sentence, str)]
    parts = parts or ["No error, trope or fact changes."]
    if renames:
        pairs = [f"{old} to {new}" for old, new in renames.items()]
        more = f", and {len(pairs) - _MAX_RENAMES} more" * (len(pairs) > _MAX_RENAMES)
        parts.insert(0, f"Renames {', '.join(pairs[:_MAX_RENAMES])}{more}.")
    if incomplete := dict.fromkeys(omitted.name for omitted in before.omitted + after.omitted):
        parts.append(f"Too many casts to compare them all: {', '.join(incomplete)}.")
    if unread_imports:
        parts.append(f"This leaves out new imports, which are not loaded: {', '.join(unread_imports)}.")
    return {
        "summary": " ".join(parts),
        "errors_added": added[:_MAX_ERRORS],
        "errors_fixed": fixed[:_MAX_ERRORS],
        "renamed": [{"old": old, "new": new} for old, new in islice(renames.items(), _MAX_FACTS)],
        "tropes": tropes,
        "facts": facts[:_MAX_FACTS],
        "counts": {"errors_added": len(added), "errors_fixed": len(fixed), "facts": len(facts)},
        "coverage": {
            "before": before.coverage,
            "after": after.coverage,
            "change": round(after.coverage - before.coverage, 1),
        },
        "unread_imports": unread_imports,
    }


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _subtract_errors(summary: StorySummary, other: StorySummary) -> list[Diagnostic]:
    """Return the errors that `other` lacks. Among equal errors, prefer those on lines that it lacks."""
    extra: list[Diagnostic] = []
    for kind, errors in summary.errors.items():
        other_errors = other.errors.get(kind, [])
        lines = {line for line, _ in other_errors}
        extra += [e for _, e in sorted(errors, key=lambda pair: pair[0] not in lines)[len(other_errors) :]]
    return sorted(extra, key=lambda error: (error["line"], error["column"]))


def _iter_trope_changes(before: StorySummary, after: StorySummary) -> Iterator[TropeChange]:
    newly_owed = [item for item in after.owed if item not in before.owed]
    closed = [item for item in before.owed if item not in after.owed]
    unpaid = [item for item in newly_owed if item in before.paid]
    paid_off = [item for item in closed if item in after.paid]
    abandoned = [item for item in closed if item not in after.paid and not after.may_have_omitted(item)]
    changes: dict[TropeChangeKind, list[Instance]] = {
        "unpaid": unpaid,
        "lost": _exclude_pay_offs(_subtract_confirmed(before, after), unpaid) + abandoned,
        "paid_off": paid_off,
        "gained": _exclude_pay_offs(_subtract_confirmed(after, before), paid_off),
        "set_up": [
            item for item in newly_owed if item not in before.paid and not before.may_have_omitted(item)
        ],
    }
    still_confirmed = {item.trope for item in after.confirmed}
    for change, instances in changes.items():
        casts: dict[tuple[str, str], dict[tuple[str, ...], None]] = {}
        for trope, name, cast in instances:
            casts.setdefault((trope, name), {})[cast] = None
        for (trope, name), trope_casts in casts.items():
            listed = [list(cast) for cast in trope_casts if cast][:_MAX_CASTS]
            names = "; ".join(", ".join(cast) for cast in listed[:3]) + "; …" * (len(trope_casts) > 3)
            suffix = ", but holds elsewhere" if change == "lost" and trope in still_confirmed else ""
            yield {
                "name": name,
                "trope": trope,
                "change": change,
                "casts": listed,
                "summary": f"{name}{f' ({names})' if names else ''} {_CHANGE_PHRASES[change]}{suffix}",
            }


def _subtract_confirmed(summary: StorySummary, other: StorySummary) -> list[Instance]:
    """Return the instances confirmed only in `summary`, excluding those that `other` may have omitted."""
    instances = [i for i in summary.confirmed if i not in other.confirmed and not other.may_have_omitted(i)]
    for trope, title, is_set_up, names in summary.omitted:
        if not is_set_up:
            unlisted = names - summary.collect_cast(trope) - other.collect_cast(trope)
            singles = (Instance(trope, title, (name,)) for name in sorted(unlisted))
            instances += filterfalse(other.may_have_omitted, singles)
    return instances


def _exclude_pay_offs(instances: Iterable[Instance], set_ups: list[Instance]) -> list[Instance]:
    """Drop the instances that share a trope and an entity with `set_ups`, to report a pay-off once."""
    reported = {(item.trope, name) for item in set_ups for name in item.cast or ("",)}
    return [i for i in instances if reported.isdisjoint((i.trope, name) for name in (*i.cast, ""))]


def _iter_fact_changes(before: StorySummary, after: StorySummary) -> Iterator[FactChange]:
    for fact, new in after.facts.items():
        if (old := before.facts.get(fact)) is None:
            yield {"fact": fact, "change": "added", "derived": new.derived, "line": new.line}
        elif old.holds_at_end != new.holds_at_end:
            change: Literal["prolonged", "ended"] = "prolonged" if new.holds_at_end else "ended"
            yield {"fact": fact, "change": change, "derived": new.derived, "line": new.line}
    for fact, old in before.facts.items():
        if fact not in after.facts:
            yield {"fact": fact, "change": "removed", "derived": old.derived, "line": old.line}
