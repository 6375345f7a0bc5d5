"""The `query` method, which matches a `when:` pattern against the story and explains each match."""

from itertools import islice

from trl_engine.analyses.provenance import list_reasons, list_spans
from trl_engine.analyses.structure import find_scope
from trl_engine.errors import EngineError
from trl_engine.evaluation.facts import Firing
from trl_engine.evaluation.matcher import Matcher
from trl_engine.evaluation.plan import LimitExceededError
from trl_engine.evaluation.program import Rule
from trl_engine.evaluation.run import Run, compile_active_rules, run_story
from trl_engine.evaluation.values import VERB_CLASS, is_variable
from trl_engine.model.conditions import check_conditions
from trl_engine.model.corpus import check_size
from trl_engine.model.story import Story
from trl_engine.results import QueryResult
from trl_engine.spelling import find_similar, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.source import ParsedBlock, PositionedBlock, normalize_text

_MAX_MATCHES = 5_000


def run_query(story: Story, pattern: str, as_of: str | int = "end") -> QueryResult:
    rule = _compile_pattern(story, pattern)
    moment = str(as_of)
    scope = None
    if moment not in ("start", "end") or any(firings.name == moment for firings in story.source.scopes):
        scope = find_scope(story, moment)
    # A pattern with time conditions runs as a rule during a new evaluation. Its firings are the result.
    timed = len(rule.clauses) > 1
    if scope or timed or moment == "start":
        run = Run(story, [*story.get_cached(compile_active_rules), *[rule] * timed])
        for ended in run.iter_steps():
            if ended is scope and (scope or moment == "start"):
                break
    else:
        run = story.get_cached(run_story)
    firings = (
        [firing for firing in run.chainer.firings if firing.clause is rule.main]
        if timed
        else _match_current_facts(story, run, rule)
    )
    notes = _explain_no_match(story, run, rule) if not firings else []
    if len(firings) > _MAX_MATCHES:
        notes.append(f"Only the first {_MAX_MATCHES:,} matches are listed. Narrow the pattern.")
        del firings[_MAX_MATCHES:]
    return {
        "as_of": scope.full_name if scope else moment,
        "count": len(firings),
        "matches": [
            {
                "bindings": firing.bindings,
                "spans": list_spans(story, firing.list_story_facts()),
                "because": list_reasons(firing.list_story_facts()),
            }
            for firing in firings
        ],
        "notes": notes,
    }


def _compile_pattern(story: Story, pattern: str) -> Rule:
    check_size("The pattern", pattern)
    text = normalize_text(pattern).strip().removeprefix("when:")
    block = PositionedBlock("query", ParsedBlock(text, pattern=True), 1)
    conditions = block.parsed.statements
    for problem in block.parsed.problems or check_conditions(conditions):
        span = block.get_span(problem)
        position = f"Line {span['line']}, column {span['column']}"
        raise EngineError("bad_pattern", f"{position} of the pattern: {problem.message}")
    syntax = tree.Rule(tree.Name("query", 0, 0), False, conditions, (), False, 0, 0)
    rule = Rule(block, syntax, story.vocabulary)
    if not rule.main.conditions:
        message = "The pattern asks for nothing. Try `char $c [#Afraid]` or `ida -- $friend`."
        raise EngineError("bad_pattern", message)
    return rule


def _match_current_facts(story: Story, run: Run, rule: Rule) -> list[Firing]:
    clause, matcher = rule.main, Matcher(run.world.store, story.chronology)
    firings: dict[object, Firing] = {}
    try:
        for match in matcher.find_matches(clause.get_plan()):
            values = match[: len(clause.variables)]
            for counted in clause.counts:
                plan, new_variables = clause.get_bound_plan(counted.conditions)
                for counted_match in islice(matcher.find_matches(plan, [(values, None)]), 100):
                    match += counted_match[len(new_variables) :]
            firings.setdefault(values, Firing(clause, match, run.world.store.table, run.world.now))
            if len(firings) > _MAX_MATCHES:
                break
    except LimitExceededError:
        message = "The pattern has too many combinations to try. Narrow it."
        raise EngineError("limit_exceeded", message) from None
    return list(firings.values())


def _explain_no_match(story: Story, run: Run, rule: Rule) -> list[str]:
    """Return a note for each name or tag in the pattern that the story does not have."""
    tags = {name for name in run.world.store.sources if name[0].isalpha()}
    names = {u.name.text for _, u in story.source.iter_uses() if u.role != "tag"}.union(run.world.kinds)
    notes = []
    for use in rule.block.parsed.index.uses:
        word = story.vocabulary.resolve_alias(use.name.text)
        classes = [VERB_CLASS + name for name in story.vocabulary.get_direct_classes(word)]
        if use.role == "tag" and run.world.store.sources.keys().isdisjoint([word, f"^{word}", *classes]):
            hint = format_hint(*find_similar(word, tags, 3))
            notes.append(f"Nothing has had the tag `{word}` by then.{hint}")
        elif use.role != "tag" and not is_variable(word) and word not in names:
            notes.append(f"The story never mentions `{word}`.{format_hint(*find_similar(word, names, 3))}")
    return list(dict.fromkeys(notes))
