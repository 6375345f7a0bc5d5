"""Signed-in accounts: their browser sessions, and their Google tokens, which are stored encrypted.

A *holder* is the key of a token: an account's id for the user's own, or `get_assistant_holder(id)` for the
token that their `troperoom mcp` presented. An assistant's token is used only to check access.
"""

import asyncio
import base64
import hmac
import secrets
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel
from starlette.requests import HTTPConnection
from starlette.responses import Response

from troperoom_relay.keys import hash_secret, load_or_create_secret
from troperoom_relay.settings import Settings
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore
from troperoom_relay.storage.files.base import Account
from troperoom_relay.storage.files.drive.google import SignedOutError, SignInService

_BROWSER_SESSION_SECONDS = 30 * 24 * 3600
_RENEW_EARLY_SECONDS = 60
_ASSISTANT_SUFFIX = "/assistants"


class _Tokens(BaseModel):
    access: str
    expires_at: float
    refresh: str | None = None


class _EncryptedTokens(BaseModel):
    tokens: str


class _BrowserSession(BaseModel):
    account: str
    name: str
    login_hint: str
    expires_at: float


def get_assistant_holder(account: str) -> str:
    return account + _ASSISTANT_SUFFIX


def get_account_id(holder: str) -> str:
    return holder.removesuffix(_ASSISTANT_SUFFIX)


def _build_account(profile: Mapping[str, Any]) -> Account:
    """Participants see each other's ids, so Google's own is hashed."""
    name = "".join(filter(str.isprintable, profile.get("name") or profile.get("email") or ""))
    return Account(f"g{hash_secret(profile['sub'])[:24]}", name.strip()[:60] or "Writer")


class Accounts:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.google = SignInService(settings.google)
        key = load_or_create_secret(settings.data_dir / "token-key", settings.google.token_key)
        self._cipher = Fernet(base64.urlsafe_b64encode(hmac.digest(key.encode(), b"google tokens", "sha256")))
        self._tokens = EntryStore(database, "google_tokens", _EncryptedTokens)
        self._browser_sessions = EntryStore(database, "google_browser", _BrowserSession)
        self._renewal_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.secure = settings.base_url.startswith("https:")
        # The prefix stops a sibling host from setting the cookie. On loopback, ports share cookies.
        self.cookie = (
            "__Host-troperoom" if self.secure else f"troperoom-{urlsplit(settings.base_url).port or 80}"
        )

    async def sign_in(self, token: Mapping[str, Any], response: Response) -> None:
        """Store `token`, whose ID token has been verified, and set the session cookie on `response`."""
        account, profile, now = _build_account(token["userinfo"]), token["userinfo"], time.time()
        await self._save_tokens(account.id, token, await self._load_tokens(account.id))
        for key, old in (await self._browser_sessions.get_by_owner(account.id)).items():
            if old.expires_at < now:
                await self._browser_sessions.delete(key)
        secret = secrets.token_urlsafe(32)
        browser = _BrowserSession(
            account=account.id,
            name=account.name,
            login_hint=profile["sub"],
            expires_at=now + _BROWSER_SESSION_SECONDS,
        )
        await self._browser_sessions.put(hash_secret(secret), browser, owner=account.id)
        response.set_cookie(self.cookie, secret, _BROWSER_SESSION_SECONDS, secure=self.secure, httponly=True)

    async def sign_out(self, request: HTTPConnection, response: Response) -> None:
        """End the browser session. If it was the account's last, delete the account's tokens too."""
        if browser := await self._get_browser_session(request):
            await self._browser_sessions.delete(hash_secret(request.cookies[self.cookie]))
            others = await self._browser_sessions.get_by_owner(browser.account)
            if all(other.expires_at < time.time() for other in others.values()):
                await self._tokens.delete(browser.account)
        response.delete_cookie(self.cookie, secure=self.secure, httponly=True)

    async def get_browser_account(self, request: HTTPConnection) -> Account | None:
        browser = await self._get_browser_session(request)
        return Account(browser.account, browser.name) if browser else None

    async def get_login_hint(self, request: HTTPConnection) -> str | None:
        browser = await self._get_browser_session(request)
        return browser.login_hint if browser else None

    async def register_assistant_token(self, access_token: str) -> Account:
        """Validate an assistant's token, and store it so that its access can be checked again later."""
        profile, seconds = await self.google.inspect_token(access_token)
        account = _build_account(profile)
        await self._save_tokens(
            get_assistant_holder(account.id), {"access_token": access_token, "expires_in": seconds}
        )
        return account

    async def get_access_token(self, holder: str, rejected: str | None = None) -> str:
        """Return an access token, refreshed if it is expiring or is the one that Drive just `rejected`."""
        async with self._renewal_locks.setdefault(holder, asyncio.Lock()):
            if not (tokens := await self._load_tokens(holder)):
                raise SignedOutError
            margin = _RENEW_EARLY_SECONDS if tokens.refresh else 0
            if tokens.access != rejected and tokens.expires_at > time.time() + margin:
                return tokens.access
            try:
                if not tokens.refresh:
                    raise SignedOutError
                return await self._save_tokens(
                    holder, await self.google.refresh_access_token(tokens.refresh), tokens
                )
            except SignedOutError:
                if await self._load_tokens(holder) == tokens:
                    await self._tokens.delete(holder)
                raise

    async def _get_browser_session(self, request: HTTPConnection) -> _BrowserSession | None:
        # The guard refuses a foreign Origin, and browsers send one with everything but a GET.
        if request.scope.get("method") not in ("GET", "HEAD") and "origin" not in request.headers:
            return None
        secret = request.cookies.get(self.cookie)
        browser = await self._browser_sessions.get(hash_secret(secret)) if secret else None
        return (
            browser
            if browser and browser.expires_at > time.time() and await self._load_tokens(browser.account)
            else None
        )

    async def _load_tokens(self, holder: str) -> _Tokens | None:
        encrypted = await self._tokens.get(holder)
        try:
            return _Tokens.model_validate_json(self._cipher.decrypt(encrypted.tokens)) if encrypted else None
        except InvalidToken:
            return None  # The key was replaced, so everyone signs in again.

    async def _save_tokens(
        self, holder: str, token: Mapping[str, Any], previous: _Tokens | None = None
    ) -> str:
        tokens = _Tokens(
            access=token["access_token"],
            expires_at=time.time() + float(token["expires_in"]),
            refresh=token.get("refresh_token") or (previous.refresh if previous else None),
        )
        encrypted = self._cipher.encrypt(tokens.model_dump_json().encode()).decode()
        await self._tokens.put(holder, _EncryptedTokens(tokens=encrypted))
        return tokens.access
