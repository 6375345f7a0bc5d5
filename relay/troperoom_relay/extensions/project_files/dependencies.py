"""Finds what depends on a write, by comparing the project with what its undo would leave. No I/O."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from troperoom_protocol.errors import AppError
from troperoom_relay.extensions.project_files.entries import FileOperation, JournalEntry
from troperoom_relay.extensions.project_files.references import Project, count_names

_MAX_NAMED_CHANGES = 3


def build_dependency_error(reason: str, later: Sequence[JournalEntry] = ()) -> AppError:
    """`later` are the changes that may be the cause, oldest first."""
    names = ", then ".join(entry.description for entry in reversed(later[-_MAX_NAMED_CHANGES:]))
    advice = f" First undo {names}." if later else ""
    return AppError("later_change", f"Nothing was undone: {reason}.{advice}", 409)


def check_later_operations(entry: JournalEntry, later: Sequence[JournalEntry]) -> None:
    """Raise if one of the `later` entries, which are in effect, needs a file or a path of `entry`."""
    own_operation = entry.operation if entry.operation and not entry.operation.is_undone else None
    for other in reversed(later):
        other_operation = other.operation if other.operation and not other.operation.is_undone else None
        if other_operation and other_operation.document in entry.files and not other_operation.target:
            raise build_dependency_error(f"{other_operation.source} has been deleted since", [other])
        if own_operation and other_operation and other_operation.document == own_operation.document:
            raise build_dependency_error(f"{other_operation.source} has been moved since", [other])
        if (
            own_operation
            and not own_operation.source
            and own_operation.document in other.files
            and other.action != "edited"
        ):
            raise build_dependency_error(f"{own_operation.target} is part of a later change", [other])
        if entry.rename and other.rename and entry.files.keys() & other.files.keys():
            renamed_again = set(entry.rename.new_names) & set(other.rename.old_names)
            if renamed_again:
                raise build_dependency_error(f"{min(renamed_again)} has been renamed since", [other])


@dataclass(frozen=True)
class UndoPreview:
    entry: JournalEntry
    operation: FileOperation | None
    """The entry's file operation, or None if there is none left to undo."""
    later: Sequence[JournalEntry]
    """The later entries that are in effect, oldest first."""
    before: Project
    after: Project
    paths: Mapping[str, str]
    """By document: its path in `before`, or in `after` if the undo restores it."""
    moves: Mapping[str, str]
    """The path in `after`, for a path in `before` that changes."""

    def check_dependencies(self) -> None:
        """Raise "later_change" if `after` has a broken reference or name that the undo would cause."""
        self._check_references()
        self._check_restored_text()
        self._check_renamed_names()

    def _check_references(self) -> None:
        """A reference may only break again if it was broken before the operation."""
        if not (operation := self.operation) or not operation.target:
            return
        exempt = {self.paths.get(document) for document in operation.earlier_referrers}
        for file in self.before.texts:
            if (new_path := self.moves.get(file, file)) not in self.after.files:
                continue
            targets = self.before.count_targets(file)
            expected = Counter({self.moves.get(path, path): count for path, count in targets.items()})
            for lost in expected - self.after.count_targets(new_path):
                target = next(path for path in targets if self.moves.get(path, path) == lost)
                was_broken = file in exempt and target == operation.target
                if file == operation.target and (missing := self.after.count_missing(new_path)):
                    was_broken = missing.keys() <= set(operation.earlier_missing_paths)
                if not was_broken:
                    causes = self._select_later(file) or self._select_later(target)
                    raise build_dependency_error(f"{file} would lose its reference to {target}", causes)

    def _check_restored_text(self) -> None:
        """Restored text must not use a path or a name that a later change has replaced."""
        for file, new_path in self._iterate_own_files():
            missing = self.after.count_missing(new_path) - self.before.count_missing(file)
            names = count_names(self.after.texts.get(new_path, ""))
            names -= count_names(self.before.texts.get(file, ""))
            for other in reversed(self.later):
                if (operation := other.operation) and not operation.is_undone and operation.source in missing:
                    reason = f"{new_path} would refer to {operation.source}, which is no longer there"
                    raise build_dependency_error(reason, [other])
                stale = names.keys() & other.rename.old_names if other.rename else None
                if stale and new_path in self.after.find_linked(self._get_paths_after(other)):
                    reason = f"{new_path} would use {min(stale)}, which has been renamed since"
                    raise build_dependency_error(reason, [other])

    def _check_renamed_names(self) -> None:
        if not (rename := self.entry.rename):
            return
        earlier = {self.paths.get(document): counts for document, counts in rename.earlier_counts.items()}
        for file in sorted(self.after.find_linked(self._get_paths_after(self.entry))):
            counts = count_names(self.after.texts.get(file, ""))
            for name in (*rename.new_names, *rename.old_names):
                if counts[name] > earlier.get(file, {}).get(name, 0):
                    reason = f"{file} has a use of {name} that was written after the rename"
                    raise build_dependency_error(reason, self._select_later(file))

    def _iterate_own_files(self) -> Iterator[tuple[str, str]]:
        for document in self.entry.files.keys() & self.paths.keys():
            yield (file := self.paths[document]), self.moves.get(file, file)

    def _get_paths_after(self, entry: JournalEntry) -> list[str]:
        paths = (self.paths.get(document, path) for document, path in entry.files.items())
        return [self.moves.get(path, path) for path in paths]

    def _select_later(self, file: str) -> list[JournalEntry]:
        return [entry for entry in self.later if file in map(self.paths.get, entry.files)]
