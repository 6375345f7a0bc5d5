import json

from typer.testing import CliRunner

from tests.engine.play.conftest import CROSSING
from troperoom.cli import app


def run_play(*args, status=0, stdin=None):
    result = CliRunner().invoke(app, ["play", str(CROSSING), *args], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_scripted_playthrough():
    output = run_play(stdin="yes\nback\nset ida.Luck 4\n2\n")
    offsets = [
        output.index(part)
        for part in ("1. Yes", "ida boards the Tern.", "finds a coin", "The end", "Still owed")
    ]
    assert offsets == sorted(offsets)
    assert "1. Yes; 2. No" in run_play(stdin="maybe\n1\n", status=2)


def test_auto_and_json():
    assert "3 endings on 3 paths" in run_play("--auto")
    report = json.loads(run_play("--auto", "--json", "--stat", "ida.Luck=4"))
    assert [unreached["name"] for unreached in report["unreached"]] == ["TheThrone", "Abdicate"]
    assert json.loads(run_play("--json", "--choose", "Yes"))["question"]["kind"] == "fork"
