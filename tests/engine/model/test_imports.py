"""Imports, sidecars and the corpus."""

import pytest

from tests.engine.stories import (
    build_rule,
    evaluate_story,
    list_codes,
    list_diagnostics,
    open_story,
    query_values,
)
from trl_engine import Workspace, limits

CAST = "char ida [+Bold]\nchar tom [+Bold]\nimply Bold -> [Loud]\nscene old { tom [+Dead] }"


def supply_files(workspace, directory):
    """Supply the files that `needs` lists until it lists no new one, as a real caller does."""
    requested = None
    while requested != (requested := workspace.call("needs")["paths"]):
        workspace.set_files({path: directory.get(path) for path in requested})
    return requested


def test_an_import_brings_cast_vocabulary_and_rules_but_no_scenes():
    story = open_story(
        'import "cast.trl"', files={"cast.trl": CAST + build_rule("char $c [+Loud]", "$c [+Heard]")}
    )
    assert query_values(story, "$c [+Heard]") == ["ida", "tom"]
    assert query_values(story, "$c [+Dead]") == []
    assert story.call("drams")["facts"] == 0


def test_ref_brings_one_name():
    assert query_values(
        open_story('ref ida from "cast.trl"', files={"cast.trl": CAST}), "char $c [+Bold]"
    ) == ["ida"]
    [entry] = list_diagnostics('ref idda from "cast.trl"', files={"cast.trl": CAST})
    assert (entry["code"], "`ida`" in entry["message"]) == ("unknown-ref", True)


def test_a_refreshed_import_changes_the_answers():
    story = open_story('import "cast.trl"', files={"cast.trl": CAST})
    assert query_values(story, "$c [+Loud]") == ["ida", "tom"]
    story.set_files({"cast.trl": "char ida [+Bold]"})
    assert query_values(story, "$c [+Loud]") == []


def test_a_missing_import_is_one_warning():
    text = 'import "cast.trl"\nevt e [&Meets(agent=ida, target=tom)] @@ noon\nresolve q -> ida [+A]'
    assert [(entry["severity"], entry["code"]) for entry in list_diagnostics(text)] == [
        ("warning", "missing-import")
    ]


def test_needs_lists_only_what_the_story_reaches_inside_the_directory():
    text = """// @retcons one.trl
        import "trl/prelude.trl"  import "cast.trl"  import "../../out.trl"
        import "/etc/a.trl"  import ".env"
        dialog(src="lines.yml#a")"""
    directory = {"book/cast.trl": 'import "../shared/base.trl"', "shared/base.trl": "", "book/one.trl": ""}
    directory |= {"book/lines.yml": "a: Hi", "cast.trl": "// private", "book/diary.trl": ""}
    story = open_story(text, {"trl/prelude.trl": "attr A"}, path="book/two.trl")
    assert supply_files(story, directory) == [
        "book/cast.trl",
        "book/lines.yml",
        "book/one.trl",
        "shared/base.trl",
    ]


def test_an_import_is_also_resolved_from_the_served_directory():
    story = open_story('import "shared/cast.trl"', path="book/two.trl")
    supply_files(story, {"shared/cast.trl": CAST})
    assert query_values(story, "char $c") == ["ida", "tom"]


def test_import_cycles_and_long_chains_end_with_a_message():
    assert list_codes('import "a.trl"', files={"a.trl": 'import "story.trl"'}) == ["import-cycle"]
    chain = {f"{n}.trl": f'import "{n + 1}.trl"' for n in range(limits.IMPORTED_FILES + 5)}
    assert list_codes('import "0.trl"', files=chain) == ["too-many-imports"]


def test_a_retcon_reaches_into_another_file():
    text = "// @retcons one.trl\nretcon { q -> ida [+%s] }"
    files = {"one.trl": "scene s { (ida [+A] | ida [+B]) as q }"}
    assert (list_codes(text % "A", files=files), list_codes(text % "C", files=files)) == (
        [],
        ["unlisted-branch"],
    )


def test_dialog_takes_src_then_inline_then_text_and_fills_its_symbols():
    files = {"lines.yml": "quay:\n hail:\n  kind: aside\n  text:\n  - Reef it, {who}. {later}\n  - Now!"}
    call = 'char tom\ndialog(inject=[who=tom], text="plain"%s)'
    inline, src = ', inline="""text: "Hi {who}"\n   tone: dry"""', ', src="lines.yml#quay.hail"'
    outputs = [evaluate_story(call % more, files=files)["outputs"][0] for more in ("", inline, inline + src)]
    assert [output["text"] for output in outputs] == ["plain", "Hi tom", "Reef it, tom. {later}"]
    assert (outputs[2]["fields"]["kind"], outputs[2]["options"]) == ("aside", ["Now!"])
    assert list_codes('dialog(src="lines.yml#quay.hial")', files=files) == ["missing-prose"]


def load_corpus(workspace, files, manifest=None):
    return workspace.load_corpus([{"path": path, "source": text} for path, text in files.items()], manifest)


def test_the_index_chooses_the_tropes_and_a_missing_import_does_not_stop_the_load():
    tropes = {f"trl/tropes/x/{name}.trl": build_rule("char $c", "$c [+A]", name) for name in "ab"}
    assert load_corpus(Workspace(), tropes)["count"] == 2
    index = {"trl/tropes/index.trl": 'import "trl/tropes/old_bucket/a.trl"\nimport "trl/tropes/gone.trl"'}
    result = load_corpus(Workspace(), tropes | index)
    assert (result["ok"], result["count"]) == (True, 1)
    assert [(entry["code"], entry["line"]) for entry in result["errors"]] == [("missing-import", 2)]


@pytest.mark.parametrize(
    ("files", "manifest", "code"),
    [
        ({"trl/prelude.trl": "attr A"}, {"engine_min": "0.100.0"}, "engine_too_old"),
        ({"trl/prelude.trl": "attr A"}, {"engine_min": "soon"}, "bad_manifest"),
        ({"notes.trl": "attr A"}, None, "empty_corpus"),
        ({"trl/prelude.trl": None}, None, "bad_corpus"),
    ],
)
def test_a_failed_load_keeps_the_previous_corpus(files, manifest, code):
    workspace = Workspace()
    load_corpus(
        workspace,
        {"trl/tropes/a.trl": build_rule("char $c", "$c [+A]")},
        {"name": "first", "engine_min": "0.8.1"},
    )
    result = load_corpus(workspace, files, manifest)
    assert (result["ok"], result["errors"][0]["code"]) == (False, code)
    version = workspace.call("engine_version")
    assert (version["corpus"], version["tropes"]) == ("first", 1)


def test_a_concept_brings_its_tags_and_links_unless_the_story_takes_its_name():
    corpus = {"trl/concepts/a.trl": "concept love [+Warm] (aka darling)\nconcept hate\nlove >< hate"}
    assert query_values(
        open_story("a -- darling\nb -- hate", corpus), "$c -- $k  $k [+Warm]  $k >< hate"
    ) == ["a love"]
    assert query_values(open_story("char love\nchar darling\nlove -- darling", corpus), "$c [+Warm]") == []
