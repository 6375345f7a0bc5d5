"""Obtains, refreshes and deletes this computer's Google tokens, separately for each relay."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client, OAuthError

from troperoom_mcp.connectors.drive.auth_store import SignIn, read_auth_store, update_auth_store
from troperoom_mcp.connectors.drive.loopback import listen_for_redirects, open_browser
from troperoom_mcp.connectors.drive.relays import TIMEOUT_SECONDS, fetch_oauth_client, get_configured_client
from troperoom_protocol.drive import (
    DISCOVERY_URL,
    FILE_SCOPE,
    SCOPE_WITHHELD,
    SIGN_IN_SCOPES,
    DesktopClient,
    is_secure_url,
)
from troperoom_protocol.errors import AppError

_RENEW_EARLY_SECONDS = 120
_SIGN_IN_TIMEOUT_SECONDS = 600
_POLL_SECONDS = 0.1
# Each means that the stored refresh token will never work again.
_PERMANENT_ERRORS = ("invalid_grant", "invalid_client", "deleted_client", "unauthorized_client")


async def get_access_token(relay: str, rejected: str | None = None) -> str | None:
    """Return an unexpired token other than `rejected`, or None if the user must sign in."""

    def is_usable(stored: SignIn) -> bool:
        return stored.access_token != rejected and stored.expires_at > time.time() + _RENEW_EARLY_SECONDS

    stored = read_auth_store().sign_ins.get(relay)
    if not stored or get_configured_client() not in (None, stored.client):
        return None
    if is_usable(stored):
        return stored.access_token
    async with update_auth_store() as store:
        # Another process may have renewed it while this one waited for the lock.
        if (stored := store.sign_ins.pop(relay, None)) and not is_usable(stored):
            stored = await _refresh_sign_in(stored)
        if stored:
            store.sign_ins[relay] = stored
    return stored.access_token if stored else None


async def sign_in(relay: str, on_opened: Callable[[str], None], on_no_browser: Callable[[str], None]) -> None:
    """Return when this or another process has signed in. Both callbacks receive the sign-in URL."""
    previous, client = read_auth_store().sign_ins.get(relay), await fetch_oauth_client(relay)
    # The relay must not supply this URL: it determines where the refresh token is sent.
    discovery_url = os.environ.get("TROPEROOM_GOOGLE__DISCOVERY_URL") or DISCOVERY_URL
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    async with _open_oauth_client(client, discovery_url) as (oauth, endpoints):
        with listen_for_redirects(state) as (oauth.redirect_uri, redirects):
            url, _ = oauth.create_authorization_url(
                endpoints["authorization_endpoint"],
                state,
                verifier,
                scope=SIGN_IN_SCOPES,
                access_type="offline",
                prompt="select_account consent",
            )
            browser, deadline = open_browser(url), time.monotonic() + _SIGN_IN_TIMEOUT_SECONDS
            on_opened(url)
            reported = False
            while redirects.empty():
                if read_auth_store().sign_ins.get(relay) not in (None, previous):
                    return
                if time.monotonic() > deadline:
                    raise AppError(
                        "sign_in_failed", "The Google sign-in was not finished in time. Try again."
                    )
                if browser.poll() and not reported:
                    reported = True
                    on_no_browser(url)
                await asyncio.sleep(_POLL_SECONDS)
        if "code" not in (redirect := redirects.get_nowait()):
            raise AppError("sign_in_failed", "The Google sign-in was cancelled. Try again to sign in.")
        token = await oauth.fetch_token(
            endpoints["token_endpoint"], code=redirect["code"], code_verifier=verifier
        )
    if FILE_SCOPE not in token.get("scope", "").split():
        raise AppError("sign_in_failed", SCOPE_WITHHELD)
    async with update_auth_store() as store:
        store.sign_ins[relay] = SignIn(
            client=client, discovery_url=discovery_url, **_extract_token_fields(token)
        )
        store.last_relay = relay


async def sign_out(relay: str | None) -> list[str]:
    """Delete the tokens for `relay`, or for all relays if None. Return the relays that had tokens.

    Tokens are not revoked: Google would end the account's whole grant, with Studio's sign-in and picked
    files.
    """
    async with update_auth_store() as store:
        relays = [origin for origin in store.sign_ins if relay in (None, origin)]
        for origin in relays:
            del store.sign_ins[origin]
    return relays


async def _refresh_sign_in(stored: SignIn) -> SignIn | None:
    async with _open_oauth_client(stored.client, stored.discovery_url) as (oauth, endpoints):
        try:
            token = await oauth.refresh_token(endpoints["token_endpoint"], stored.refresh_token)
        except OAuthError as error:
            if error.error in _PERMANENT_ERRORS:
                return None
            raise
    return stored.model_copy(update=_extract_token_fields({"refresh_token": stored.refresh_token, **token}))


def _extract_token_fields(token: Mapping[str, Any]) -> dict[str, Any]:
    return {name: token[name] for name in ("access_token", "expires_at", "refresh_token")}


@asynccontextmanager
async def _open_oauth_client(
    client: DesktopClient, discovery_url: str
) -> AsyncIterator[tuple[AsyncOAuth2Client, Mapping[str, str]]]:
    if not is_secure_url(discovery_url):
        raise AppError("bad_request", "TROPEROOM_GOOGLE__DISCOVERY_URL must be an https:// address.")
    try:
        async with AsyncOAuth2Client(
            client.client_id, client.client_secret, code_challenge_method="S256", timeout=TIMEOUT_SECONDS
        ) as oauth:
            discovery = await oauth.request("GET", discovery_url, withhold_token=True)
            yield oauth, discovery.raise_for_status().json()
    except OAuthError as error:
        raise AppError(
            "sign_in_failed",
            f"Google refused the sign-in ({error.error}). The relay's operator can run `troperoom doctor`.",
        ) from None
    except (httpx2.HTTPError, ValueError) as error:
        raise AppError(
            "drive_unavailable", f"Google is not answering ({type(error).__name__}). Try again in a moment."
        ) from None
