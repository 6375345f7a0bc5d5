"""Reads files in the encoding that the host chose, and builds the errors that request that choice."""

from troperoom_project.text.encoding import (
    AmbiguousEncodingError,
    NotTextError,
    UnknownEncodingError,
    decode_bytes,
)
from troperoom_protocol.errors import AppError
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database import documents, locations
from troperoom_relay.storage.database.file_records import NAMED_ENCODING, NamedEncoding
from troperoom_relay.storage.files.reading import read_when_complete
from troperoom_relay.storage.resources import Storage


def build_decode_error(error: NotTextError, name: str = "The file") -> AppError:
    if isinstance(error, AmbiguousEncodingError):
        return AppError("encoding_required", f"{name} cannot be read as text: {error}. Name its encoding.")
    if isinstance(error, UnknownEncodingError):
        return AppError("bad_request", f"encoding: {error}.")
    return AppError("bad_file", f"{name} cannot be read as text: {error}.")


def decode_text(data: bytes, encoding: str | None, name: str = "The file") -> str:
    try:
        return decode_bytes(data, encoding)[0]
    except NotTextError as error:
        raise build_decode_error(error, name) from None


async def read_text(storage: Storage, account: str, location: str, name: str) -> str:
    """Read a file outside its room, in its document's encoding."""
    data = (await read_when_complete(storage.store, account, location)).data
    encoding = await storage.database.run(locations.get_encoding, location)
    return await run_by_size(len(data), decode_text, data, encoding, name)


async def set_encoding(storage: Storage, account: str, location: str, encoding: str) -> None:
    """Store `encoding` for the file at `location`, or raise an AppError if the file does not decode in it."""
    data = (await read_when_complete(storage.store, account, location)).data
    await run_by_size(len(data), decode_text, data, encoding)
    if storage.locator:
        document = await storage.locator.find_or_create(location)
    else:
        document = await storage.database.run(documents.find_or_create, location)
    await storage.database.run(
        locations.put_record, document, NAMED_ENCODING, NamedEncoding(encoding=encoding)
    )
