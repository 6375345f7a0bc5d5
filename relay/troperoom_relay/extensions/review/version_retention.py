"""Chooses the automatic version to delete when a story has too many."""

from collections import Counter

from troperoom_protocol.review import Version

MAX_AUTOMATIC = 60
MAX_PROTECTED = 1000
PROTECTED_SECONDS = 30 * 24 * 60 * 60


class StoredVersion(Version):
    digest: str = ""
    """The SHA-256 of its text. Empty for a version that was created before a deletion."""
    clocks: dict[int, int]
    """The state vector."""
    position: int | None = None
    """The log position. A version stored under schema 0002 has none; its text is in an entry."""
    protected_author: str | None = None
    """The author of the deleted text that it contains, possibly as the only copy."""
    protected_at: float = 0


def select_version_to_evict(versions: list[StoredVersion], now: float) -> StoredVersion | None:
    """Return the version to delete from `versions` (oldest first), or None if they are within the limits."""
    protected: list[StoredVersion] = []
    others: list[StoredVersion] = []
    for version in versions:
        if not version.name:
            is_protected = version.protected_author and now - version.protected_at < PROTECTED_SECONDS
            (protected if is_protected else others).append(version)
    if len(others) > MAX_AUTOMATIC:
        return others[select_densest_index([version.at for version in others])]
    if len(protected) > MAX_PROTECTED:
        # Evict from the author with the most versions, so that one author cannot evict the others'.
        [(author, _)] = Counter(version.protected_author for version in protected).most_common(1)
        return next(version for version in protected if version.protected_author == author)
    return None


def select_densest_index(times: list[float]) -> int:
    """Return the index in `times` whose removal leaves the smallest gap relative to its age, so that older
    versions lie further apart. It is never the first or the last."""
    return min(
        range(1, len(times) - 1),
        key=lambda index: (times[index + 1] - times[index - 1]) / (abs(times[-1] - times[index]) + 1),
    )
