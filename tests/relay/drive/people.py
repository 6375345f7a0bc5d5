"""People who use a Drive-mode relay through its HTTP API, and their computers."""

import shlex
import sys
from pathlib import Path

import httpx2

from tests.mcp_client.assistants import build_home_environment
from tests.support.waiting import WAIT_TIMEOUT_SECONDS


class Person:
    def __init__(self, relay, user):
        self.relay, self.user = relay, user
        self.http = httpx2.Client(
            base_url=relay.url,
            headers={"origin": relay.url},
            timeout=WAIT_TIMEOUT_SECONDS,
            limits=httpx2.Limits(max_keepalive_connections=0),
            trust_env=False,
            verify=False,
        )

    def complete_redirect(self, path, **form):
        """Follow the redirect to Google, submit `form`, and return the Studio page that Google redirects
        to."""
        at_google = self.http.get(path).headers["location"]
        return self.http.get(self.http.post(at_google, data=form).headers["location"]).headers["location"]

    def sign_in(self, path="/auth/sign-in", **form):
        return self.complete_redirect(path, email=self.user.email, **form)

    @property
    def account(self):
        return self.http.get("/api/me").json()["account"]

    def post(self, path, **body):
        return self.relay.post(path, self.http, **body)

    def post_expecting_error(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_error, response.text
        return response.json()["error"]

    def get_hosting_status(self, file):
        return self.post("/api/drive/visit", file=file.id)

    def open_document(self, file):
        return self.post("/api/documents", file=file.id)

    def join_session(self, file):
        return self.post("/api/join", invite=file.id, name="ignored")

    def get_join_error_code(self, file):
        return self.post_expecting_error("/api/join", invite=file.id, name="ignored")["code"]


def build_client_environment(google, home, user):
    """The environment of a computer whose browser signs in as `user`; with None, it has no browser."""
    script = str(Path(__file__).with_name("noisy_browser.py"))
    return build_home_environment(home) | {
        "BROWSER": shlex.join([sys.executable, script, user.email]) + " %s" if user else "",
        # Hide real browsers from the `webbrowser` module.
        "PATH": str(home),
        "DISPLAY": "",
        "WAYLAND_DISPLAY": "",
        "no_proxy": "127.0.0.1",
        "TROPEROOM_GOOGLE__DISCOVERY_URL": google.build_environment()["TROPEROOM_GOOGLE__DISCOVERY_URL"],
    }
