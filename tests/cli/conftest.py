import shutil

import pytest
from typer.testing import CliRunner

from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `troperoom` beside a copy of the main example, ferry.trl, and checks its exit status."""
    shutil.copy(get_examples_directory() / "the_last_ferry.trl", tmp_path / "ferry.trl")
    monkeypatch.chdir(tmp_path)

    def run_command(*args, status=0, **options):
        result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run_command


@pytest.fixture
def own_corpus(tmp_path):
    """A copy of the starter corpus's trl/, beside the story."""
    return shutil.copytree(get_starter_corpus_directory() / "trl", tmp_path / "trl")
