import pytest

from tests.engine.stories import EVERYTHING, build_rule, open_story
from trl_engine import EngineError

TROPE = (
    "// @trope The Dare\n// @category Tests\n// @source https://example.org/dare\n// @domain Social\n//\n"
    "// Somebody is goaded\n// into a risk.\nimply Dare -> [Risky]"
    + build_rule("char $c [+Bold]", "$c [+Dare] [+Odd]")
)
CORPUS = {"trl/prelude.trl": "// Unafraid.\nprop Bold", "trl/tropes/social/risk/dare.trl": TROPE}


def test_symbols_have_labels_containers_and_extents():
    symbols = {entry["name"]: entry for entry in open_story(EVERYTHING).call("symbols")["symbols"]}
    assert (symbols["zoë"]["kind"], symbols["zoë"]["label"]) == ("char", "Zoë Marr")
    assert (symbols["throw"]["container"], symbols["launch"]["container"]) == ("launch.1", "festival")
    assert {symbols[name]["kind"] for name in ("Soars", "allegiance", "Lift")} == {
        "rule",
        "ambiguity",
        "stat",
    }
    assert "$k" not in symbols


def test_links_cover_edges_parameters_and_declarations():
    links = {
        (link["source"], link["kind"], link["target"])
        for link in open_story(EVERYTHING).call("links")["links"]
    }
    assert links >= {("zoë", ">", "kite"), ("throw", "parameter", "zoë"), ("Brave", "alias", "Bold")}
    assert links >= {("dawn", "~>", "noon"), ("Soars", "then", "Aloft"), ("Tethered", "is-a", "Flying")}


def test_a_scene_is_found_by_name():
    story = open_story(EVERYTHING)
    entry = story.call("scene", {"name": "launch"})
    lines = EVERYTHING.split("\n")
    assert (lines[entry["line"] - 1], lines[entry["end_line"] - 1]) == ("  scene launch @@ noon {", "  }")
    with pytest.raises(EngineError, match="`launch`"):
        story.call("scene", {"name": "lanch"})


def test_describe_lists_the_fact_history_of_a_token():
    story = open_story(EVERYTHING)
    facts = story.call("describe", {"token": "dune"})["facts"]
    assert [(f["since"], f["until"]) for f in facts if f["fact"] == "zoë @ dune"] == [
        ("arrival.1", "launch.last")
    ]
    assert story.call("describe", {"token": "[+Aloft]"})["facts"][0]["rule"] == "Soars"
    assert "conflict" in story.call("describe", {"token": "><"})["summary"]


def test_define_gives_the_corpus_definition():
    result = open_story("", CORPUS).call("define", {"term": "bold"})
    assert (result["definitions"][0]["comment"], result["used_by"]) == ("Unafraid.", ["dare"])


def test_the_catalogue_is_searched_by_words_and_bucket():
    story = open_story("", CORPUS)
    [entry] = story.call("corpus", {"query": "goaded bold", "bucket": "social"})["tropes"]
    assert (entry["bucket"], entry["description"]) == ("social/risk", "Somebody is goaded into a risk.")
    assert story.call("corpus", {"query": "dragon"})["count"] == 0
    assert story.call("corpus_source", {"trope": "the dare"})["source"] == TROPE


def test_report_says_where_each_tag_is_defined():
    report = open_story(TROPE + "prop Own", {"trl/prelude.trl": "prop Bold"}).call("report")
    origins = {entry["tag"]: entry["origin"] for entry in report["tags"]}
    assert origins == {"Dare": "imply", "Risky": "imply", "Bold": "corpus", "Odd": "nowhere", "Own": "file"}
    assert report["inline_tags"] == ["Odd"]


def test_the_gate_needs_a_preamble_and_no_errors():
    def list_failed_checks(text):
        return [check["name"] for check in open_story(text).call("gate")["checks"] if not check["ok"]]

    assert list_failed_checks(TROPE) == []
    assert list_failed_checks(TROPE.replace("Social", "Sociable")) == ["preamble"]
    assert list_failed_checks(TROPE + "resolve q -> a") == ["validation"]
