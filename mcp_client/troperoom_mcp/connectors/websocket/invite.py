"""Joins a room by invite link. `drive` shares the functions that call the relay's HTTP API."""

import hmac
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import httpx2
from pydantic import ValidationError

from troperoom_mcp.connectors.base import Caller
from troperoom_protocol.api import ApiError, Entry, Join
from troperoom_protocol.errors import AppError

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_TIMEOUT_SECONDS = 10
_DEFAULT_NAME = "Assistant"


class InviteSocketFactory:
    """Joins as `name` or, if that is None, under the name that the MCP client reports."""

    def __init__(self, link: str, name: str | None = None) -> None:
        self._link = link.strip().strip("<>\"'")
        self._name = name
        try:
            parts = urlsplit(self._link)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not (parts.path.strip("/") or parts.fragment):
            raise AppError(
                "bad_invite", "That is not an invite link. Copy the whole link from the Live panel."
            )
        self._relay_url = f"{parts.scheme}://{parts.netloc}"

    async def __call__(self, caller: Caller, set_wait_reason: Callable[[str], None]) -> ClientConnection:
        name = choose_assistant_name(self._name, caller)
        try:
            join = Join(
                invite=self._link, name=name, kind="mcp", device=get_device_secret(self._relay_url, name)
            )
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        return await open_socket(
            (await request_entry(self._relay_url, "/api/join", join.model_dump())).socket
        )


def choose_assistant_name(configured_name: str | None, caller: Caller) -> str:
    return (
        configured_name or "".join(filter(str.isprintable, caller.name or ""))[:60].strip() or _DEFAULT_NAME
    )


async def request_entry(
    relay: str, path: str, body: dict[str, object], headers: dict[str, str] | None = None
) -> Entry:
    try:
        async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=not is_loopback(relay)) as client:
            response = await client.post(relay + path, json=body, headers=headers)
        if response.is_success:
            return Entry.model_validate_json(response.content)
        problem = ApiError.model_validate_json(response.content).error
    except httpx2.HTTPError as error:
        raise build_unreachable_error(relay, str(error) or "it took too long") from None
    except ValidationError:
        raise build_unreachable_error(
            relay, f"something else answered, with status {response.status_code}"
        ) from None
    raise AppError.from_info(problem)


async def open_socket(url: str) -> ClientConnection:
    # These are imported on the first call, to keep start-up short.
    from websockets import Subprotocol, WebSocketException
    from websockets.asyncio.client import connect

    from troperoom_protocol.frames import SUBPROTOCOL

    try:
        return await connect(
            url,
            subprotocols=[Subprotocol(SUBPROTOCOL)],
            proxy=None if is_loopback(url) else True,
            open_timeout=_TIMEOUT_SECONDS,
            close_timeout=0.5,
            max_size=None,  # The first frame holds the whole story and its history.
        )
    except (OSError, WebSocketException) as error:
        raise build_unreachable_error(
            urlsplit(url).netloc, f"its socket did not open: {type(error).__name__}"
        ) from None


def get_device_secret(relay: str, name: str) -> str:
    """Return the secret that identifies this assistant across restarts, so the host's decisions persist.

    Each relay gets a different secret, so one relay cannot impersonate the assistant at another.
    """
    from filelock import FileLock
    from platformdirs import user_config_path

    path: Path = user_config_path("troperoom", appauthor=False) / "device"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            path.touch(mode=0o600)
            if not path.read_bytes():
                path.write_text(secrets.token_urlsafe(32))
            return hmac.new(path.read_bytes(), f"{relay}\n{name}".encode(), "sha256").hexdigest()
    except OSError as error:
        raise AppError(
            "storage_failed", f"Cannot keep this computer's identity in {path}: {error.strerror}."
        ) from None


def is_loopback(url: str) -> bool:
    """Return whether `url` names this computer. Such a URL must bypass the environment's proxy."""
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def build_unreachable_error(relay: str, cause: str) -> AppError:
    return AppError(
        "unavailable",
        f"No Troperoom relay answers at {relay} ({cause}). "
        "Ask the host to run Troperoom and start the live session, then call again.",
    )
