"""Google's sign-in service, through Authlib."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.integrations.starlette_client import OAuth, OAuthError, StarletteOAuth2App

from troperoom_protocol.drive import FILE_SCOPE, SCOPE_WITHHELD, SIGN_IN
from troperoom_protocol.errors import AppError, ErrorCode
from troperoom_relay.settings import Google

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 15


class DriveUnavailableError(AppError):
    """Google did not respond usably, so access is neither granted nor denied."""

    def __init__(self, cause: str) -> None:
        message = f"Google Drive is not answering ({cause}). Nothing is lost; try again in a moment."
        super().__init__("drive_unavailable", message, 503)


class CloudProjectError(DriveUnavailableError):
    """The relay's Google Cloud project cannot call Drive. Like an outage, it denies nobody access."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        AppError.__init__(self, code, message, 503)


class InvalidRequestError(DriveUnavailableError):
    """Drive answered 400, which says nothing about the caller's access."""

    def __init__(self, cause: str) -> None:
        AppError.__init__(self, "drive_unavailable", f"Google Drive rejected the request: {cause}", 503)


class SignedOutError(AppError):
    def __init__(self, message: str = SIGN_IN) -> None:
        super().__init__("unauthorized", message)


@contextmanager
def convert_google_errors() -> Iterator[None]:
    """Raise HTTP errors as DriveUnavailableError, without their text, which may quote a request."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        raise DriveUnavailableError(f"status {error.response.status_code}") from None
    except (httpx2.HTTPError, ValueError) as error:
        raise DriveUnavailableError(type(error).__name__) from None


class SignInService:
    def __init__(self, google: Google) -> None:
        self._google = google
        self.client: StarletteOAuth2App = OAuth().register(
            "google",
            client_id=google.client_id,
            client_secret=google.client_secret.get_secret_value(),
            server_metadata_url=google.discovery_url,
            client_kwargs={"code_challenge_method": "S256", "timeout": TIMEOUT_SECONDS},
        )

    async def refresh_access_token(self, refresh_token: str) -> Mapping[str, Any]:
        try:
            with convert_google_errors():
                return await self.client.fetch_access_token(
                    grant_type="refresh_token", refresh_token=refresh_token
                )
        except OAuthError as error:
            if error.error == "invalid_grant":
                raise SignedOutError from None
            logger.warning("Google would not refresh a token: %.80r. Run `troperoom doctor`.", error.error)
            raise DriveUnavailableError("it would not renew the sign-in") from None

    async def inspect_token(self, access_token: str) -> tuple[Mapping[str, Any], float]:
        """Validate a client's `access_token`. Return its user's profile and its remaining seconds."""
        if not (access_token.isascii() and access_token.isprintable() and 0 < len(access_token) <= 4096):
            raise SignedOutError
        with convert_google_errors():
            async with httpx2.AsyncClient(timeout=TIMEOUT_SECONDS) as http:
                # The token goes in the body, because URLs are logged.
                token_info = _parse_response(
                    await http.post(self._google.tokeninfo_url, data={"access_token": access_token})
                )
                client_ids = {self._google.client_id, self._google.desktop_client_id} - {""}
                if token_info.get("aud") not in client_ids:
                    raise AppError(
                        "wrong_client",
                        "This Google sign-in was made for another app. Unset "
                        "TROPEROOM_GOOGLE__DESKTOP_CLIENT_ID and its secret, and sign in again.",
                        403,
                    )
                if FILE_SCOPE not in token_info.get("scope", "").split():
                    raise SignedOutError(SCOPE_WITHHELD)
                endpoint = (await self.client.load_server_metadata())["userinfo_endpoint"]
                profile = _parse_response(
                    await http.get(endpoint, headers={"authorization": f"Bearer {access_token}"})
                )
                return profile, float(token_info["expires_in"])


def _parse_response(response: httpx2.Response) -> Mapping[str, Any]:
    if response.status_code in (400, 401):
        raise SignedOutError
    body: Mapping[str, Any] = response.raise_for_status().json()
    return body
