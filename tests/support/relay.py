"""A real relay, started as a user would start it."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support.waiting import WAIT_TIMEOUT_SECONDS

STANDARD_CORPUS = Path(__file__).parents[3] / "shared" / "trl-standard"
STORY = "char ida [+Protagonist]\n\nscene quay {\n  beat 1 {\n    ida @ harbour\n  }\n}\n"
# All tests connect from one IP address, so the default rate limits would make tests depend on each other.
SHARED_LIMITS = {"joins_per_minute": 100_000, "failed_joins_per_minute": 100_000}


def reserve_port(port=0):
    """Return a bound socket and its port. The socket reserves the port while a server restarts."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", port))
    return reservation, reservation.getsockname()[1]


def launch_subprocess(args, env, log_path):
    command = [os.environ.get("RELAY_PYTHON", sys.executable), "-P", "-m", "troperoom", *args]
    with log_path.open("a") as log:
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env)


class Relay:
    def __init__(self, home, *args, env=None, limits=None, launch=launch_subprocess, port=0):
        """Serves `home/stories`, which holds story.trl. `limits` are fields of Limits."""
        self._launch = launch
        self.directory, self.data_dir, self.log_path = home / "stories", home / "data", home / "relay.log"
        self.directory.mkdir(parents=True, exist_ok=True)
        self.story = self.directory / "story.trl"
        if not self.story.exists():
            self.story.write_text(STORY)
        self.args = [str(arg) for arg in args]
        self.env = {f"TROPEROOM_LIMITS__{k.upper()}": str(v) for k, v in (limits or {}).items()} | (env or {})
        self.env.setdefault("TROPEROOM_RUNTIME_DIR", str(home / "run"))
        self.target = self.directory
        self.process = None
        self._reservation, self.port = reserve_port(port)
        self.url = f"http://127.0.0.1:{self.port}"
        self.anonymous = _create_client(self.url)
        self.http = _create_client(self.url)
        """A client that sends the owner's token."""

    def start(self):
        args = ["serve", "--no-browser", *([str(self.target)] if self.target else [])]
        args += ["--port", str(self.port), "--data-dir", str(self.data_dir), *self.args]
        self.process = self._launch(args, os.environ | self.env, self.log_path)
        line = next((line for line in self.process.stdout if line.startswith("Open Studio")), None)
        assert line, self.log
        self.link = line.split()[-1]
        token = re.search(r"token=([\w-]+)", self.link)
        self.token = token[1] if token else self.env.get("TROPEROOM_OWNER_TOKEN")
        self.http.headers["authorization"] = f"Bearer {self.token}"
        return self

    def stop(self, signal_number=signal.SIGTERM):
        if self.process:
            self.process.send_signal(signal_number)
            self.process.wait(WAIT_TIMEOUT_SECONDS)
            self.process.stdout.close()
            self.process = None

    def restart(self, signal_number=signal.SIGTERM):
        self.stop(signal_number)
        return self.start()

    def close(self):
        self.stop(signal.SIGKILL)
        self._reservation.close()
        self.http.close()
        self.anonymous.close()

    @property
    def log(self):
        return self.log_path.read_text()

    def post(self, path, client=None, **body):
        response = (client or self.http).post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def open_document(self, file="story.trl"):
        """Return the host's Entry."""
        return self.post("/api/documents", file=file)

    def start_session(self, file="story.trl"):
        """Return the new session's `id` and `invite`."""
        return self.post("/api/sessions", file=file)

    def join_session(self, invite, name="Guest", **fields):
        """Return a guest's Entry."""
        return self.post("/api/join", self.anonymous, invite=invite, name=name, **fields)


def _create_client(url):
    # Keep-alive is off: the relay, or its restart, could close a connection just as it is reused.
    limits = httpx2.Limits(max_keepalive_connections=0)
    return httpx2.Client(
        base_url=url, timeout=WAIT_TIMEOUT_SECONDS, limits=limits, trust_env=False, verify=False
    )
