"""The browser's redirects to and from Google: sign-in, the Picker, and Drive's own menus."""

import logging
import re
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode

from authlib.integrations.starlette_client import OAuthError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from troperoom_protocol.drive import FILE_SCOPE, SIGN_IN_SCOPES, DriveFile
from troperoom_protocol.errors import AppError
from troperoom_relay.extensions.drive.permissions import get_drive_store
from troperoom_relay.services import Services
from troperoom_relay.storage.files.drive.client import DriveNotFoundError
from troperoom_relay.storage.files.drive.google import DriveUnavailableError, convert_google_errors

logger = logging.getLogger(__name__)

_INSTALL_SCOPE = "https://www.googleapis.com/auth/drive.install"
_STUDIO_PAGE = re.compile(r"/(join/[\w~-]{1,401})?(\?[\w~=&%.-]{0,600})?", re.ASCII)
_OAUTH_STATE_SECONDS = 3600


class _DriveMenuState(BaseModel):
    """The `state` parameter that Drive's "Open with" and "New" menus send."""

    model_config = ConfigDict(alias_generator=to_camel)

    action: Literal["open", "create"]
    ids: list[str] = []
    export_ids: list[str] = []
    resource_keys: dict[str, str] = {}
    folder_id: str | None = None
    folder_resource_key: str | None = None
    user_id: str | None = Field(default=None, max_length=255)

    @property
    def page(self) -> str:
        if self.action == "create" and self.folder_id:
            return _add_query("/", folder=DriveFile(self.folder_id, self.folder_resource_key).key)
        for file in self.ids + self.export_ids:
            return _add_query("/", file=DriveFile(file, self.resource_keys.get(file)).key)
        return "/"


class SignInApi:
    def __init__(self, services: Services) -> None:
        self._settings, self._key, self._store = (
            services.settings,
            services.signing_key,
            get_drive_store(services),
        )
        self._accounts = self._store.accounts
        self._client = self._accounts.google.client

    def create_routes(self) -> list[BaseRoute]:
        state_cookie = Middleware(
            SessionMiddleware,
            secret_key=self._key,
            session_cookie=f"{self._accounts.cookie}-trip",
            max_age=_OAUTH_STATE_SECONDS,
            https_only=self._accounts.secure,
        )
        oauth_routes = [
            Route("/sign-in", self.sign_in),
            Route("/pick", self.open_picker),
            Route("/callback", self.handle_callback),
        ]
        return [
            Mount("/auth", routes=oauth_routes, middleware=[state_cookie]),
            Route("/drive/open", self.handle_drive_menu),
            Route("/api/drive/sign-out", self.sign_out, methods=["POST"]),
        ]

    async def sign_in(self, request: Request) -> Response:
        settings = self._settings
        if not settings.public_url and request.url.hostname != "127.0.0.1":
            # Google redirects to the registered host name, so the cookie must be set on that one.
            return RedirectResponse(f"{settings.local_url}/auth/sign-in?{request.url.query}")
        scope = f"{SIGN_IN_SCOPES} {_INSTALL_SCOPE}" if settings.google.open_with else SIGN_IN_SCOPES
        hint = request.query_params.get("account")
        # Google issues a refresh token only after a consent prompt.
        prompt = "consent" if hint else "select_account consent"
        return await self._redirect_to_google(
            request, False, scope=scope, access_type="offline", prompt=prompt, login_hint=hint
        )

    async def open_picker(self, request: Request) -> Response:
        """Redirect to Google's Picker. The `file` query parameter restricts it to that file."""
        account = await self._accounts.get_browser_account(request)
        if not account:
            return RedirectResponse(_get_next_page(request))
        file_id = None
        if reference := request.query_params.get("file"):
            file_id = DriveFile.parse(reference).id
            with suppress(AppError):
                try:
                    await self._store.find_story(account.id, reference)
                except DriveNotFoundError as error:
                    file_id = error.file.id  # For a shortcut, this is its target.
        hint = await self._accounts.get_login_hint(request)
        # The Picker allows no other scope beside this one.
        return await self._redirect_to_google(
            request,
            True,
            scope=FILE_SCOPE,
            trigger_onepick="true",
            prompt="consent",
            file_ids=file_id,
            login_hint=hint,
        )

    async def handle_callback(self, request: Request) -> Response:
        oauth_state = await self._client.framework.get_state_data(
            request.session, request.query_params.get("state")
        )
        if not oauth_state:
            return RedirectResponse(_add_query("/", trouble="stale"))
        page = oauth_state["page"]
        try:
            with convert_google_errors():
                token = await self._client.authorize_access_token(request)
        except DriveUnavailableError:
            return RedirectResponse(_add_query(page, trouble="unavailable"))
        except OAuthError as error:
            if error.error == "access_denied":
                return RedirectResponse(
                    page if oauth_state["picking"] else _add_query(page, trouble="denied")
                )
            logger.warning("A Google sign-in failed: %.80r. Run `troperoom doctor`.", error.error)
            return RedirectResponse(_add_query(page, trouble="failed"))
        if oauth_state["picking"]:
            # Picking grants the file to the app for that account, so the sign-in's own token now reaches it.
            picked = request.query_params.get("picked_file_ids", "").partition(",")[0]
            return RedirectResponse(_add_query(page, file=picked) if picked and page == "/" else page)
        if not token.get("userinfo"):
            return RedirectResponse(_add_query(page, trouble="failed"))
        if FILE_SCOPE not in token.get("scope", "").split():
            return RedirectResponse(_add_query(page, trouble="scope"))
        response = RedirectResponse(page)
        await self._accounts.sign_in(token, response)
        return response

    async def handle_drive_menu(self, request: Request) -> Response:
        try:
            menu_state = _DriveMenuState.model_validate_json(request.query_params.get("state", ""))
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        signed_in_as = await self._accounts.get_login_hint(request)
        if signed_in_as and menu_state.user_id in (None, signed_in_as):
            return RedirectResponse(menu_state.page)
        return RedirectResponse(
            _add_query("/auth/sign-in", next=menu_state.page, account=menu_state.user_id or "")
        )

    async def sign_out(self, request: Request) -> Response:
        response = JSONResponse({})
        await self._accounts.sign_out(request, response)
        return response

    async def _redirect_to_google(self, request: Request, is_picker: bool, **parameters: Any) -> Response:
        page, callback_url = _get_next_page(request), f"{self._settings.base_url}/auth/callback"
        query = {name: value for name, value in parameters.items() if value}
        try:
            with convert_google_errors():
                oauth_state = await self._client.create_authorization_url(callback_url, **query)
        except DriveUnavailableError:
            return RedirectResponse(_add_query(page, trouble="unavailable"))
        await self._client.save_authorize_data(
            request, redirect_uri=callback_url, page=page, picking=is_picker, **oauth_state
        )
        return RedirectResponse(oauth_state["url"], 302)


def _get_next_page(request: Request) -> str:
    """Return the `next` query parameter if it is a Studio page, and otherwise "/"."""
    page = request.query_params.get("next", "")
    return page if _STUDIO_PAGE.fullmatch(page) else "/"


def _add_query(page: str, **fields: str) -> str:
    path, _, query = page.partition("?")
    return f"{path}?{urlencode(dict(parse_qsl(query)) | fields)}"
