"""Start-up checks, metrics, logs, backups and the shipped service files."""

import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from pydantic import BaseModel

from tests.relay.deployment.servers import DEPLOY, find_program
from tests.support.forked import run_forked
from tests.support.relay import STORY, reserve_port
from tests.support.waiting import WAIT_TIMEOUT_SECONDS
from troperoom_protocol.errors import Close
from troperoom_relay.logs import _Formatter
from troperoom_relay.settings import Settings


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("BIND", "0.0.0.0", "needs an https TROPEROOM_PUBLIC_URL"),
        ("PUBLIC_URL", "http://stories.example.org", "must be https"),
        ("PUBLIC_URL", "https://example.org/stories", "leave out the path"),
        ("TRUSTED_PROXIES", "*", "must name your proxy"),
        ("OWNER_TOKEN", "hunter2", "at least 32"),
        ("REDIS_URL", "redis://127.0.0.1:1", "same TROPEROOM_SIGNING_KEY"),
        ("DATABASE_URL", "mysql://user:hunter2@127.0.0.1:1/x", "must look like postgresql://"),
    ],
)
def test_an_unsafe_configuration_is_refused_by_name(fork_server, tmp_path, name, value, cause):
    arguments = ["serve", tmp_path, "--port", 0, "--no-browser", "--data-dir", tmp_path / "data"]
    done = run_forked(*arguments, **{f"TROPEROOM_{name}": value})
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr and "hunter2" not in done.stderr


async def test_metrics_count_rooms_and_edits_on_their_own_port(make_relay, start_live_session):
    reservation, port = reserve_port()
    with reservation:
        relay = make_relay(env={"TROPEROOM_METRICS_PORT": str(port)}).start()
    live = await start_live_session(relay)
    await live.host.type_text("x")
    await live.host.request("flush")
    lines = httpx2.get(f"http://127.0.0.1:{port}/metrics", timeout=WAIT_TIMEOUT_SECONDS).text.splitlines()
    assert {"troperoom_rooms 1.0", "troperoom_live_sessions 1.0", "troperoom_updates_total 2.0"} <= set(lines)
    assert relay.anonymous.get("/metrics").status_code == 404


@pytest.mark.parametrize("as_json", [False, True])
def test_a_log_line_holds_neither_an_exceptions_input_nor_a_forged_line(as_json):
    try:
        int(STORY)
    except ValueError:
        record = logging.makeLogRecord({"msg": "failed", "exc_info": sys.exc_info(), "client": "a\nERROR b"})
    line = _Formatter(as_json).format(record)
    assert "ValueError" in line and "Protagonist" not in line and "\nERROR" not in line
    assert not as_json or json.loads(line)["client"] == "a\nERROR b"


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
async def test_a_backup_of_a_running_relay_restores_its_text_and_links(
    make_relay, start_live_session, connect, postgres, tmp_path, kind
):
    def build_environment():
        return {"TROPEROOM_OWNER_TOKEN": "t" * 32, "TROPEROOM_SIGNING_KEY": "k" * 32} | (
            {"TROPEROOM_DATABASE_URL": postgres.create_database()} if kind == "postgresql" else {}
        )

    relay, file = make_relay(env=build_environment()).start(), tmp_path / "backup.sqlite"
    relay.story.chmod(0o444)  # So that the edit is in the database alone.
    live = await start_live_session(relay)
    await live.host.type_text("only in the log")
    await live.host.request("flush")
    assert run_forked("backup", file, "--data-dir", relay.data_dir, **relay.env).stdout.startswith(
        "Backed up 1 "
    )
    assert file.stat().st_mode & 0o777 == 0o600
    assert "already exists" in run_forked("backup", file, "--data-dir", relay.data_dir, **relay.env).stderr
    assert (
        "not empty"
        in run_forked("backup", file, "--restore", "--data-dir", relay.data_dir, **relay.env).stderr
    )
    relay.stop()

    relay.env, relay.data_dir = build_environment(), tmp_path / "restored"
    restore = ["--restore", "--data-dir", relay.data_dir]
    assert "not a whole Troperoom backup" in run_forked("backup", relay.story, *restore, **relay.env).stderr
    assert run_forked("backup", file, *restore, **relay.env).stdout.startswith("Restored 1 ")
    guest = await connect(relay.start().join_session(live.invite))
    assert guest.text == STORY + "only in the log"
    assert await (await live.host.connect(wait=False)).wait_for_close() == Close.stale_epoch


def test_systemd_accepts_the_unit(tmp_path):
    unit = (DEPLOY / "troperoom.service").read_text()
    (copy := tmp_path / "troperoom.service").write_text(
        unit.replace("/opt/troperoom/bin", str(Path(sys.executable).parent))
    )
    done = subprocess.run([find_program("systemd-analyze"), "verify", copy], capture_output=True, text=True)
    assert done.returncode == 0 and "troperoom.service" not in done.stderr, done.stderr


def test_every_setting_is_documented():
    def list_variable_names(model, prefix):
        for name, field in model.model_fields.items():
            nested = isinstance(field.default, BaseModel)
            yield from (
                list_variable_names(type(field.default), f"{prefix}{name}__") if nested else [prefix + name]
            )

    table = (DEPLOY.parent / "docs/reference/configuration.md").read_text()
    documented = set(re.findall(r"^\| `TROPEROOM_(\w+)`", table, re.MULTILINE))
    assert documented == {name.upper() for name in list_variable_names(Settings, "")}
