"""Opens the browser for a desktop OAuth sign-in, and receives its redirect on a loopback port."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

_OPEN_BROWSER_SCRIPT = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


def open_browser(url: str) -> subprocess.Popen[bytes]:
    """Open `url` from a subprocess, which exits with status 1 if no browser opens.

    A browser may block or use stdin and stdout, which carry the MCP connection in this process.
    """
    devnull = subprocess.DEVNULL
    command = [sys.executable, "-I", "-c", _OPEN_BROWSER_SCRIPT, url]
    return subprocess.Popen(command, stdin=devnull, stdout=devnull, stderr=devnull, start_new_session=True)


@contextmanager
def listen_for_redirects(state: str) -> Iterator[tuple[str, asyncio.Queue[dict[str, str]]]]:
    """Yield the redirect URI, and a queue of the query fields of each redirect that carries `state`."""
    loop, redirects = asyncio.get_running_loop(), asyncio.Queue[dict[str, str]]()

    class RedirectHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            fields = dict(parse_qsl(self.path.partition("?")[2]))
            if fields.get("state") != state:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("content-type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Troperoom has Google's answer. You can close this tab.")
            loop.call_soon_threadsafe(redirects.put_nowait, fields)

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing: the request line contains the authorization code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), RedirectHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", redirects
        finally:
            server.shutdown()
