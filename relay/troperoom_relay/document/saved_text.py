"""The last saved text, which is the base of the next merge. A save stores only the chunks that changed."""

from itertools import batched, count
from typing import NamedTuple

from pydantic import BaseModel

from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database import file_records
from troperoom_relay.storage.database.documents import RecordKey
from troperoom_relay.storage.database.file_records import CHUNK_KIND, LOOKUP_KIND, Chunk, LastSave, Marker
from troperoom_relay.storage.files.base import FileState

_CHUNK_LENGTH = 16 * 1024
# How far past its expected offset an unchanged chunk is looked for.
_SEARCH_LENGTH = 8 * _CHUNK_LENGTH
_MAX_RECENT_REVISIONS = 32
_CHUNKS_PER_COMMIT = 32


class PendingSave(NamedTuple):
    last_save: LastSave
    text: str
    records: dict[RecordKey, BaseModel | None]


class SavedText:
    def __init__(self, log: UpdateLog) -> None:
        self._log, self._records = log, log.records
        self.last_save = log.records.get(*file_records.LAST_SAVE, LastSave) or LastSave()
        self.text = self.last_save.text

    async def load_text(self) -> None:
        def join_chunks() -> str:
            chunks = (self._records.get(CHUNK_KIND, str(key), Chunk) for key, _ in self.last_save.chunks)
            return "".join(chunk.text for chunk in chunks if chunk)

        self.text += await run_by_size(sum(length for _, length in self.last_save.chunks), join_chunks)

    async def prepare_save(self, text: str, state: FileState | None = None, **changes: object) -> PendingSave:
        """Return the records for a file in `state` that holds `text`. `changes` are fields of LastSave."""
        previous = self.last_save
        chunks, new_chunks = await run_by_size(len(text), split_into_chunks, self.text, previous.chunks, text)
        last_save = previous.model_copy(update={"text": "", "chunks": chunks} | changes)
        if state:
            last_save.revision, last_save.file_id = state.revision, state.file_id
            last_save.modified_ns, last_save.mode = state.modified_ns, state.mode
            last_save.was_deleted = False
            if previous.revision and previous.revision != state.revision:
                last_save.recent_revisions = [*previous.recent_revisions, previous.revision][
                    -_MAX_RECENT_REVISIONS:
                ]
        records: dict[RecordKey, BaseModel | None] = {file_records.LAST_SAVE: last_save}
        records |= {
            (CHUNK_KIND, str(key)): None for key in dict(previous.chunks).keys() - dict(chunks).keys()
        }
        records |= {(CHUNK_KIND, str(key)): Chunk(text=chunk) for key, chunk in new_chunks.items()}
        old_keys, new_keys = (
            set(file_records.get_lookup_keys(save.file_id, save.revision, save.modified_ns))
            for save in (previous, last_save)
        )
        records |= {(LOOKUP_KIND, key): Marker() if key in new_keys else None for key in old_keys ^ new_keys}
        return PendingSave(last_save, text, records)

    async def store_chunks_ahead(self, pending: PendingSave) -> None:
        """Move many new chunks from `pending` to commits of their own: one large commit delays all rooms.

        Nothing refers to them until the rest of `pending` is stored.
        """
        keys = [key for key, value in pending.records.items() if isinstance(value, Chunk)]
        for batch in batched(keys[_CHUNKS_PER_COMMIT:], _CHUNKS_PER_COMMIT, strict=False):
            for key in batch:
                self._records.put(*key, pending.records.pop(key))
            await self._log.wait_for_commit()

    def apply_save(self, pending: PendingSave) -> None:
        """Make `pending` the last save in memory. The caller stores its records."""
        self.last_save, self.text = pending.last_save, pending.text

    async def store_save(self, text: str, state: FileState | None = None, **changes: object) -> None:
        await self.store_chunks_ahead(pending := await self.prepare_save(text, state, **changes))
        self.apply_save(pending)
        for key, value in pending.records.items():
            self._records.put(*key, value)


def split_into_chunks(
    old_text: str, old_chunks: list[tuple[int, int]], text: str
) -> tuple[list[tuple[int, int]], dict[int, str]]:
    """Return the keys and lengths of `text`'s chunks, and the text of those that `old_chunks` lacks."""
    chunks: list[tuple[int, int]] = []
    new_chunks: dict[int, str] = {}
    free_keys = count(max((key for key, _ in old_chunks), default=0) + 1)

    def add_chunks(start: int, end: int) -> None:
        chunk_count = -(-(end - start) // _CHUNK_LENGTH)
        for index in range(chunk_count):
            chunk = text[
                start + (end - start) * index // chunk_count : start
                + (end - start) * (index + 1) // chunk_count
            ]
            new_chunks[key := next(free_keys)] = chunk
            chunks.append((key, len(chunk)))

    old_offset = offset = skipped_length = 0
    for key, length in old_chunks:
        chunk = old_text[old_offset : old_offset + length]
        old_offset += length
        # A short chunk is stored again together with its changed neighbour, so that chunks do not multiply.
        is_reusable = length >= _CHUNK_LENGTH // 4 or text == old_text
        limit = offset + min(skipped_length, _SEARCH_LENGTH) + length + _SEARCH_LENGTH
        index = text.find(chunk, offset, limit) if is_reusable else -1
        if index < 0:
            skipped_length += length
            continue
        add_chunks(offset, index)
        chunks.append((key, length))
        offset, skipped_length = index + length, 0
    add_chunks(offset, len(text))
    return chunks, new_chunks
