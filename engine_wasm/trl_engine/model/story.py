"""A story with its imports. It is the input of every analysis, and owns their caches."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

from trl_engine import limits
from trl_engine.errors import EngineError
from trl_engine.model.chronology import Chronology
from trl_engine.model.corpus import Corpus
from trl_engine.model.files import SIDECAR_SUFFIXES, STORY_SUFFIXES, Files, get_candidate_paths
from trl_engine.model.vocabulary import PositionedStatement, Vocabulary, list_initial_facts
from trl_engine.results import Diagnostic, Severity
from trl_engine.spelling import find_similar, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import ALIASED_NODES, SIDECARS
from trl_engine.syntax.source import PositionedBlock, Source

_Site = tuple[PositionedBlock, tree.Located]


class Cache:
    """Holds one value for each name across versions of a story, for as long as its key stays equal."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[object, Any]] = {}
        # The last evaluated version. Freeing it is slow, so it is deferred to the next evaluation.
        self.previous_version: object = None

    def get_or_compute[T](self, name: str, key: object, compute: Callable[[], T]) -> T:
        entry = self._entries.get(name)
        if entry is None or entry[0] != key:
            entry = self._entries[name] = (key, compute())
        value: T = entry[1]
        return value


class Story:
    def __init__(self, source: Source, corpus: Corpus, files: Files, cache: Cache) -> None:
        self.source = source
        self.corpus = corpus
        self.files = files
        self.cache = cache
        self.imported: list[Source] = []
        self.imported_facts: list[PositionedStatement] = []
        self.retconned: list[Source] = []
        self.needed_paths: dict[str, None] = {}
        self.import_diagnostics: list[Diagnostic] = []
        self.import_missing = False
        self._cached_values: dict[Hashable, Any] = {}
        self._follow_imports()

    def get_cached[T](self, compute: Callable[[Story], T]) -> T:
        """Return `compute(self)`, caching its result or EngineError. An interrupted call caches nothing."""
        if compute not in self._cached_values:
            try:
                self._cached_values[compute] = compute(self)
            except EngineError as error:
                self._cached_values[compute] = EngineError(error.code, error.message)
        value: T = self._cached_values[compute]
        if isinstance(value, EngineError):
            raise EngineError(value.code, value.message)
        return value

    def resolve_path(
        self, import_path: str, importer: str, suffixes: tuple[str, ...] = STORY_SUFFIXES
    ) -> str | None:
        if suffixes is STORY_SUFFIXES and (path := self.corpus.resolve_import(import_path)):
            return path
        for path in get_candidate_paths(import_path, importer, suffixes):
            if path == self.source.path or path in self.corpus.texts:
                return path
            self.needed_paths[path] = None
            if self.files.texts.get(path) is not None:
                return path
            if path not in self.files.texts:
                # Later candidates are requested only after this one is known not to exist.
                break
        return None

    def _get_source(self, path: str) -> Source:
        return self.corpus.get_source(path) if path in self.corpus.texts else self.files.get_source(path)

    def _report_import(self, site: _Site, code: str, message: str, severity: Severity = "warning") -> None:
        block, location = site
        problem = tree.Problem(severity, code, message, location.start, location.end)
        self.import_diagnostics.append(block.to_diagnostic(problem))

    def _follow_imports(self) -> None:
        """Load all imports. An imported file's problems are reported at the story's own import line."""
        seen = {self.source.path, *(source.path for source in self.corpus.sources)}
        queue: list[tuple[Source, _Site | None]] = [(self.source, None)]
        for importer, origin_site in queue:
            self._request_sidecars(importer)
            for block, statement in importer.imports:
                site = origin_site or (block, statement)
                path = self._resolve_or_report(statement.path, importer, site)
                if path == self.source.path:
                    message = f"Import cycle: {importer.path} imports {path} again. Each file is read once."
                    self._report_import(site, "import-cycle", message)
                elif path and statement.only:
                    self._import_name(self._get_source(path), statement.only.text, site)
                elif path and path not in seen:
                    if len(queue) > limits.IMPORTED_FILES:
                        limit = limits.IMPORTED_FILES
                        message = f"The story imports more than {limit} files, which is the limit."
                        self._report_import(site, "too-many-imports", message, "error")
                        return
                    seen.add(path)
                    queue.append((self._import_file(path, site), site))
        for key, import_path in self.source.directives:
            if key == "retcons":
                block = self.source.blocks[0]
                start = block.parsed.text.find("@retcons")
                site = block, tree.Close(start, start + len("@retcons"))
                path = self._resolve_or_report(import_path.strip('"'), self.source, site)
                if path and path != self.source.path:
                    self.retconned.append(self._get_source(path))

    def _resolve_or_report(self, import_path: str, importer: Source, site: _Site) -> str | None:
        path = self.resolve_path(import_path, importer.path)
        if path is None:
            self.import_missing = True
            importer_note = "" if importer is self.source else f", which {importer.path} imports"
            if not get_candidate_paths(import_path, importer.path, STORY_SUFFIXES):
                advice = " Only .trl files inside the served folder can be imported."
            else:
                suffix, prefix = import_path[-8:], import_path[:16]
                names = [name for name in self.corpus.texts if name[-8:] == suffix or name[:16] == prefix]
                advice = format_hint(*find_similar(import_path, names, 1, 0.92))
            self._report_import(site, "missing-import", f"Cannot find {import_path}{importer_note}.{advice}")
        return path

    def _import_file(self, path: str, site: _Site) -> Source:
        source = self._get_source(path)
        self.imported.append(source)
        if path not in self.corpus.texts and source.get_directive("trope") is None:
            self.imported_facts += list_initial_facts(source)
        for diagnostic in source.syntax_diagnostics[:1]:
            message = f"{path}, line {diagnostic['line']}: {diagnostic['message']}"
            self._report_import(site, "broken-import", message)
        return source

    def _import_name(self, source: Source, name: str, site: _Site) -> None:
        facts = [
            (block, statement)
            for block, statement in list_initial_facts(source)
            if isinstance(inner := tree.unwrap_marks(statement)[1], tree.Node | tree.Ambiguity)
            and inner.name
            and inner.name.text == name
        ]
        declarations = [(p, use) for p, use in source.iter_uses() if use.declares and use.name.text == name]
        for block, use in declarations[:1]:
            if isinstance(use.statement, tree.Node):
                self.imported_facts += facts or [(block, replace(use.statement, tags=()))]
            elif isinstance(use.statement, tree.Ambiguity):
                self.imported_facts += facts or [(block, use.statement)]
            else:
                padding = "\n" * (block.get_line(use.statement) - 1)
                self.imported.append(Source(source.path, padding + block.get_text(use.statement)))
        if not declarations:
            self.import_missing = True
            advice = format_hint(*find_similar(name, source.kinds, 1))
            self._report_import(site, "unknown-ref", f"{source.path} does not declare `{name}`.{advice}")

    def _request_sidecars(self, source: Source) -> None:
        for _, call in source.list_with_blocks(SIDECARS):
            if isinstance(src := call.get_field("src"), tree.Literal):
                self.resolve_path(str(src.value).partition("#")[0], source.path, SIDECAR_SUFFIXES)

    @cached_property
    def own_sources(self) -> list[Source]:
        """The story and its imports, excluding files that the corpus has already loaded."""
        return [*self.imported, self.source]

    @cached_property
    def imported_kinds(self) -> dict[str, str]:
        return {
            node.name.text: kind
            for node in tree.walk(statement for _, statement in self.imported_facts)
            if isinstance(node, tree.Node | tree.Ambiguity)
            and node.name
            and (kind := node.kind if isinstance(node, tree.Node) else "ambiguity")
        }

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each name that the story or its imports declare."""
        return self.imported_kinds | self.source.kinds if self.imported_kinds else self.source.kinds

    @cached_property
    def vocabulary(self) -> Vocabulary:
        omits_prelude = self.source.get_directive("no-prelude") is not None
        base = self.corpus.vocabulary_without_prelude if omits_prelude else self.corpus.vocabulary
        declaration_texts = [
            block.get_text(statement)
            for source in self.own_sources
            for block, statement in source.declarations
            if isinstance(statement, tree.Declare | tree.Imply | tree.Alias)
        ]
        for source in self.own_sources:
            declaration_texts += [b.get_text(node) for b, node in source.list_with_blocks(ALIASED_NODES)]
        # A name that the story declares shadows a corpus alias of the same name.
        shadowed = self.kinds.keys() & base.aliases.keys()

        def build_vocabulary() -> Vocabulary:
            return Vocabulary(self.own_sources, base, shadowed) if declaration_texts or shadowed else base

        return self.cache.get_or_compute("vocabulary", (base, declaration_texts, shadowed), build_vocabulary)

    @cached_property
    def chronology(self) -> Chronology:
        chrons = [pair for source in self.own_sources for pair in source.declarations]
        return Chronology(statement for _, statement in chrons if isinstance(statement, tree.Chron))
