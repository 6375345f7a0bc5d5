"""A lexical scan of stories for paths and names, so that an undo can be checked without the engine."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from posixpath import dirname, join, normpath

from troperoom_relay.storage.files.base import IMPORT_SUFFIXES, STORY_SUFFIXES

_STRING = r'""".*?"""|"(?:\\.|[^"\\\n])*"'
_COMMENT = r"//[^\n]*"
_NOT_CODE = re.compile(f"{_STRING}|{_COMMENT}", re.DOTALL)
# The last two alternatives skip what only looks like a reference.
_REFERENCE = re.compile(
    r'\b(?:import|from|src[ \t]*=)[ \t]*"(?P<quoted>[^"\n]+)"'
    r'|//[ \t]*@(?:retcons|include)[ \t]+"?(?P<directive>[^"\n]*[^"\s])'
    f"|{_STRING}|{_COMMENT}",
    re.DOTALL,
)
_NAME = re.compile(r"\w+")


def count_words(text: str) -> Counter[str]:
    return Counter(_NAME.findall(text))


def count_names(text: str) -> Counter[str]:
    """Count the identifiers outside strings and comments."""
    return count_words(_NOT_CODE.sub(" ", text))


def find_references(file: str, text: str) -> Iterator[tuple[str, ...]]:
    """Yield, for each path that `text` refers to, where the engine looks for it, in order."""
    for match in _REFERENCE.finditer(text):
        path = (match["quoted"] or match["directive"] or "").partition("#")[0].replace("\\", "/")
        if path.lower().endswith(IMPORT_SUFFIXES):
            directories = [dirname(file), ""]
            if not path.lower().endswith(STORY_SUFFIXES):
                directories.append(join(dirname(file), "prose"))
            yield tuple(normpath(join(directory, path)) for directory in directories)


@dataclass(frozen=True)
class Project:
    files: frozenset[str]
    texts: Mapping[str, str]
    """By path. Stories that refer to no file and hold no name of interest may be left out."""

    def count_targets(self, file: str) -> Counter[str]:
        """Count the references in `file` by the file that each leads to."""
        references = find_references(file, self.texts.get(file, ""))
        targets = (next((path for path in paths if path in self.files), None) for paths in references)
        return Counter(filter(None, targets))

    def count_missing(self, file: str) -> Counter[str]:
        """Count the candidate paths of the unresolved references in `file`."""
        references = find_references(file, self.texts.get(file, ""))
        return Counter(path for paths in references if self.files.isdisjoint(paths) for path in set(paths))

    def find_linked(self, files: Collection[str]) -> set[str]:
        """Return `files` and all that references connect to them, in either direction."""
        neighbours: dict[str, set[str]] = {}
        for file in self.texts:
            for target in self.count_targets(file):
                neighbours.setdefault(file, set()).add(target)
                neighbours.setdefault(target, set()).add(file)
        linked, pending = set(files), list(files)
        while pending:
            added = neighbours.get(pending.pop(), set()) - linked
            linked |= added
            pending += added
        return linked
