"""Selects the relay, and gets the Google OAuth client with which its assistants sign in."""

import os
from importlib.util import find_spec
from urllib.parse import urlsplit

import httpx2
from pydantic import ValidationError

from troperoom_mcp.connectors.drive.auth_store import read_auth_store
from troperoom_mcp.connectors.websocket.invite import build_unreachable_error, is_loopback
from troperoom_protocol.api import ApiError
from troperoom_protocol.drive import DesktopClient, is_secure_url
from troperoom_protocol.errors import AppError
from troperoom_protocol.extras import report_missing_extra

TIMEOUT_SECONDS = 15
_CLIENT_VARIABLES = ("TROPEROOM_GOOGLE__DESKTOP_CLIENT_ID", "TROPEROOM_GOOGLE__DESKTOP_CLIENT_SECRET")


def require_oauth_library() -> None:
    """Look for Authlib without importing it, which would slow start-up."""
    with report_missing_extra("drive", "Google Drive"):
        if not find_spec("authlib"):
            raise ModuleNotFoundError(name="authlib")


def choose_relay(relay_url: str | None, file_id: str = "") -> str:
    """Return the origin of `relay_url`, else of the last relay used for `file_id`, else of the last relay."""
    store = read_auth_store()
    relay = (relay_url or store.relay_of_file.get(file_id) or store.last_relay or "").strip()
    if not relay:
        raise AppError("bad_request", "Say where Studio is with --relay URL. It is remembered afterwards.")
    relay = relay if "://" in relay else f"https://{relay}"
    if not is_secure_url(relay):
        raise AppError(
            "bad_request", "The relay's address must start with https://, since it is sent a token."
        )
    parts = urlsplit(relay)
    return f"{parts.scheme}://{parts.netloc.lower()}"


def get_configured_client() -> DesktopClient | None:
    client_id, secret = (os.environ.get(name, "").strip() for name in _CLIENT_VARIABLES)
    if bool(client_id) != bool(secret):
        raise AppError("bad_request", f"Set both {' and '.join(_CLIENT_VARIABLES)}, or neither.")
    return DesktopClient(client_id=client_id, client_secret=secret) if client_id else None


async def fetch_oauth_client(relay: str) -> DesktopClient:
    if client := get_configured_client():
        return client
    try:
        async with httpx2.AsyncClient(timeout=TIMEOUT_SECONDS, trust_env=not is_loopback(relay)) as http:
            response = await http.get(f"{relay}/api/drive/client")
        if response.is_success:
            return DesktopClient.model_validate_json(response.content)
        problem = ApiError.model_validate_json(response.content).error
    except httpx2.HTTPError as error:
        raise build_unreachable_error(relay, type(error).__name__) from None
    except ValidationError:
        if response.is_server_error:
            raise build_unreachable_error(relay, f"status {response.status_code}") from None
        raise AppError(
            "not_drive", f"{relay} is not a relay in Drive mode. Use `troperoom mcp --join INVITE_LINK`."
        ) from None
    raise AppError.from_info(problem)
