"""The metadata that Drive last gave each holder of a token, so that a burst of lookups takes one call."""

from troperoom_relay.storage.files.drive.files import Metadata

_MAX_ENTRY_COUNT = 10_000


class MetadataCache:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], tuple[float, Metadata | None]] = {}

    def get_entry(self, holder: str, location: str) -> tuple[float, Metadata] | None:
        """Return the monotonic time at which the metadata was requested, and the metadata."""
        requested_at, metadata = self._entries.get((holder, location), (0, None))
        return (requested_at, metadata) if metadata else None

    def put_entry(self, holder: str, location: str, requested_at: float, metadata: Metadata | None) -> None:
        """None, for a failed call, invalidates the entry. A slow response does not replace a later one."""
        key = (holder, location)
        previous = self._entries.pop(key, (0, None))
        self._entries[key] = previous if previous[0] > requested_at else (requested_at, metadata)
        if len(self._entries) > _MAX_ENTRY_COUNT:
            del self._entries[next(iter(self._entries))]
