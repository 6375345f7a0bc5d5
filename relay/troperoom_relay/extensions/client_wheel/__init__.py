"""Serves the wheel of `troperoom-mcp`, so that `uvx --from URL` needs no checkout or published package."""

import hashlib

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from troperoom_mcp.version import REQUIRES_PYTHON, VERSION
from troperoom_protocol.client_wheel import ClientWheel
from troperoom_protocol.errors import AppError
from troperoom_relay.extension import Extension
from troperoom_relay.http_helpers import STATIC, build_response

# Installers read the name and version from the URL's last segment, so the digest is a segment of its own.
WHEEL_NAME = f"troperoom_mcp-{VERSION}-py3-none-any.whl"
_DIGEST_LENGTH = 16


class ClientWheelExtension(Extension):
    def create_routes(self) -> list[BaseRoute]:
        return [Route("/api/client-wheel", describe_wheel), Route("/client/{digest}/{name}", download_wheel)]


def describe_wheel(_: Request) -> Response:
    return build_response(_read_wheel()[0])


def download_wheel(request: Request) -> Response:
    if request.path_params["name"] != WHEEL_NAME:
        raise AppError(
            "not_found", f"This relay serves {WHEEL_NAME}. Copy the command again from Studio's Live panel."
        )
    wheel, content = _read_wheel()
    if request.path_params["digest"] != wheel.sha256[:_DIGEST_LENGTH]:
        # A command that was saved before the relay was rebuilt keeps working.
        return RedirectResponse(wheel.path)
    headers = {"cache-control": "public, max-age=31536000, immutable", "etag": f'"{wheel.sha256}"'}
    return Response(content, media_type="application/zip", headers=headers)


def _read_wheel() -> tuple[ClientWheel, bytes]:
    """Read the file on each request, since a checkout's build can replace it while the relay runs."""
    try:
        content = (STATIC / "client" / WHEEL_NAME).read_bytes()
    except FileNotFoundError:
        message = f"{WHEEL_NAME} has not been built. Start the relay with scripts/run."
        raise AppError("unavailable", message) from None
    sha256 = hashlib.sha256(content).hexdigest()
    path = f"/client/{sha256[:_DIGEST_LENGTH]}/{WHEEL_NAME}"
    return ClientWheel(path=path, sha256=sha256, requires_python=REQUIRES_PYTHON), content
