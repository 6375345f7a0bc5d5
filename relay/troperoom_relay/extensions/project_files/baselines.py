"""Records the project's state before a write, so that an undo can distinguish earlier text from later."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from posixpath import basename

from troperoom_protocol.edits import Change
from troperoom_relay.extensions.project_files.entries import SymbolRename
from troperoom_relay.extensions.project_files.files import ProjectFiles
from troperoom_relay.extensions.project_files.references import (
    Project,
    count_names,
    count_words,
    find_references,
)


async def find_referrers(files: ProjectFiles, path: str) -> list[str]:
    """Return the documents with a reference that would lead to a file at `path`."""
    texts = (await files.list_files([basename(path)])).texts

    def scan_texts() -> list[str]:
        return [
            file
            for file, text in texts.items()
            if any(path in paths for paths in find_references(file, text))
        ]

    return [await files.get_document_id(file) for file in await asyncio.to_thread(scan_texts)]


async def find_missing_paths(files: ProjectFiles, file: str, text: str) -> list[str]:
    """Return the paths that are tried for the broken references in `text`."""
    project = Project(frozenset((await files.list_files([])).files), {file: text})
    return list(await asyncio.to_thread(project.count_missing, file))


async def describe_rename(files: ProjectFiles, changes: Mapping[str, Sequence[Change]]) -> SymbolRename:
    """Return the names that `changes` replace, and their counts. Call it before `changes` are applied."""

    def count_difference() -> Counter[str]:
        difference: Counter[str] = Counter()
        for change in (change for file_changes in changes.values() for change in file_changes):
            difference.update(count_words(change.new or ""))
            difference.subtract(count_words(change.old or ""))
        return difference

    difference = await asyncio.to_thread(count_difference)
    old_names, new_names = list(-difference), list(+difference)
    earlier_counts = {}
    for file, text in (await files.list_files(old_names + new_names)).texts.items():
        counts = await asyncio.to_thread(count_names, text)
        if used := {name: counts[name] for name in old_names + new_names if counts[name]}:
            earlier_counts[await files.get_document_id(file)] = used
    return SymbolRename(old_names=old_names, new_names=new_names, earlier_counts=earlier_counts)
