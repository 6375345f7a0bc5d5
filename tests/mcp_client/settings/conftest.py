import pytest
from typer.testing import CliRunner

from tests.mcp_client.settings.paths import settings_paths
from troperoom.cli import app

__all__ = ["settings_paths"]


@pytest.fixture
def run_config():
    """Return a function that runs `troperoom config` and returns its output."""

    def run_config(*args, should_fail=False, stdin=None):
        result = CliRunner().invoke(app, ["config", *args], input=stdin, catch_exceptions=False)
        assert bool(result.exit_code) == should_fail, result.output
        return result.output

    return run_config
