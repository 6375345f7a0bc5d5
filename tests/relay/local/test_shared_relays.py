"""A relay that serves several accounts, or is one of several nodes, has no channel."""

from pathlib import Path

from tests.relay.deployment.conftest import make_cluster, postgres, redis  # noqa: F401 - fixtures
from tests.relay.drive.conftest import drive_relay, google, person  # noqa: F401 - fixtures
from tests.relay.local.apps import SETTINGS
from troperoom_protocol import pipes


def assert_no_channel(relay, signed_in):
    assert signed_in.put(SETTINGS, json={"reach": True}).status_code == 403
    assert not signed_in.get(SETTINGS).json()["available"]
    assert not Path(relay.env[pipes.RUNTIME_DIR]).exists()


def test_drive_mode(drive_relay, person):  # noqa: F811
    assert_no_channel(drive_relay, person("Ola").http)


def test_a_cluster(make_cluster):  # noqa: F811
    node, *_ = make_cluster()
    assert_no_channel(node, node.http)
