"""Request parsing and responses, shared by the routes of extensions and transports."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from troperoom_protocol.api import ApiError
from troperoom_protocol.drive import SIGN_IN
from troperoom_protocol.errors import AppError
from troperoom_relay.room.hub import Hub
from troperoom_relay.settings import LOOPBACK_NAMES, Settings
from troperoom_relay.storage.files.base import Account

STATIC = Path(__file__).parent / "static"
_DEFAULT_MAX_BODY_BYTES = 64 * 1024


async def read_body[M: BaseModel](
    request: Request, model: type[M], max_bytes: int = _DEFAULT_MAX_BODY_BYTES
) -> M:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > max_bytes:
                raise AppError("bad_request", f"The request is over {max_bytes:,} bytes.", 413)
        return model.model_validate_json(data)
    except ClientDisconnect:
        raise AppError("bad_request", "The request was cut short.") from None
    except ValidationError as error:
        raise AppError.from_validation(error) from None


def build_response(model: BaseModel, status: int = 200) -> Response:
    return Response(model.model_dump_json(), status, media_type="application/json")


def build_error_response(error: AppError) -> Response:
    return build_response(ApiError(error=error.info), error.status)


def parse_host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def get_request_origin(headers: Headers, settings: Settings) -> str:
    """Return the origin by which the client that sent `headers` reaches the relay."""
    proxied = "x-forwarded-for" in headers or "forwarded" in headers
    direct = parse_host_name(headers["host"]) in LOOPBACK_NAMES and not proxied
    if settings.public_url and (not direct or headers.get("origin") == settings.public_url):
        return settings.public_url
    return f"http://{headers['host']}"


async def require_account(hub: Hub, request: Request) -> Account:
    account = await hub.services.store.authenticate_request(request)
    if not account:
        raise AppError("unauthorized", SIGN_IN if hub.services.store.mode == "drive" else None)
    return account
