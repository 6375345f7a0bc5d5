"""Queries on where documents' files are. Each runs inside `Database.run`."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, delete, func, insert, literal, select, tuple_, update

from troperoom_relay.storage.database import file_records
from troperoom_relay.storage.database.documents import RecordKey, find_or_create, flush_fresh_rows
from troperoom_relay.storage.database.erasure import erase_document
from troperoom_relay.storage.database.file_records import AcceptedFile, Chunk, LastSave, SaveAttempt
from troperoom_relay.storage.database.schema import documents, records, updates

_DETACHED = "detached:"
_PATH = func.coalesce(documents.c.last_location, documents.c.location)
# Opening a room creates records of these kinds, so they are no sign of user content.
_AUTOMATIC_KINDS = (
    *("file", "file_choice", file_records.CHUNK_KIND, file_records.LOOKUP_KIND),
    *("rules", "member", "writer", "client", "version"),
)


@dataclass(frozen=True)
class DocumentFile:
    """What is stored about a document's file."""

    id: str
    location: str
    """Its last location, unless `is_attached`."""
    is_attached: bool
    last_save: LastSave | None
    attempt: SaveAttempt | None
    accepted: AcceptedFile | None
    is_restored: bool


def get_record[M: BaseModel](
    connection: Connection, document: str, key: RecordKey, model: type[M]
) -> M | None:
    value = connection.scalar(select(records.c.value).where(_match_record(document, key)))
    return None if value is None else model.model_validate_json(value)


def put_record(connection: Connection, document: str, key: RecordKey, value: BaseModel) -> None:
    """An open room does not see the record until it is next loaded."""
    connection.execute(delete(records).where(_match_record(document, key)))
    row = {"document": document, "kind": key[0], "key": key[1], "value": value.model_dump_json()}
    connection.execute(insert(records), row)


def get_by_id(connection: Connection, document: str) -> DocumentFile | None:
    return next(iter(_select_files(connection, documents.c.id == document)), None)


def get_by_location(connection: Connection, location: str) -> DocumentFile | None:
    return next(iter(_select_files(connection, documents.c.location == location)), None)


def get_by_ids(connection: Connection, ids: Collection[str]) -> list[DocumentFile]:
    return [file for document in ids if (file := get_by_id(connection, document))]


def find_by_lookup_key(connection: Connection, key: str) -> list[DocumentFile]:
    owners = select(records.c.document).where(
        records.c.kind == file_records.LOOKUP_KIND, records.c.key == key
    )
    return _select_files(connection, documents.c.id.in_(owners))


def list_locations(connection: Connection, prefix: str, suffix: str | None) -> list[tuple[str, str, bool]]:
    """Return the id, location and `is_attached` of documents whose location has `prefix` or `suffix`."""
    condition = _PATH.startswith(prefix, autoescape=True)
    if suffix:
        condition |= _PATH.endswith(suffix, autoescape=True)
    query = select(documents.c.id, _PATH, documents.c.last_location.is_(None)).where(condition)
    return [(document, path, bool(is_attached)) for document, path, is_attached in connection.execute(query)]


def read_saved_text(connection: Connection, document: str) -> str:
    last_save = get_record(connection, document, file_records.LAST_SAVE, LastSave) or LastSave()
    query = select(records.c.key, records.c.value).where(
        records.c.document == document, records.c.kind == file_records.CHUNK_KIND
    )
    chunks = {int(key): Chunk.model_validate_json(value).text for key, value in connection.execute(query)}
    return last_save.text + "".join(chunks.get(key, "") for key, _ in last_save.chunks)


def get_encoding(connection: Connection, location: str) -> str | None:
    """Return the encoding of the document at `location`, or the one that the host named for it."""
    if not (file := get_by_location(connection, location)):
        return None
    named = get_record(connection, file.id, file_records.NAMED_ENCODING, file_records.NamedEncoding)
    stored = file.last_save.format.unmarked_encoding if file.last_save else "utf-8"
    return named.encoding if named and stored == "utf-8" else stored


def has_request_key(connection: Connection, document: str, request_key: str) -> bool:
    flush_fresh_rows(connection)
    query = select(updates.c.position).where(
        updates.c.document == document, updates.c.request_key == request_key
    )
    return connection.scalar(query.limit(1)) is not None


def list_record_keys(connection: Connection, document: str) -> list[RecordKey]:
    query = select(records.c.kind, records.c.key).where(records.c.document == document)
    return [(kind, key) for kind, key in connection.execute(query)]


def has_own_content(connection: Connection, document: str) -> bool:
    """Whether anyone has typed, commented or proposed in the document."""
    return any(
        kind not in _AUTOMATIC_KINDS or (kind == "writer" and key != "file")
        for kind, key in list_record_keys(connection, document)
    )


def detach_location(connection: Connection, location: str, *, fence: bool) -> None:
    """Free `location`. With `fence`, the room of the document that had it can store nothing further."""
    values = {"last_location": location, "location": _DETACHED + documents.c.id}
    at_location = update(documents).where(documents.c.location == location)
    connection.execute(at_location.values(**values, fence=documents.c.fence + int(fence)))


def relocate_document(connection: Connection, document: str, location: str) -> None:
    """Attach `document` to `location`. Another document there is fenced, or it could save over the file."""
    if connection.scalar(select(documents.c.id).where(documents.c.location == location)) != document:
        detach_location(connection, location, fence=True)
        this = documents.c.id == document
        connection.execute(update(documents).where(this).values(location=location, last_location=None))


def create_document(connection: Connection, location: str) -> str:
    detach_location(connection, location, fence=True)
    return find_or_create(connection, location)


def accept_file(connection: Connection, document: str, location: str, accepted: AcceptedFile) -> None:
    relocate_document(connection, document, location)
    put_record(connection, document, file_records.ACCEPTED_FILE, accepted)


def remove_lookup_keys(connection: Connection, document: str) -> None:
    connection.execute(
        delete(records).where(records.c.document == document, records.c.kind == file_records.LOOKUP_KIND)
    )


def discard_document(connection: Connection, document: str) -> None:
    """Erase a document that another has superseded. Its clients reconnect to that one."""
    erase_document(connection, document, _DETACHED)


def list_hosted(connection: Connection, account: str) -> list[tuple[str, str]]:
    """Return the id and location of each document that `account` hosts and whose text is stored."""
    member, last_save = records.alias(), records.alias()
    query = (
        select(documents.c.id, documents.c.location, member.c.value)
        .join(member, member.c.document == documents.c.id)
        .join(last_save, last_save.c.document == documents.c.id)
        .where(member.c.kind == "member", member.c.key == account)
        .where(tuple_(last_save.c.kind, last_save.c.key) == file_records.LAST_SAVE)
    )
    rows = connection.execute(query)
    return [(row.id, row.location) for row in rows if json.loads(row.value)["kind"] == "host"]


def mark_restored(connection: Connection) -> None:
    kind, key = file_records.RESTORED
    connection.execute(delete(records).where(records.c.kind == kind, records.c.key == key))
    markers = select(records.c.document, literal(kind), literal(key), literal("{}"))
    markers = markers.where(tuple_(records.c.kind, records.c.key) == file_records.LAST_SAVE)
    connection.execute(insert(records).from_select(["document", "kind", "key", "value"], markers))


def _match_record(document: str, key: RecordKey) -> ColumnElement[bool]:
    return (records.c.document == document) & (records.c.kind == key[0]) & (records.c.key == key[1])


def _select_files(connection: Connection, condition: ColumnElement[bool]) -> list[DocumentFile]:
    rows = connection.execute(select(documents.c.id, _PATH, documents.c.last_location).where(condition)).all()
    return [
        _read_file(connection, document, path, last_location is None)
        for document, path, last_location in rows
    ]


def _read_file(connection: Connection, document: str, location: str, is_attached: bool) -> DocumentFile:
    query = select(records.c.kind, records.c.key, records.c.value).where(
        records.c.document == document, records.c.kind.in_(("file", "file_choice"))
    )
    values = {(kind, key): value for kind, key, value in connection.execute(query)}

    def parse_record[M: BaseModel](key: RecordKey, model: type[M]) -> M | None:
        return model.model_validate_json(values[key]) if key in values else None

    return DocumentFile(
        document,
        location,
        is_attached,
        parse_record(file_records.LAST_SAVE, LastSave),
        parse_record(file_records.SAVE_ATTEMPT, SaveAttempt),
        parse_record(file_records.ACCEPTED_FILE, AcceptedFile),
        file_records.RESTORED in values,
    )
