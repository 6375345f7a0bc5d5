"""Studio's page and its built files."""

import secrets
from os import PathLike, stat_result
from pathlib import Path

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from troperoom_protocol.errors import AppError
from troperoom_relay.http_helpers import STATIC

# Python's own table comes from the system, where these are often missing or wrong.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'nonce-{nonce}'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; worker-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class _Assets(StaticFiles):
    def file_response(
        self, full_path: str | PathLike[str], stat_result: stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        # The build precompresses the files that benefit, so the relay compresses none per request.
        compressed = Path(f"{full_path}.gz")
        if "gzip" in Headers(scope=scope).get("accept-encoding", "") and compressed.is_file():
            response = super().file_response(compressed, compressed.stat(), scope, status_code)
            response.headers["content-encoding"] = "gzip"
        else:
            response = super().file_response(full_path, stat_result, scope, status_code)
        response.headers["cache-control"] = "public, max-age=31536000, immutable"
        response.headers["vary"] = "accept-encoding"
        if media_type := _TYPES.get(Path(full_path).suffix):
            response.headers["content-type"] = media_type
        return response


def serve_studio(_: Request) -> Response:
    try:
        page = (STATIC / "index.html").read_text(encoding="utf-8")
    except FileNotFoundError:
        raise AppError(
            "unavailable", "Studio has not been built. Start the relay with scripts/run."
        ) from None
    nonce = secrets.token_urlsafe(16)
    headers = {"content-security-policy": _POLICY.format(nonce=nonce)}
    return HTMLResponse(page.replace("__CSP_NONCE__", nonce), headers=headers)


def create_routes() -> list[BaseRoute]:
    assets = _Assets(directory=STATIC / "assets", check_dir=False)
    return [Route("/", serve_studio), Route("/join/{invite}", serve_studio), Mount("/assets", assets)]
