"""The `validate` method, which collects all diagnostics of a story."""

from trl_engine.checks import names, style
from trl_engine.checks.sequence import SequenceCheck
from trl_engine.checks.statements import BlockCheck, SpellingSuggester
from trl_engine.model.story import Story
from trl_engine.results import Diagnostic, ValidateResult
from trl_engine.spelling import build_not_found_error
from trl_engine.syntax.source import ParsedBlock

# Diagnostics that a syntax error on another line can cause, by ending a rule early or dropping a tag.
_CASCADING_CODES = ("stray-variable", "slot-constraint")
_SEVERITIES = ("error", "warning", "hint")


class _CheckCache:
    """Each block's check and the kinds that it used, in one tuple so that updates are atomic."""

    def __init__(self) -> None:
        self.state: tuple[dict[ParsedBlock, BlockCheck], dict[str, str]] = {}, {}


def validate_story(story: Story, severity: str = "hint") -> ValidateResult:
    """Return the story's diagnostics. `severity` is the lowest severity to include."""
    if severity not in _SEVERITIES:
        raise build_not_found_error("severity", severity, _SEVERITIES)
    included = _SEVERITIES[: _SEVERITIES.index(severity) + 1]
    return {"diagnostics": [d for d in story.get_cached(_collect_diagnostics) if d["severity"] in included]}


def _collect_diagnostics(story: Story) -> list[Diagnostic]:
    syntax = story.source.syntax_diagnostics
    diagnostics = story.import_diagnostics + _check_blocks(story) + SequenceCheck(story).diagnostics
    for check in (names.check_declarations, names.check_unused, names.check_facets, names.check_story_time):
        diagnostics += check(story)
    diagnostics += [*style.check_early_uses(story), *style.check_header_tags(story)]
    diagnostics = names.merge_undeclared_names(story, diagnostics)
    # The diagnostic for a misspelt declaration already says that it is never used.
    warned = {(d["line"], d["column"]) for d in diagnostics if d["code"] == "undeclared-name"}
    diagnostics = [
        d for d in diagnostics if d["code"] != "unused-entity" or (d["line"], d["column"]) not in warned
    ]
    # A line with a syntax error gets no semantic diagnostics.
    error_lines = {line for diagnostic in syntax for line in (diagnostic["line"], diagnostic["end_line"])}
    if syntax:
        diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic["code"] not in _CASCADING_CODES]
    diagnostics = syntax + [diagnostic for diagnostic in diagnostics if diagnostic["line"] not in error_lines]
    return sorted(diagnostics, key=lambda diagnostic: (diagnostic["line"], diagnostic["column"]))


def _check_blocks(story: Story) -> list[Diagnostic]:
    kinds = story.kinds
    cast = {name for name, kind in kinds.items() if kind != "evt"}
    context = (story.corpus, story.vocabulary, cast, set(story.chronology.markers), story.import_missing)
    spelling, cache = story.cache.get_or_compute(
        "checks", context, lambda: (SpellingSuggester(story, cast), _CheckCache())
    )
    previous, previous_kinds = cache.state
    changed = {name for name, _ in kinds.items() ^ previous_kinds.items()}
    current: dict[ParsedBlock, BlockCheck] = {}
    diagnostics: list[Diagnostic] = []
    for block in story.source.blocks:
        check = previous.get(block.parsed)
        if not (check and check.is_cacheable and changed.isdisjoint(check.dependencies)):
            check = BlockCheck(story, spelling, block.parsed)
        current[block.parsed] = check
        if check.problems:
            diagnostics += map(block.to_diagnostic, check.problems)
    cache.state = current, kinds
    return diagnostics
