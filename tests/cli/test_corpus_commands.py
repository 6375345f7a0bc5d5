import json
from pathlib import Path

import pytest

from troperoom_project.corpus import load_corpus

GUN = "trl/tropes/epistemic/foreshadowing/chekhovs_gun.trl"


@pytest.mark.parametrize(
    ("args", "output", "key"),
    [
        (["corpus"], "chekhovs_gun", "tropes"),
        (["corpus", "--bucket", "death"], "Karma Houdini", "tropes"),
        (["corpus", "Chekhov's Gun"], "rule ChekhovsGun_Fired {", "source"),
        (["define", "Slays"], "verb Slays(target)", "definitions"),
        (["grammar"], "# TropeLang", "text"),
        (["version"], "Troperoom starter corpus", "language_level"),
    ],
)
def test_a_command_answers_without_a_story(run, args, output, key):
    assert output in run(*args).stdout
    assert json.loads(run(*args, "--json").stdout)[key]


def test_selfcheck_names_a_miss_and_fails_below_the_ratio(run, own_corpus):
    run("selfcheck", "file://trl", "--min-confirmed", "1")
    trope = own_corpus / "tropes/death/revenge.trl"
    trope.write_text(trope.read_text().replace("snow_bridge [&Slays", "snow_bridge [&Sings"))
    assert "FAIL  trl/tropes/death/revenge.trl" in run("selfcheck", "trl/tropes/corpus.toml").stdout
    run("selfcheck", "trl", "--min-confirmed", "1", status=1)


def test_gate_fails_a_trope_without_its_preamble(run, own_corpus):
    run("gate", GUN)
    Path(GUN).write_text(Path(GUN).read_text().replace("@domain", "domain"))
    assert "@domain" in run("gate", GUN, status=1).stdout


def test_assemble_adds_a_new_trope_to_the_index(run, own_corpus):
    index = own_corpus / "tropes/index.trl"
    before = index.read_text()
    (own_corpus / "tropes/feud.trl").write_text("// @trope Feud\n// @domain Social\n")
    assert '+ import "trl/tropes/feud.trl"' in run("assemble", "trl", "--check", status=1).stdout
    assert index.read_text() == before
    run("assemble", "trl/tropes/corpus.toml")
    run("assemble", "trl", "--check")
    assert "Feud" in run("corpus").stdout


def test_assemble_keeps_what_was_written_into_an_index(run, own_corpus):
    index = own_corpus / "tropes/index.trl"
    index.write_text("imply Feud -> [Conflict]\n")
    assert "line 1, would be lost" in run("assemble", "trl", status=2).stderr
    assert index.read_text() == "imply Feud -> [Conflict]\n"


def test_a_bundled_layer_is_self_contained(run, own_corpus):
    Path("corpus.toml").write_text('name = "house"\nversion = "2.0.0"\nbase = "trl"\nstrike = ["heist"]')
    layered = load_corpus("corpus.toml")
    manifest = json.loads(
        run("bundle", "corpus.toml", "--out", "dist", "--built-at", "noon", "--json").stdout
    )
    own_corpus.rename("elsewhere")
    assert load_corpus("dist").files == layered.files
    assert {"id": "house", "engineMin": "0.8.1", "builtAt": "noon"}.items() <= manifest.items()
    listed = [
        trope["trope"] for trope in json.loads(run("corpus", "--corpus", "dist", "--json").stdout)["tropes"]
    ]
    assert len(listed) == manifest["tropeCount"]
    assert "heist" not in listed


def test_bundle_writes_nothing_for_a_wrong_count_or_a_broken_corpus(run, own_corpus):
    assert "Expected 3" in run("bundle", "trl", "--out", "dist", "--expect-tropes", "3", status=1).stderr
    Path(GUN).write_text("rule {")
    assert f"{GUN}:1" in run("bundle", "trl", "--out", "dist", status=1).stderr
    assert not Path("dist").exists()


def test_a_missing_corpus_is_one_clear_error(run):
    result = run("selfcheck", "nowhere", "--json", status=2)
    assert json.loads(result.stdout)["error"]["code"] == "bad_corpus"
    assert "nowhere does not exist" in result.stderr
