"""A key-value store for typed values that belong to no document."""

from pydantic import BaseModel
from sqlalchemy import Connection, Executable, bindparam, delete, insert, select

from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.schema import entries

_OF_KIND = select(entries.c.key, entries.c.value).where(entries.c.kind == bindparam("kind"))
_BY_KEY = _OF_KIND.where(entries.c.key == bindparam("match"))
_BY_OWNER = _OF_KIND.where(entries.c.owner == bindparam("match"))


class EntryStore[M: BaseModel]:
    def __init__(self, database: Database, kind: str, model: type[M]) -> None:
        self._database, self._kind, self._model = database, kind, model

    async def get(self, key: str) -> M | None:
        return (await self._select_values(_BY_KEY, key)).get(key)

    async def get_by_owner(self, owner: str) -> dict[str, M]:
        return await self._select_values(_BY_OWNER, owner)

    async def put(self, key: str, value: M, owner: str | None = None) -> None:
        def replace_row(connection: Connection) -> None:
            self._delete_row(connection, key)
            row = {"kind": self._kind, "key": key, "owner": owner, "value": value.model_dump_json()}
            connection.execute(insert(entries), row)

        await self._database.run(replace_row)

    async def delete(self, key: str) -> None:
        await self._database.run(self._delete_row, key)

    def _delete_row(self, connection: Connection, key: str) -> None:
        connection.execute(delete(entries).where(entries.c.kind == self._kind, entries.c.key == key))

    async def _select_values(self, query: Executable, match: str) -> dict[str, M]:
        values = {"kind": self._kind, "match": match}
        rows = await self._database.run(lambda connection: connection.execute(query, values).all())
        return {key: self._model.model_validate_json(value) for key, value in rows}
