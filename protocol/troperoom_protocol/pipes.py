"""The local channel's transport: one Unix socket per relay, in a directory that only the user can access.

On Windows, the directory contains one file per relay, from whose name the pipe's name is derived.
"""

import asyncio
import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

RUNTIME_DIR = "TROPEROOM_RUNTIME_DIR"
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_MAX_LINE_BYTES = 128 * 1024 * 1024
# macOS limits a socket path to 103 bytes, of which the file name takes 14.
_MAX_DIRECTORY_BYTES = 88
_SUFFIX = ".sock"


def get_channel_directory() -> Path:
    """The path depends only on the home directory: MCP clients start a server without XDG_* and TMPDIR."""
    directory = (
        Path(os.environ.get(RUNTIME_DIR) or Path.home() / ".local/state/troperoom").absolute() / "channels"
    )
    if sys.platform != "win32" and len(bytes(directory)) > _MAX_DIRECTORY_BYTES:
        return Path(f"/tmp/troperoom-{os.getuid()}-{hashlib.sha256(bytes(directory)).hexdigest()[:16]}")
    return directory


def list_channels() -> list[Path]:
    """Raise OSError if the directory is not private, because another user could then impersonate a relay."""
    directory = get_channel_directory()
    try:
        _check_private(directory)
    except FileNotFoundError:
        return []
    return sorted(directory.glob(f"*{_SUFFIX}"))


def send_message(writer: asyncio.StreamWriter, message: BaseModel) -> None:
    if not writer.is_closing():
        writer.write(message.model_dump_json().encode() + b"\n")


async def open_channel(
    serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]],
) -> Callable[[], None]:
    """Open a new channel, and return the function that closes it."""
    directory = get_channel_directory()
    directory.mkdir(0o700, parents=True, exist_ok=True)
    await _remove_stale_channels()
    path = directory / f"{secrets.token_hex(4)}{_SUFFIX}"
    if sys.platform == "win32":
        [server] = await asyncio.get_running_loop().start_serving_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(_MAX_LINE_BYTES), serve),
            _get_pipe_name(path),
        )
        path.touch()
    else:
        # Rename the socket only once it listens, so that another relay cannot remove it as stale.
        temporary_path = path.with_suffix(".new")
        server = await asyncio.start_unix_server(serve, str(temporary_path), limit=_MAX_LINE_BYTES)
        temporary_path.chmod(0o600)
        temporary_path.rename(path)

    def close_channel() -> None:
        path.unlink(missing_ok=True)
        server.close()

    return close_channel


async def connect_channel(path: Path) -> Streams:
    if sys.platform == "win32":
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_MAX_LINE_BYTES)
        pipe, protocol = await loop.create_pipe_connection(
            lambda: asyncio.StreamReaderProtocol(reader), _get_pipe_name(path)
        )
        return reader, asyncio.StreamWriter(pipe, protocol, reader, loop)
    return await asyncio.open_unix_connection(str(path), limit=_MAX_LINE_BYTES)


async def _remove_stale_channels() -> None:
    """Remove the sockets of relays that were killed."""
    for path in list_channels():
        with suppress(OSError):
            try:
                (await connect_channel(path))[1].close()
            except ConnectionRefusedError, FileNotFoundError:
                path.unlink()


def _get_pipe_name(path: Path) -> str:
    return rf"\\.\pipe\troperoom-{path.stem}"


def _check_private(directory: Path) -> None:
    status = directory.lstat()
    if sys.platform != "win32" and (
        not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077
    ):
        raise PermissionError(f"{directory} must be a folder of your own, with mode 700")
