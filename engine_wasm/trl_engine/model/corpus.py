"""A loaded corpus: its files, its tropes and its vocabulary."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

from trl_engine import limits
from trl_engine.errors import EngineError
from trl_engine.model.vocabulary import VERB_CLASSES, PositionedStatement, Vocabulary, list_initial_facts
from trl_engine.results import CorpusProblem, Severity
from trl_engine.syntax import tree
from trl_engine.syntax.source import Source, normalize_text
from trl_engine.version import LANGUAGE_LEVEL

PRELUDE = "trl/prelude.trl"
TROPES = "trl/tropes/"
INDEX = "trl/tropes/index.trl"


class Trope(NamedTuple):
    stem: str
    title: str
    source: Source

    @classmethod
    def from_source(cls, source: Source) -> Trope:
        name = get_stem(source.path)
        return cls(name, source.get_directive("trope") or name.replace("_", " ").title(), source)

    @property
    def bucket(self) -> str:
        return dirname(self.source.path.removeprefix(TROPES))


def get_stem(path: str) -> str:
    return basename(path).removesuffix(".trl")


def check_size(path: str, text: str) -> None:
    if len(text) > limits.FILE_CHARACTERS:
        message = f"{path} has {len(text):,} characters; the limit is {limits.FILE_CHARACTERS:,}. Split it."
        raise EngineError("too_large", message)


def _check_engine_min(manifest: Mapping[str, object]) -> None:
    engine_min = manifest.get("engine_min") or manifest.get("engineMin")
    if not engine_min:
        return
    version = re.fullmatch(r"v?(\d{1,9}(?:\.\d{1,9}){0,2})(?:[-+].*)?", str(engine_min).strip())
    if not version:
        message = f"engine_min is `{engine_min}`, which is not a version such as 0.8.1."
        raise EngineError("bad_manifest", message)
    if list(map(int, version[1].split("."))) > list(map(int, LANGUAGE_LEVEL.split("."))):
        level = f"TropeLang {LANGUAGE_LEVEL}"
        message = f"This corpus has engine_min {engine_min}, and this engine implements {level}."
        raise EngineError("engine_too_old", message)


class Corpus:
    """Raises EngineError for an unusable corpus. Recoverable errors are listed in `problems`."""

    def __init__(self, files: Iterable[Mapping[str, object]], manifest: Mapping[str, object]) -> None:
        _check_engine_min(manifest)
        self.manifest = manifest
        self.texts: dict[str, str] = {}
        for file in files:
            match file:
                case {"path": str(path), "source": str(text)}:
                    check_size(path, text)
                    self.texts[normpath(path)] = normalize_text(text)
                case _:
                    message = "Each corpus file needs a `path` and a `source`, both text."
                    raise EngineError("bad_corpus", message)
        paths = sorted(path for path in self.texts if path.endswith(".trl"))
        self._by_stem = {get_stem(p): p for p in paths if p.startswith(TROPES) and get_stem(p) != "index"}
        self._parsed: dict[str, Source] = {}
        self.problems: list[CorpusProblem] = []
        roots = [PRELUDE, VERB_CLASSES]
        roots += [path for path in paths if path.startswith(("trl/concepts/", "trl/modules/"))]
        roots += [INDEX] if INDEX in self.texts else self._by_stem.values()
        self.sources = self._load_sources([path for path in roots if path in self.texts])
        tropes = (s for s in self.sources if s.path.startswith(TROPES) and get_stem(s.path) != "index")
        self.tropes = {trope.stem: trope for trope in map(Trope.from_source, tropes)}
        self.vocabulary = Vocabulary(self.sources)
        self._check_rule_names()

    def get_source(self, path: str) -> Source:
        if path not in self._parsed:
            self._parsed[path] = Source(path, self.texts[path])
        return self._parsed[path]

    def has_stem(self, name: str) -> bool:
        return name in self._by_stem or f"trl/modules/{name}.trl" in self.texts

    def resolve_import(self, path: str, importer: str = "") -> str | None:
        """Return the corpus path for an import. A trope is also found by its stem, in any bucket."""
        path = normpath(path)
        for candidate in (path, normpath(join(dirname(importer), path))):
            if candidate in self.texts:
                return candidate
        return self._by_stem.get(get_stem(path)) if path.startswith(TROPES) else None

    def _load_sources(self, paths: list[str]) -> list[Source]:
        seen = set(paths)
        for path in paths:
            source = self.get_source(path)
            for diagnostic in source.syntax_diagnostics:
                code, line, message = diagnostic["code"], diagnostic["line"], diagnostic["message"]
                self._add_problem(code, path, line, message, diagnostic["severity"])
            for block, statement in source.imports:
                target = self.resolve_import(statement.path, path)
                if target is None:
                    message = f"The import {statement.path} is not in the corpus."
                    self._add_problem("missing-import", path, block.get_line(statement), message, "warning")
                elif target not in seen:
                    seen.add(target)
                    paths.append(target)
        return [self.get_source(path) for path in sorted(paths)]

    def _add_problem(self, code: str, path: str, line: int, message: str, severity: Severity) -> None:
        problem = CorpusProblem(severity=severity, code=code, path=path, line=line, message=message)
        self.problems.append(problem)

    def _check_rule_names(self) -> None:
        rule_paths: dict[str, str] = {}
        for source in self.sources:
            for block, rule in source.rules:
                if other_path := rule_paths.get(rule.name.text):
                    message = f"The rule `{rule.name.text}` is also defined in {other_path}."
                    self._add_problem("duplicate-rule", source.path, block.get_line(rule), message, "warning")
                rule_paths[rule.name.text] = source.path

    @cached_property
    def vocabulary_without_prelude(self) -> Vocabulary:
        return Vocabulary(source for source in self.sources if source.path != PRELUDE)

    @cached_property
    def concepts(self) -> dict[str, list[PositionedStatement]]:
        """The corpus's statements about each concept. Other nodes of a vignette are not included."""
        statements = [pair for source in self.sources for pair in list_initial_facts(source)]
        concepts: dict[str, list[PositionedStatement]] = {
            statement.name.text: []
            for _, statement in statements
            if isinstance(statement, tree.Node) and statement.kind == "concept"
        }
        for block, statement in statements:
            if isinstance(statement, tree.Node) and statement.kind == "concept":
                concepts[statement.name.text].append((block, statement))
            elif isinstance(statement, tree.Chain) and all(n.name.text in concepts for n in statement.nodes):
                for node in statement.nodes:
                    concepts[node.name.text].append((block, statement))
        return concepts

    @cached_property
    def rule_tags(self) -> dict[str, list[str]]:
        """For each tag that a rule mentions, the stems of the files with such a rule."""
        users: dict[str, dict[str, None]] = {}
        for source in self.sources:
            for tag in list_rule_tags(source):
                users.setdefault(tag, {})[get_stem(source.path)] = None
        return {tag: list(stems) for tag, stems in users.items()}

    @cached_property
    def facets(self) -> dict[str, dict[str, str]]:
        """For each tag, the facets that it is used with, each with the path of a file that uses it."""
        facets: dict[str, dict[str, str]] = {}
        for source in self.sources:
            for block in source.blocks:
                for tag, facet in block.parsed.index.facets:
                    facets.setdefault(tag, {}).setdefault(facet, source.path)
        return facets


def list_rule_tags(source: Source) -> list[str]:
    nodes = (s for s in tree.walk(rule for _, rule in source.rules) if isinstance(s, tree.Node | tree.Chain))
    return list(dict.fromkeys(tag.name.text for n in nodes for tag in n.tags if tag.name.text[0] != "$"))
