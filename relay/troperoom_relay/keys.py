"""The relay's own secrets, and the tickets that it signs with them."""

import hashlib
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer
from pydantic import SecretStr
from starlette.requests import HTTPConnection

from troperoom_protocol.errors import AppError


def load_or_create_secret(path: Path, configured: SecretStr | None = None) -> str:
    """Return `configured`, or else the secret in `path`, which is created private to this user if absent."""
    if configured:
        return configured.get_secret_value()
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(secrets.token_urlsafe(32))
        # A hard link is created atomically, so two relays that start together read the same secret.
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
        Path(draft.name).unlink()
    secret = path.read_text().strip()
    if len(secret) < 16:
        raise AppError("bad_file", f"{path} does not hold a secret. Delete it to get a new one.")
    return secret


def hash_secret(secret: str) -> str:
    """Return the digest that is stored instead of `secret`."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def is_same_secret(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())


class Ticket(NamedTuple):
    """Identifies a caller. It grants nothing: the room checks its access rules on every use."""

    document: str
    participant: str
    session: str | None


class TicketSigner:
    def __init__(self, key: str) -> None:
        self._signer = URLSafeSerializer(key, salt="ticket", signer_kwargs={"digest_method": hashlib.sha256})

    def sign_ticket(self, ticket: Ticket) -> str:
        return self._signer.dumps(ticket)

    def verify_ticket(self, signed: str) -> Ticket:
        try:
            return Ticket(*self._signer.loads(signed))
        except BadData:
            raise AppError("unauthorized", "This ticket is not valid. Open the story again.") from None


def get_bearer_token(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
