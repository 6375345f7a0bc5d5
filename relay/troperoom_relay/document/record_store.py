"""A document's typed records. They are read from memory, and stored with the document's next commit."""

from collections.abc import Callable, Mapping

from pydantic import BaseModel

from troperoom_relay.storage.database.documents import RecordKey


class RecordStore:
    def __init__(self, stored: Mapping[RecordKey, str], request_commit: Callable[[], None]) -> None:
        self._values_by_kind: dict[str, dict[str, str]] = {}
        self._request_commit = request_commit
        self.unstored: dict[RecordKey, str | None] = {}
        self.update_cache(stored)

    def get[M: BaseModel](self, kind: str, key: str, model: type[M]) -> M | None:
        value = self._values_by_kind.get(kind, {}).get(key)
        return None if value is None else model.model_validate_json(value)

    def get_all[M: BaseModel](self, kind: str, model: type[M]) -> dict[str, M]:
        return {
            key: model.model_validate_json(value) for key, value in self._values_by_kind.get(kind, {}).items()
        }

    def get_count(self, kind: str) -> int:
        return len(self._values_by_kind.get(kind, ()))

    def put(self, kind: str, key: str, value: BaseModel | None) -> None:
        """Set a record in memory at once, and retry its commit until it is stored. None deletes it."""
        change = {(kind, key): None if value is None else value.model_dump_json()}
        self.update_cache(change)
        self.unstored |= change
        self._request_commit()

    def update_cache(self, changes: Mapping[RecordKey, str | None]) -> None:
        for (kind, key), value in changes.items():
            if value is None:
                self._values_by_kind.get(kind, {}).pop(key, None)
            else:
                self._values_by_kind.setdefault(kind, {})[key] = value
