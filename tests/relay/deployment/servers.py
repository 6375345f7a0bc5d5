"""Real PostgreSQL, PgBouncer, Redis and Caddy, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

from tests.support.relay import reserve_port
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, is_listening, wait_until_blocking

DEPLOY = Path(__file__).parents[3] / "deploy"


def find_program(name):
    debian = os.pathsep.join(map(str, ["/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]))
    path = shutil.which(name) or shutil.which(name, path=debian)
    assert path, f"{name} is not installed; scripts/test installs it"
    return path


class Server:
    user = None
    stop_signal = signal.SIGKILL

    def __init__(self):
        self._reservation, self.port = reserve_port()
        self.home = Path(tempfile.mkdtemp())
        self.env = {}

    def start(self):
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, user=self.user, cwd=self.home, env=os.environ | self.env
            )
        wait_until_blocking(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, self.log
        return self

    @property
    def log(self):
        return (self.home / "log").read_text()

    def is_ready(self):
        return is_listening(self.port)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(WAIT_TIMEOUT_SECONDS)

    def close(self):
        self.stop()
        self._reservation.close()
        shutil.rmtree(self.home)


class Postgres(Server):
    # PostgreSQL refuses to run as root. SIGQUIT stops it at once, and it then recovers as from a crash.
    user = "postgres" if os.geteuid() == 0 else None
    stop_signal = signal.SIGQUIT
    _names = count()

    def __init__(self):
        super().__init__()
        if self.user:
            shutil.chown(self.home, self.user)
        initdb = [
            find_program("initdb"),
            "-D",
            "data",
            "-U",
            "relay",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, user=self.user, cwd=self.home, check=True, capture_output=True)
        self.command = [
            find_program("postgres"),
            "-D",
            "data",
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
        ]

    def get_url(self, database="postgres"):
        return f"postgresql://relay@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        try:
            psycopg.connect(self.get_url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self):
        name = f"test{next(self._names)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class PgBouncer(Server):
    """Runs in front of `postgres`, with the settings that docs/reference/deployment.md gives."""

    user = Postgres.user

    def __init__(self, postgres, pool_mode):
        super().__init__()
        self._postgres = postgres
        (self.home / "users").write_text('"relay" ""\n')
        # With transaction pooling, three nodes share three server connections and change between them.
        pool_size = 3 if pool_mode == "transaction" else 20
        (self.home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\nserver_round_robin = 1\n"
            f"pool_mode = {pool_mode}\ndefault_pool_size = {pool_size}\n"
            "query_wait_timeout = 5\nserver_login_retry = 1\n"
        )
        if self.user:
            shutil.chown(self.home, self.user)
        self.command = [find_program("pgbouncer"), "pgbouncer.ini"]

    def create_database(self):
        return self._postgres.create_database().replace(f":{self._postgres.port}/", f":{self.port}/")


class Redis(Server):
    def __init__(self):
        super().__init__()
        self.command = [
            find_program("redis-server"),
            "--port",
            str(self.port),
            "--bind",
            "127.0.0.1",
            "--save",
            "",
        ]
        self.url = f"redis://127.0.0.1:{self.port}"


class Caddy(Server):
    """Runs deploy/Caddyfile, with a certificate from Caddy's own authority."""

    host = "stories.localhost"

    def __init__(self):
        super().__init__()
        self.url = f"https://{self.host}:{self.port}"
        self.caddyfile = Path(shutil.copy(DEPLOY / "Caddyfile", self.home))
        self.command = [find_program("caddy"), "run", "--config", str(self.caddyfile)]
        self.authority = self.home / "caddy/pki/authorities/local/root.crt"

    def start_with_upstreams(self, relays):
        self.env = {
            "XDG_DATA_HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home),
            "CADDY_OPTIONS": "local_certs\nskip_install_trust\n"
            "auto_https disable_redirects\ndefault_bind 127.0.0.1",
            "TROPEROOM_PUBLIC_URL": self.url,
            "TROPEROOM_NODES": " ".join(f"127.0.0.1:{relay.port}" for relay in relays),
        }
        return self.start()

    def is_ready(self):
        return "certificate obtained" in self.log and super().is_ready()
