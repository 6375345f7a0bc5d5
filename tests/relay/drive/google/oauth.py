"""Google's sign-in pages, redirect Picker and token endpoints."""

import base64
import hashlib
import time
from html import escape
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route

from tests.relay.drive.google.state import FILE_SCOPE, SECRETS, WEB, Grant

# Google answers with the long names of these two.
_FULL_SCOPE_NAMES = {
    name: f"https://www.googleapis.com/auth/userinfo.{name}" for name in ("email", "profile")
}


async def _read_form(request):
    return dict(parse_qsl((await request.body()).decode()))


def _build_error(code, status=400):
    return JSONResponse({"error": code, "error_description": code}, status)


class OAuth:
    def __init__(self, state, url):
        self.state, self.url = state, url
        self.key = RSAKey.generate_key(2048, auto_kid=True)
        self._parameters_by_code = {}

    def build_routes(self):
        return [
            Route("/.well-known/openid-configuration", self.get_discovery),
            Route("/certs", lambda _: JSONResponse({"keys": [self.key.as_dict(private=False)]})),
            Route("/o/oauth2/v2/auth", self.handle_authorization, methods=["GET", "POST"]),
            Route("/token", self.issue_tokens, methods=["POST"]),
            Route("/tokeninfo", self.get_token_info, methods=["POST"]),
            Route("/v1/userinfo", self.get_user_info),
        ]

    async def get_discovery(self, _):
        return JSONResponse(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/o/oauth2/v2/auth",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/v1/userinfo",
                "jwks_uri": f"{self.url}/certs",
                "id_token_signing_alg_values_supported": ["RS256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post", "client_secret_basic"],
                "code_challenge_methods_supported": ["plain", "S256"],
            }
        )

    async def handle_authorization(self, request):
        parameters = dict(request.query_params)
        redirect_uri, is_picker = parameters["redirect_uri"], parameters.get("trigger_onepick") == "true"
        loopback = urlsplit(redirect_uri).hostname == "127.0.0.1"
        if not (redirect_uri in self.state.redirect_uris if parameters["client_id"] == WEB else loopback):
            return _build_error("redirect_uri_mismatch")
        if is_picker and (parameters["scope"] != FILE_SCOPE or parameters["prompt"] != "consent"):
            return _build_error("invalid_scope")
        form = await _read_form(request)
        named = (form.get("email"), parameters.get("login_hint"))
        user = next((u for name in named for u in self.state.users if name in (u.email, u.sub)), None)
        if request.method == "GET":
            return self._render_page(self._render_picker(user, parameters) if is_picker else _SIGN_IN)
        result = {"state": parameters["state"]}
        if "cancel" in form:
            result["error"] = "access_denied"
        else:
            scopes = [
                _FULL_SCOPE_NAMES.get(s, s) for s in parameters["scope"].split() if s != form.get("withhold")
            ]
            grant = Grant(user, parameters["client_id"], " ".join(scopes))
            result["code"] = self.state.issue_token(self.state.codes, "4/", grant)
            self._parameters_by_code[result["code"]] = parameters
            if is_picker:
                user.picked.add(form["file"])
                result["picked_file_ids"] = form["file"]
        return RedirectResponse(f"{redirect_uri}?{urlencode(result)}", 303)

    async def issue_tokens(self, request):
        form = await _read_form(request)
        client, secret = form.get("client_id"), form.get("client_secret")
        if basic := request.headers.get("authorization", "").removeprefix("Basic "):
            client, secret = map(unquote, base64.b64decode(basic).decode().split(":"))
        if not secret or SECRETS.get(client) != secret:
            return _build_error("invalid_client", 401)
        result = {}
        if form["grant_type"] == "refresh_token":
            grant = self.state.refresh_tokens.get(form["refresh_token"])
        elif grant := self.state.codes.pop(form["code"], None):
            parameters = self._parameters_by_code.pop(form["code"])
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if (challenge.decode().rstrip("="), form["redirect_uri"]) != (
                parameters["code_challenge"],
                parameters["redirect_uri"],
            ):
                return _build_error("invalid_grant")
            offline = parameters.get("access_type") == "offline" and "consent" in parameters.get("prompt", "")
            if offline or client != WEB:
                result["refresh_token"] = self.state.issue_token(self.state.refresh_tokens, "1//", grant)
            if "openid" in grant.scope.split():
                result["id_token"] = self._build_id_token(grant, parameters.get("nonce"))
        if not grant or grant.client != client:
            return _build_error("invalid_grant")
        result["access_token"] = self.state.issue_access_token(grant.user, client, grant.scope)
        return JSONResponse(
            result | {"expires_in": grant.user.token_seconds, "scope": grant.scope, "token_type": "Bearer"}
        )

    async def get_token_info(self, request):
        if not (grant := self.state.get_grant((await _read_form(request)).get("access_token"))):
            return _build_error("invalid_token")
        remaining_seconds = str(int(grant.expires_at - time.time()))
        return JSONResponse(
            {"aud": grant.client, "azp": grant.client, "scope": grant.scope, "expires_in": remaining_seconds}
        )

    async def get_user_info(self, request):
        grant = self.state.get_grant(request.headers["authorization"].removeprefix("Bearer "))
        if not grant or "openid" not in grant.scope.split():
            return _build_error("invalid_request", 401)
        return JSONResponse({"sub": grant.user.sub, "name": grant.user.name})

    def _build_id_token(self, grant, nonce):
        user, now = grant.user, int(time.time())
        claims = {"iss": self.url, "aud": grant.client, "iat": now, "exp": now + 3600, "sub": user.sub}
        claims |= {"name": user.name, "email": user.email} | ({"nonce": nonce} if nonce else {})
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)

    def _render_picker(self, user, parameters):
        file_id = parameters.get("file_ids")
        files = [f for f in self.state.files.values() if user in f.roles and file_id in (None, f.id)]
        buttons = (f'<button name="file" value="{f.id}">{escape(f.name)}</button>' for f in files)
        return "<h1>Select a file</h1>" + "".join(buttons)

    def _render_page(self, fields):
        form = f'<form method="post">{fields}<button name="cancel" value="1">Cancel</button></form>'
        return HTMLResponse(f'<!doctype html><link rel="icon" href="data:,">{form}')


_SIGN_IN = '<h1>Choose an account</h1><label>Email <input name="email"></label><button>Continue</button>'
