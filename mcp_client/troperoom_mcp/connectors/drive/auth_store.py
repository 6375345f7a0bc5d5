"""The file that stores Google tokens and the last used Drive-mode relays. Several processes share it."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock
from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError

from troperoom_protocol.drive import DesktopClient
from troperoom_protocol.errors import AppError


class SignIn(BaseModel):
    client: DesktopClient
    discovery_url: str
    access_token: str
    expires_at: float
    refresh_token: str


class AuthStore(BaseModel):
    last_relay: str | None = None
    relay_of_file: dict[str, str] = {}
    sign_ins: dict[str, SignIn] = {}
    """Keyed by relay, so that a relay never receives another relay's token."""


def get_auth_store_path() -> Path:
    return user_config_path("troperoom", appauthor=False) / "mcp-auth.json"


def read_auth_store() -> AuthStore:
    """Return an empty store if the file is unreadable, so that the user signs in again."""
    try:
        return AuthStore.model_validate_json(get_auth_store_path().read_bytes())
    except OSError, ValidationError:
        return AuthStore()


@asynccontextmanager
async def update_auth_store() -> AsyncIterator[AuthStore]:
    """Yield the store under an inter-process lock, then replace the file atomically. Readers need no lock."""
    path = get_auth_store_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(path.with_suffix(".lock")):
            store = read_auth_store()
            yield store
            _replace_file(path, store.model_dump_json(indent=2))
    except OSError as error:
        raise AppError("storage_failed", f"Cannot keep the sign-in in {path}: {error.strerror}.") from None


def _replace_file(path: Path, text: str) -> None:
    # A temporary file is made with mode 0600.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False, encoding="utf-8") as temporary_file:
        temporary_file.write(text)
    Path(temporary_file.name).replace(path)
