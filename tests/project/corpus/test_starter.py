import re

import pytest

from trl_engine import Workspace
from trl_engine.data import get_examples_directory, get_starter_corpus_directory, read_primer
from troperoom_project.corpus import load_corpus
from troperoom_project.corpus.publish import plan_index

STARTER = load_corpus(str(get_starter_corpus_directory()))
EXAMPLES = {path.stem: path.read_text(encoding="utf-8") for path in get_examples_directory().glob("*.trl")}
SNIPPETS = re.findall(r"```trl\n(.*?)```", read_primer(), re.DOTALL)


@pytest.fixture(scope="module")
def call_engine():
    workspace = Workspace()
    assert workspace.load_corpus(STARTER.files, STARTER.manifest)["errors"] == []

    def call_engine(method, text="", path="story.trl"):
        workspace.set_story(path, text)
        return workspace.call(method)

    return call_engine


def get_statuses(result):
    return {trope["trope"]: trope["status"] for trope in reversed(result["tropes"])}


def list_confirmed(result):
    return {trope for trope, status in get_statuses(result).items() if status == "confirmed"}


def test_every_trope_confirms_on_its_own_vignette_and_few_others_do(call_engine):
    result = call_engine("selfcheck")
    assert [trope["trope"] for trope in result["tropes"] if not trope["confirmed"]] == []
    assert result["total"] >= 60
    assert result["others_mean"] < 0.2


def test_no_corpus_file_has_a_diagnostic(call_engine):
    found = {
        file["path"]: call_engine("validate", file["source"], file["path"])["diagnostics"]
        for file in STARTER.files
    }
    assert {path: diagnostics for path, diagnostics in found.items() if diagnostics} == {}


def test_every_trope_passes_the_gate_with_every_tag_defined(call_engine):
    for trope in call_engine("corpus")["tropes"]:
        text = (get_starter_corpus_directory() / trope["path"]).read_text(encoding="utf-8")
        result = call_engine("gate", text, trope["path"])
        assert (result["ok"], result["report"]["inline_tags"]) == (True, []), trope["path"]


def test_what_ships_is_in_canonical_form(call_engine):
    texts = {file["path"]: file["source"] for file in STARTER.files} | EXAMPLES
    assert [name for name, text in texts.items() if call_engine("format", text)["text"] != text] == []


def test_the_index_is_up_to_date():
    _, present, expected = plan_index(STARTER.source)
    assert present == expected


@pytest.mark.parametrize(
    "text", [*EXAMPLES.values(), *SNIPPETS], ids=[*EXAMPLES, *map(str, range(len(SNIPPETS)))]
)
def test_examples_and_the_primers_snippets_are_clean(call_engine, text):
    assert call_engine("validate", text)["diagnostics"] == []
    assert call_engine("eval", text)["conflicts"] == []


@pytest.mark.parametrize(
    ("text", "tropes"),
    [
        (
            EXAMPLES["the_last_ferry"],
            "big_damn_heroes call_to_adventure chekhovs_gun heel_face_turn race_against_the_clock "
            "refusal_of_the_call reluctant_hero the_antagonist the_mentor",
        ),
        (
            EXAMPLES["the_salt_crown"],
            "chekhovs_gun full_circle_revolution klingon_promotion revenge rousing_speech "
            "self_fulfilling_prophecy the_mole",
        ),
        (EXAMPLES["the_night_signal"], "call_to_adventure chekhovs_gun TheKnock"),
        (SNIPPETS[0], "call_to_adventure chekhovs_gun"),
    ],
    ids=["ferry", "crown", "signal", "primer"],
)
def test_each_example_confirms_the_tropes_that_it_was_written_for(call_engine, text, tropes):
    assert list_confirmed(call_engine("suggest", text)) == set(tropes.split())


def test_the_bell_is_owed_once_its_scene_is_cut(call_engine):
    cut = re.sub(r"^scene the_bell \{.*?^\}", "", EXAMPLES["the_last_ferry"], flags=re.DOTALL | re.MULTILINE)
    assert get_statuses(call_engine("suggest", cut))["chekhovs_gun"] == "in-flight"


def test_a_synonym_meets_a_rule(call_engine):
    assert "revenge" in list_confirmed(
        call_engine("suggest", EXAMPLES["the_salt_crown"].replace("&Slays", "&Kills"))
    )
