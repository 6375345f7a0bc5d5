"""The table of engine methods. A method's module is imported when the method is first called."""

from collections.abc import Callable, Mapping
from importlib import import_module
from types import MappingProxyType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

from trl_engine import results
from trl_engine.diff import results as diff
from trl_engine.errors import EngineError
from trl_engine.ide import results as ide
from trl_engine.play import results as play
from trl_engine.spelling import build_not_found_error

_TYPE_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}
# Arguments whose name in a request differs from the name of the function's parameter.
_PARAMETER_NAMES = {"folder": "packed_files"}


class Method(NamedTuple):
    """`function` is `module:name`. It takes the Story, then the `required` and `optional` arguments."""

    function: str
    result: type
    required: Mapping[str, Any] = MappingProxyType({})
    optional: Mapping[str, Any] = MappingProxyType({})

    def import_function(self) -> Callable[..., Any]:
        module, name = self.function.split(":")
        function: Callable[..., Any] = getattr(import_module(f"trl_engine.{module}"), name)
        return function

    def validate_arguments(self, args: Mapping[str, object]) -> dict[str, object]:
        """Return `args` as keyword arguments, without nulls. The function checks the items of a container."""
        given = {key: value for key, value in args.items() if value is not None}
        hints = {**self.required, **self.optional}
        for key, value in given.items():
            if key not in hints:
                raise EngineError("bad_argument", build_not_found_error("argument", key, hints).message)
            hint = hints[key]
            types = get_args(hint) if isinstance(hint, UnionType) else [get_origin(hint) or hint]
            if type(value) not in types:
                expected = " or ".join(map(_TYPE_NAMES.__getitem__, types))
                raise EngineError("bad_argument", f"`{key}` must be {expected}.")
        for key in self.required:
            if key not in given:
                raise EngineError("bad_argument", f"The argument `{key}` is missing.")
        return {_PARAMETER_NAMES.get(key, key): value for key, value in given.items()}


_POSITION = {"line": int, "column": int}
_LINE_RANGE = {"line": int, "end_line": int}
_MOVES = {"moves": list[play.Move]}
_STATS = {"stats": dict[str, float]}
METHODS: dict[str, Method] = {
    "needs": Method("analyses.basic:list_needed_paths", results.NeedsResult),
    "engine_version": Method("analyses.basic:get_engine_version", results.VersionResult),
    "syntax": Method("analyses.basic:get_primer", results.TextResult),
    "validate": Method("checks.validate:validate_story", results.ValidateResult, {}, {"severity": str}),
    "format": Method("analyses.basic:format_story", results.TextResult),
    "scene": Method("analyses.structure:locate_scene", results.SceneResult, {"name": str}),
    "symbols": Method("analyses.structure:list_symbols", results.SymbolsResult),
    "links": Method("analyses.structure:list_links", results.LinksResult),
    "eval": Method("analyses.evaluation_report:evaluate_story", results.EvalResult),
    "drams": Method("analyses.evaluation_report:measure_coverage", results.DramsResult),
    "query": Method("analyses.query:run_query", results.QueryResult, {"pattern": str}, {"as_of": str | int}),
    "suggest": Method("analyses.tropes:suggest_tropes", results.SuggestResult, {}, {"status": str}),
    "explain": Method("analyses.tropes:explain_trope", results.ExplainResult, {"trope": str}),
    "shape": Method("analyses.tropes:list_shapes", results.ShapeResult, {}, {"why": bool}),
    "describe": Method(
        "analyses.definitions:describe_token", results.DescribeResult, {"token": str}, {"line": int}
    ),
    "define": Method("analyses.definitions:define_term", results.DefineResult, {"term": str}),
    "corpus": Method(
        "analyses.catalogue:list_tropes", results.CorpusResult, {}, {"query": str, "bucket": str}
    ),
    "corpus_source": Method("analyses.catalogue:get_source", results.CorpusSourceResult, {"trope": str}),
    "diff": Method("diff.variants:diff_texts", diff.DiffResult, {}, {"before": str, "after": str}),
    "preview": Method("diff.variants:preview_edits", diff.DiffResult, {"edits": list[dict[str, Any]]}),
    "begin_edit_check": Method(
        "diff.edit_check:begin_edit_check", results.EmptyResult, {"key": str, "chunk": str}, {"index": int}
    ),
    "finish_edit_check": Method(
        "diff.edit_check:finish_edit_check", diff.FinishEditCheckResult, {"key": str}
    ),
    "find": Method("analyses.search:search_story", results.FindResult, {"query": str}, {"kind": str}),
    "trace": Method(
        "analyses.routes:trace_routes",
        results.TraceResult,
        {"target": str},
        {"source": str, "direction": str, "max_steps": int},
    ),
    "rename_everywhere": Method(
        "ide.project_edits:rename_in_project",
        ide.RenameEverywhereResult,
        {"symbol": str, "new_name": str},
        {"folder": str, **_POSITION},
    ),
    "mend_paths": Method(
        "ide.project_edits:update_import_paths",
        ide.UpdateImportPathsResult,
        {"source": str, "target": str, "folder": str},
    ),
    "play": Method(
        "play.replay:play_story",
        play.PlayResult,
        {},
        {**_MOVES, **_STATS, "choices": list[str | int], "seen": str, "whole": bool},
    ),
    "play_trace": Method("play.replay:get_trace_page", play.PlayTraceResult, {}, {**_MOVES, "cursor": str}),
    "autoplay": Method(
        "play.autoplay:explore_paths", play.AutoplayResult, {}, {"paths": int, "seconds": int, **_STATS}
    ),
    "report": Method("analyses.corpus_checks:report_tags", results.ReportResult),
    "gate": Method("analyses.corpus_checks:check_trope_file", results.GateResult),
    "selfcheck": Method("analyses.corpus_checks:check_vignettes", results.SelfcheckResult),
    "outline": Method("ide.outline:build_outline", ide.OutlineResult, {}, {"lines": int, "entries": bool}),
    "rename": Method(
        "ide.rename:rename_symbol", ide.RenameResult, {"new_name": str}, {"symbol": str, **_POSITION}
    ),
    "references": Method("ide.lookup:find_references", ide.ReferencesResult, _POSITION),
    "lookup": Method("ide.lookup:look_up_position", ide.LookupResult, _POSITION),
    "complete": Method("ide.completion:list_completions", ide.CompleteResult, _POSITION),
    "marks": Method("ide.marks:list_marks", ide.MarksResult, {}, _LINE_RANGE),
    "coverage": Method("ide.marks:get_coverage", ide.CoverageResult, {}, _LINE_RANGE),
    "facts": Method("ide.facts:list_derived_facts", ide.FactsResult, {}, {"query": str}),
    "graph": Method("ide.graph:build_graph", ide.GraphResult),
    "timeline": Method("ide.timeline:build_timeline", ide.TimelineResult),
    "try_corpus": Method(
        "api.workspace:try_corpus",
        results.LoadResult,
        {"files": list[results.CorpusFile]},
        {"manifest": dict[str, Any]},
    ),
}
