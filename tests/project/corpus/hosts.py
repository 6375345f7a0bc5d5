"""A corpus host on loopback, with the layout and responses of TropeLang's own and of a static fork."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.project.corpus.samples import SOURCES, build_published_files


class Release(NamedTuple):
    version: str
    engine_min: str = "0.8.1"
    yanked: bool = False
    files: dict = SOURCES


def build_static_pages(releases, corpus_id="small", **channels):
    """Return what a fork on static hosting serves. `channels` maps a channel's name to its version."""
    channels = channels or {"stable": releases[0].version}
    pages = {"registry.json": json.dumps({"schema": 1, "corpora": [{"id": corpus_id, "channels": channels}]})}
    for version, engine_min, _, files in releases:
        pages |= build_published_files(
            files, f"{corpus_id}/{version}/", id=corpus_id, version=version, engineMin=engine_min
        )
    for channel, version in channels.items():
        pointer = {"id": corpus_id, "channel": channel, "version": version}
        pointer["manifest"] = f"/{corpus_id}/{version}/manifest.json"
        pages[f"channels/{corpus_id}.{channel}.json"] = json.dumps(pointer)
    return pages


def build_worker_pages(releases, corpus_id="small", **channels):
    """Add the main host's routes: `resolve` returns the manifest itself. `releases` is newest first."""
    pages = build_static_pages(releases, corpus_id, **channels)
    for channel, version in (channels or {"stable": releases[0].version}).items():
        pages[f"{corpus_id}/resolve?channel={channel}"] = pages[f"{corpus_id}/{version}/manifest.json"]
    versions = [{"version": r.version, "engineMin": r.engine_min, "yanked": r.yanked} for r in releases]
    return pages | {f"{corpus_id}/versions.json": json.dumps({"id": corpus_id, "versions": versions})}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.is_offline:
            return  # The connection closes without a response.
        page = self.server.pages.get(self.path[1:], (self.server.missing_status, ""))
        page = page() if callable(page) else page
        status, location = page if isinstance(page, tuple) else (200, "")
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        if status == 200:
            self.wfile.write(page.encode() if isinstance(page, str) else page)

    def log_message(self, *_):
        pass


@contextmanager
def run_corpus_host(pages):
    """Serve `pages`, where a value is a body, a (status, location) pair, or a function returning one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.is_offline, server.missing_status = pages, False, 404
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
