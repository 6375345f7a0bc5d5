import re

import pytest

from tests.engine.stories import build_rule, build_scene, open_story
from trl_engine import limits

STORY = (
    'char ida [+Brave] [+Poor] [+Says(text="ida")]\nchar bo [+Brave]\nobj box'
    + build_scene("evt e [&Aids(agent=ida, target=bo)]\nida > box", "ida -- bo", scene="quay")
    + build_rule("char $c [+Brave]  evt $e [&Aids(agent=$c, target=$o)]", "$c [+Hero(of=[$o])]", "Hero")
).replace("beat 2", "beat 2 [+Quiet]")


def replace_names(text, **names):
    return re.sub(r'(?<!["$])\b\w+', lambda word: names.get(word[0], word[0]), text)


def diff_stories(after, before=STORY):
    return open_story(before).call("diff", {"after": after})


@pytest.mark.parametrize(
    "names", [{"ida": "ines"}, {"ida": "ines", "bo": "bram", "e": "help", "quay": "dock"}]
)
def test_a_rename_changes_no_trope_and_no_fact(names):
    result = diff_stories(replace_names(STORY, **names))
    assert {item["old"]: item["new"] for item in result["renamed"]} == names
    assert result["tropes"] == result["facts"] == []
    assert result["summary"].startswith("Renames ")


def test_other_changes_are_reported_under_the_new_name():
    result = diff_stories(replace_names(STORY, ida="ines").replace("ines [+Brave]", "ines"))
    assert result["summary"].startswith("Renames ida to ines. Hero (ines, bo) is lost.")
    assert [entry["fact"] for entry in result["facts"]] == ["ines [+Brave]", "ines [+Hero(of=[bo])]"]


def test_an_error_about_a_renamed_node_is_the_same_error():
    before = STORY + "resolve ida -> ida [+Old]"
    result = diff_stories(replace_names(before, ida="ines"), before)
    assert result["errors_added"] == result["errors_fixed"] == []


@pytest.mark.parametrize(
    "after",
    [
        "char bo [+Brave]\nobj box\nchar cy [+Brave] [+Rich]\ncy >< bo",
        replace_names(STORY, ida="ines").replace("char ines", "obj ines"),
        STORY.replace("char ida", "char ines"),
    ],
    ids=["someone else", "another kind", "the old name is still used"],
)
def test_a_replacement_is_no_rename(after):
    assert diff_stories(after)["renamed"] == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (build_scene("ida -- bo", scene="wedding"), build_scene("ida >< bo", scene="duel")),
        ("char ghost", "char newcomer"),
        ("char king [+Old]", "char beggar [+Old] [+Poor]"),
    ],
    ids=["another scene", "no facts", "one trait in common"],
)
def test_a_rename_needs_evidence(before, after):
    assert diff_stories(after, before)["renamed"] == []


def test_similar_nodes_are_paired_by_their_facts():
    result = diff_stories(
        "char w char z char y char x  w > x  y > z", "char a char b char c char d  a > b  c > d"
    )
    assert {item["old"]: item["new"] for item in result["renamed"]} == dict(zip("abcd", "wxyz", strict=True))
    assert result["facts"] == []


def test_a_renamed_act_is_detected_by_its_scenes():
    before = f"act one {{{build_scene('ida -- bo')}}}"
    assert diff_stories(replace_names(before, one="first"), before)["renamed"] == [
        {"old": "one", "new": "first"}
    ]


def build_large_cast(numbers):
    cast = "".join(f"char c{n} [+P]\n" for n in numbers)
    return cast + build_rule("char $a [+P]  char $b [+P]", 'print "x"', "Crowd")


@pytest.mark.parametrize(
    ("after", "changes"),
    [(range(9, -1, -1), []), (range(9), [("lost", [["c9"]])]), (range(11), [("gained", [["c10"]])])],
    ids=["reordered", "one leaves", "one joins"],
)
def test_omitted_firings_are_neither_lost_nor_gained(monkeypatch, after, changes):
    monkeypatch.setattr(limits, "STORED_REPEATS", 5)
    result = diff_stories(build_large_cast(after), build_large_cast(range(10)))
    assert [(entry["change"], entry["casts"]) for entry in result["tropes"]] == changes
    assert "Too many casts to compare them all: Crowd." in result["summary"]
