"""Serves the manual as HTML, and as text files for assistants. These routes need no credentials."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from troperoom_protocol.errors import AppError
from troperoom_relay.extension import Extension
from troperoom_relay.extensions.manual import pages
from troperoom_relay.http_helpers import get_request_origin

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
)


class ManualExtension(Extension):
    def create_routes(self) -> list[BaseRoute]:
        def create_text_route(path: str, build_text: Callable[[str], str]) -> Route:
            def serve_text(request: Request) -> Response:
                return PlainTextResponse(
                    build_text(get_request_origin(request.headers, self.hub.services.settings))
                )

            return Route(path, serve_text)

        return [
            Route("/manual", serve_manual),
            Route("/manual/{name:path}", serve_manual),
            create_text_route("/llms.txt", pages.build_llms_index),
            create_text_route("/llms-full.txt", pages.build_llms_full),
            create_text_route("/llms-small.txt", pages.build_llms_small),
        ]


def serve_manual(request: Request) -> Response:
    """Serve a page or an asset. `name` is compared with known file names, and is never used as a path."""
    name, all_pages = request.path_params.get("name", ""), pages.load_pages()
    if page := all_pages.get(name) if name else pages.build_contents_page(all_pages):
        headers = {"content-security-policy": _CONTENT_SECURITY_POLICY}
        return HTMLResponse(pages.render_page(page, all_pages), headers=headers)
    if page := all_pages.get(name.removesuffix(".md")):
        return PlainTextResponse(page.markdown)
    if asset_path := pages.find_asset(name):
        return FileResponse(asset_path)
    raise AppError("not_found", "The manual has no such page. /manual lists its pages.")
