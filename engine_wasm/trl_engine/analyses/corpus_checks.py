"""The `report`, `gate` and `selfcheck` methods, for corpus maintainers."""

from collections import Counter

from trl_engine.analyses.definitions import find_definitions
from trl_engine.analyses.evaluation_report import measure_coverage
from trl_engine.analyses.recognition import Recogniser
from trl_engine.analyses.tropes import explain_rule
from trl_engine.checks.validate import validate_story
from trl_engine.errors import EngineError
from trl_engine.model.corpus import Trope
from trl_engine.model.files import Files
from trl_engine.model.story import Cache, Story
from trl_engine.results import GateCheck, GateResult, ReportResult, SelfcheckEntry, SelfcheckResult, TagOrigin
from trl_engine.syntax import tree
from trl_engine.syntax.formatter import format_source
from trl_engine.syntax.source import Source
from trl_engine.syntax.tree import strip_positions

_DIRECTIVES = ("trope", "category", "source", "domain")
_DOMAINS = ("Narrative", "Mind", "Interpersonal", "Epistemic", "Political", "Social", "Psychological")


def report_tags(story: Story) -> ReportResult:
    uses = [(block, use.name) for block, use in story.source.iter_uses() if use.role == "tag"]
    counts = Counter(name.text for _, name in uses)
    lines = {name.text: block.get_line(name) for block, name in reversed(uses)}
    declared = {
        u.name.text: u.declares for _, u in story.source.iter_uses() if u.declares not in (None, "rule")
    }
    implied = {use.name.text for _, use in story.source.iter_uses() if isinstance(use.statement, tree.Imply)}
    tags: list[TagOrigin] = []
    for tag, uses_of_tag in counts.items():
        entry = TagOrigin(tag=tag, origin="nowhere", path=None, uses=uses_of_tag, line=lines[tag])
        paths = (d["path"] for d in find_definitions(story, tag) if d["kind"] != "rule")
        external_paths = [path for path in paths if path != story.source.path]
        if declared.get(tag) not in (None, "imply"):
            entry["origin"], entry["path"] = "file", story.source.path
        elif external_paths:
            entry["origin"], entry["path"] = "corpus", external_paths[0]
        elif tag in implied or tag in story.vocabulary.tags:
            entry["origin"] = "imply"
        tags.append(entry)
    return {
        "tags": tags,
        "inline_tags": sorted(entry["tag"] for entry in tags if entry["origin"] == "nowhere"),
        "reuse": round(100 * sum(entry["origin"] == "corpus" for entry in tags) / (len(tags) or 1), 1),
    }


def _check_round_trip(source: Source) -> list[str]:
    try:
        printed = Source(source.path, format_source(source))
        reprinted = format_source(printed)
    except EngineError as error:
        return [error.message]
    before, after = (strip_positions([s for _, s in file.iter_statements()]) for file in (source, printed))
    if before != after:
        return ["The formatted file means something else."]
    return [] if reprinted == printed.text else ["Formatting a second time changes the file again."]


def check_trope_file(story: Story) -> GateResult:
    source = story.source
    preamble = [f"The preamble has no `// @{k}` line." for k in _DIRECTIVES if not source.get_directive(k)]
    if (source.get_directive("domain") or _DOMAINS[0]) not in _DOMAINS:
        preamble.append(f"@domain must be one of {', '.join(_DOMAINS)}.")
    if not (source.get_directive("source") or "http://").startswith(("http://", "https://")):
        preamble.append("@source must be a URL.")
    errors = [f"line {d['line']}: {d['message']}" for d in validate_story(story, "error")["diagnostics"]]
    problems = {"preamble": preamble, "validation": errors, "round-trip": _check_round_trip(source)}
    checks = [GateCheck(name=name, ok=not messages, problems=messages) for name, messages in problems.items()]
    ok = not any(problems.values())
    return {"ok": ok, "checks": checks, "report": report_tags(story), "drams": measure_coverage(story)}


def check_vignettes(story: Story) -> SelfcheckResult:
    cache = Cache()
    entries = [
        _check_vignette(trope, Story(trope.source, story.corpus, Files(), cache))
        for trope in story.corpus.tropes.values()
    ]
    confirmed, total = sum(entry["confirmed"] for entry in entries), len(entries)
    return {
        "confirmed": confirmed,
        "total": total,
        "ratio": round(confirmed / (total or 1), 4),
        "others_mean": round(sum(len(entry["others"]) for entry in entries) / (total or 1), 3),
        "tropes": entries,
    }


def _check_vignette(trope: Trope, vignette: Story) -> SelfcheckEntry:
    path = trope.source.path
    entry = SelfcheckEntry(trope=trope.stem, path=path, confirmed=False, rules=[], others=[], reason=None)
    try:
        findings = vignette.get_cached(Recogniser).findings
    except EngineError as error:
        return {**entry, "reason": error.message}
    own_findings = [finding for finding in findings if finding.trope == trope]
    entry["rules"] = [finding.rule.name for finding in own_findings if finding.paid or finding.unpaid]
    entry["others"] = sorted({other.trope.stem for other in findings if other.paid and other.trope != trope})
    entry["confirmed"] = bool(entry["rules"])
    if not entry["confirmed"]:
        reasons = [f"{f.rule.name}: {explain_rule(vignette, f)['summary']}" for f in own_findings]
        entry["reason"] = " ".join(reasons) or "The file has no rule that can run."
    return entry
