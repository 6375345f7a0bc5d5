"""A stand-in for Google on a loopback port, served from a thread of the test process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from tests.relay.drive.google.drive import Drive
from tests.relay.drive.google.oauth import OAuth
from tests.relay.drive.google.state import DESKTOP, SECRETS, WEB, GoogleState


class Google(GoogleState):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def build_environment(self, **more):
        """A relay's settings."""
        settings = {
            "client_id": WEB,
            "client_secret": SECRETS[WEB],
            "desktop_client_id": DESKTOP,
            "desktop_client_secret": SECRETS[DESKTOP],
            "discovery_url": f"{self.url}/.well-known/openid-configuration",
            "tokeninfo_url": f"{self.url}/tokeninfo",
            "api_url": self.url,
        }
        variables = {
            f"TROPEROOM_GOOGLE__{name.upper()}": str(value) for name, value in (settings | more).items()
        }
        return variables | {"no_proxy": "127.0.0.1"}


@contextmanager
def running_google():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        google = Google(f"http://127.0.0.1:{listener.getsockname()[1]}")
        app = Starlette(routes=[*OAuth(google, google.url).build_routes(), *Drive(google).build_routes()])
        config = uvicorn.Config(app, loop="asyncio", log_config=None, lifespan="off", timeout_keep_alive=600)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield google
        finally:
            server.should_exit = True
            thread.join()
