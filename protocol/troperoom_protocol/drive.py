"""Drive mode: references to Drive files, and the routes of the HTTP API that exist only in this mode."""

import re
from importlib.util import find_spec
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, urlsplit

from pydantic import BaseModel, Field

from troperoom_protocol.errors import AppError
from troperoom_protocol.extras import report_missing_extra
from troperoom_protocol.messages import alias_fields
from troperoom_protocol.requests import Request

DISCOVERY_URL = "https://accounts.google.com/.well-known/openid-configuration"
FILE_SCOPE = "https://www.googleapis.com/auth/drive.file"
SIGN_IN_SCOPES = f"openid email profile {FILE_SCOPE}"
GO_LIVE_TOPIC = "go_live"
SIGN_IN = "Sign in with Google to go on. Text that was not yet saved is kept."
SCOPE_WITHHELD = "Troperoom was not allowed to use Drive files. Sign in again and tick that box."

_KEY = re.compile(r"([\w-]{10,200})(?:~([\w-]{1,200}))?", re.ASCII)
_ID_IN_PATH = re.compile(r"/(?:d|join)/([^/]+)")
_LOOPBACK = [("http", host) for host in ("127.0.0.1", "::1", "localhost")]
_GOOGLE_HOSTS = ("drive.google.com", "docs.google.com", "drive.usercontent.google.com")


class DriveFile(NamedTuple):
    id: str
    resource_key: str | None = None

    @property
    def key(self) -> str:
        """The file's identifier in Studio's URL, invite links and the HTTP API."""
        return f"{self.id}~{self.resource_key}" if self.resource_key else self.id

    @classmethod
    def parse(cls, text: str) -> DriveFile:
        """Parse a key, a Drive URL, a Studio URL or an invite link."""
        return parse_reference(text)[0]


def parse_reference(text: str) -> tuple[DriveFile, str | None]:
    """Return the file that `text` refers to, and the relay's origin if `text` is a link to a relay."""
    key, relay = text.strip().strip("<>\"'"), None
    if address := re.fullmatch(r"(?i)(https?://[\w.:\[\]-]+)(/.*)", key, re.ASCII):
        path, _, query = address[2].partition("#")[0].partition("?")
        fields = {name: values[0] for name, values in parse_qs(query).items()}
        in_path = _ID_IN_PATH.search(path)
        key = in_path[1] if in_path else fields.get("file") or fields.get("id", "")
        if "resourcekey" in fields:
            key += f"~{fields['resourcekey']}"
        if address[1].lower().partition("://")[2] not in _GOOGLE_HOSTS:
            relay = address[1].lower()
    if not (key_match := _KEY.fullmatch(key)):
        raise AppError(
            "bad_request",
            "That does not name a Drive file. Give its id, its Drive address or an invite link.",
        )
    return DriveFile(key_match[1], key_match[2]), relay


def is_invite(link: str) -> bool:
    """Return whether `link` is a Drive-mode invite. Other invites contain a dot, which Drive ids cannot."""
    try:
        return parse_reference(link)[1] is not None and "/join/" in link
    except AppError:
        return False


def is_secure_url(url: str) -> bool:
    """Return whether `url` is safe for tokens: it uses HTTPS, or HTTP to a loopback host."""
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.port != 0 else None
    except ValueError:
        return False
    return bool(host) and (parts.scheme == "https" or (parts.scheme, host) in _LOOPBACK)


def require_extra() -> None:
    """Raise AppError if the `drive` extra is missing. No import, so `troperoom mcp` starts quickly."""
    with report_missing_extra("drive", "Google Drive"):
        for name in ("authlib", "cryptography", "googleapiclient"):
            if not find_spec(name):
                raise ModuleNotFoundError(name=name)


class DesktopClient(BaseModel):
    """Response of GET /api/drive/client. Google does not treat a desktop client's secret as confidential."""

    client_id: str
    client_secret: str


class DriveFileAccess(BaseModel):
    """The caller's access to a file: the response of POST /api/drive/visit and /api/drive/take-over."""

    file: str = Field(description="The file's key; for a shortcut, its target's.")
    name: str
    access: Literal["read", "edit"]
    hosting: bool
    host: str | None = Field(description="The host's name, once a writer has opened the file.")
    host_present: bool
    live: bool


class SavedText(BaseModel):
    """Response of POST /api/drive/text: the file's content on Drive, read with the caller's account."""

    text: str
    revision: str


class NewDriveFile(BaseModel):
    """Body of POST /api/drive/files, which creates an empty story in the directory from Drive's New menu."""

    model_config = alias_fields(directory="folder")
    name: str = Field(min_length=1, max_length=1024)
    directory: str


class GoLiveRequests(BaseModel):
    names: list[str]


class TakeGoLiveRequests(Request[GoLiveRequests]):
    """Return and clear pending requests. POST /api/drive/ask adds one and announces GO_LIVE_TOPIC."""

    method = "take_go_live_requests"
