"""The `rename_everywhere` and `mend_paths` methods, which compute edits across a project's files.

`packed_files` is a JSON object of texts by path, deflated and in base64.
"""

import re
from collections.abc import Container, Iterator
from posixpath import dirname, relpath

from trl_engine.errors import EngineError
from trl_engine.ide.rename import rename_symbol
from trl_engine.ide.results import RenameEverywhereResult, Replacement, UpdateImportPathsResult
from trl_engine.json_codec import unpack_json
from trl_engine.model.files import SIDECAR_SUFFIXES, STORY_SUFFIXES, Files, get_candidate_paths
from trl_engine.model.story import Cache, Story
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock, Source

_MAX_UNPACKED_BYTES = 64 * 1024 * 1024
_RETCONS = re.compile(r'^[ \t]*//[ \t]*@retcons[ \t]+"?([^"\n]*[^"\s])', re.MULTILINE)


def rename_in_project(
    story: Story,
    symbol: str,
    new_name: str,
    line: int | None = None,
    column: int | None = None,
    packed_files: str | None = None,
) -> RenameEverywhereResult:
    """Rename a symbol. With `packed_files`, also rename it in the files that import a file which has it."""
    texts = _unpack_files(packed_files) if packed_files else {}
    files = _CompleteFiles(story.files.texts | texts | {story.source.path: story.source.text})

    def build_story(source: Source) -> Story:
        return Story(source, story.corpus, files, Cache())

    result = rename_symbol(build_story(story.source) if texts else story, new_name, symbol, line, column)
    name = result["name"]
    edits_by_path = {file["path"]: file["edits"] for file in result["files"]}
    others = [path for path, text in texts.items() if name in text and path != story.source.path]
    pending = [build_story(files.get_source(p)) for p in others if result["kind"] not in ("variable", "beat")]
    while linked := [s for s in pending if edits_by_path.keys() & {s.source.path, *s.needed_paths}]:
        for other in linked:
            pending.remove(other)
            if any(use.name.text == name for _, use in other.source.iter_uses()):
                try:
                    edited_files = rename_symbol(other, new_name, name)["files"]
                    new_edits = {file["path"]: file["edits"] for file in edited_files}
                except EngineError as error:
                    if other.source.path in edits_by_path and error.code == "ambiguous":
                        continue
                    raise EngineError(error.code, f"In {other.source.path}: {error.message}") from None
                if new_edits.keys() & edits_by_path.keys():
                    edits_by_path = new_edits | edits_by_path
    edits: list[Replacement] = [
        {
            "path": path,
            "line": edit["line"],
            "column": edit["column"],
            "old": files.get_source(path).lines[edit["line"] - 1][
                edit["column"] - 1 : edit["end_column"] - 1
            ],
            "text": edit["text"],
        }
        for path, file_edits in edits_by_path.items()
        for edit in file_edits
    ]
    path = story.source.path
    kind = result["kind"]
    return {"path": path, "name": name, "new_name": result["new_name"], "kind": kind, "edits": edits}


def update_import_paths(story: Story, source: str, target: str, packed_files: str) -> UpdateImportPathsResult:
    """Return the edits that keep each path reference valid after the file `source` moves to `target`."""
    texts = _unpack_files(packed_files)
    paths_after = texts.keys() - {source} | {target}

    def resolve_path(
        reference: str, importer: str, suffixes: tuple[str, ...], files: Container[str]
    ) -> str | None:
        if suffixes is STORY_SUFFIXES and story.corpus.resolve_import(reference):
            return None
        candidates = get_candidate_paths(reference, importer, suffixes)
        return next((candidate for candidate in candidates if candidate in files), None)

    def iter_rewrites(path: str) -> Iterator[Replacement]:
        new_path = target if path == source else path
        parsed = story.source if texts[path] == story.source.text else Source(path, texts[path])
        for block, start, reference, suffixes in _iter_path_references(parsed):
            resolved = resolve_path(reference, path, suffixes, texts)
            resolved = target if resolved == source else resolved
            if not resolved or resolve_path(reference, new_path, suffixes, paths_after) == resolved:
                continue
            relative = relpath(f"/{resolved}", f"/{dirname(new_path)}")
            spellings = [resolved, relative] if relative.startswith("../") else [relative, f"./{relative}"]
            valid = (s for s in spellings if resolve_path(s, new_path, suffixes, paths_after) == resolved)
            new = next(valid, None)
            if not new or re.search(r'["#]', new):
                raise EngineError("bad_file", f"{new_path} could not refer to a file called {resolved}.")
            span = block.get_span(tree.Close(start, start))
            yield Replacement(path=path, line=span["line"], column=span["column"], old=reference, text=new)

    return {"edits": [edit for path, text in texts.items() if text for edit in iter_rewrites(path)]}


def _iter_path_references(source: Source) -> Iterator[tuple[PositionedBlock, int, str, tuple[str, ...]]]:
    """Yield each import, `@retcons` and sidecar path, with its block, offset and permitted suffixes."""

    def locate_quoted(block: PositionedBlock, location: tree.Located) -> tuple[PositionedBlock, int, str]:
        match = re.search(r'"+([^"]*)', block.get_text(location))
        return (block, location.start + match.start(1), match[1]) if match else (block, 0, "")

    for block, statement in source.imports:
        yield *locate_quoted(block, statement), STORY_SUFFIXES
    for block in source.blocks[:1]:
        for match in _RETCONS.finditer(block.parsed.text):
            yield block, match.start(1), match[1], STORY_SUFFIXES
    for block in source.blocks:
        for call in block.parsed.index.sidecars:
            if isinstance(src := call.get_field("src"), tree.Literal):
                _, start, reference = locate_quoted(block, src)
                yield block, start, reference.partition("#")[0], SIDECAR_SUFFIXES


class _TotalDict(dict[str, str | None]):
    def __contains__(self, path: object) -> bool:
        return True


class _CompleteFiles(Files):
    """A file set to which nothing more will be supplied, so an absent path is known not to exist."""

    def __init__(self, texts: dict[str, str | None]) -> None:
        super().__init__()
        self.texts = _TotalDict(texts)


def _unpack_files(packed_files: str) -> dict[str, str]:
    texts = unpack_json(packed_files, _MAX_UNPACKED_BYTES)
    if not isinstance(texts, dict) or not all(isinstance(text, str) for text in texts.values()):
        raise EngineError("bad_argument", "`folder` is not a packed folder, or holds too much text.")
    return texts
