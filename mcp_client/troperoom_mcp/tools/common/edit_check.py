"""Asks the host's engine for an edit's new errors. The edit is made even if no engine answers."""

import asyncio
from collections.abc import Sequence
from uuid import uuid4

from troperoom_mcp.connectors.base import RoomClient
from troperoom_protocol.edits import Change
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_protocol.rewriting import pack_json

# Two engine steps and the edit must fit in the 30 s call timeout of the strictest clients.
CHECK_TIMEOUT_SECONDS = 10
_CHUNK_LENGTH = 200_000


def build_engine_edits(changes: Sequence[Change]) -> list[Json]:
    replacements = (change.as_replacement() for change in changes)
    return [{"old": item.old or "", "new": item.text or item.new, "all": item.all} for item in replacements]


class EditCheck:
    """Call `record_baseline` just before the edit is made, and `collect_new_errors` just after."""

    def __init__(self, room: RoomClient) -> None:
        self._room, self._key = room, uuid4().hex
        self._error: AppError | None = None

    async def record_baseline(self, changes: Sequence[Change]) -> None:
        data = pack_json(build_engine_edits(changes))
        chunks = (data[start : start + _CHUNK_LENGTH] for start in range(0, len(data), _CHUNK_LENGTH))
        await self._call_engine(
            "begin_edit_check", [{"chunk": chunk, "index": index} for index, chunk in enumerate(chunks)]
        )

    async def collect_new_errors(self, repeated: bool) -> Json:
        """Return the fields that the check adds to the edit's answer."""
        result = {} if self._error else await self._call_engine("finish_edit_check", [{}])
        if self._error:
            return {"new_errors": None, "note": f"Done, but not checked for errors: {self._error.message}"}
        fields = {"errors_in_story": result.get("error_count")}
        if repeated:
            return fields | {"note": "This key was used before: nothing changed."}
        if result["diagnostics"] is None:
            fields["note"] = (
                "Done, but not checked for errors: the matched text or the host's tab changed during the "
                "call. Use trl_validate."
            )
        return {"new_errors": result["diagnostics"]} | fields

    async def _call_engine(self, method: str, calls: list[Json]) -> Json:
        """Make `calls` under one timeout and return the last result. A failure is stored in `_error`."""
        result: Json = {}
        try:
            async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
                for arguments in calls:
                    result = await self._room.call_engine(method, {"key": self._key, **arguments})
        except TimeoutError:
            self._error = AppError("call_timeout")
        except AppError as error:
            self._error = error
        return result
