import pytest

from tests.engine.stories import build_rule, build_scene, open_story
from trl_engine import EngineError

CLASSES = (
    "imply Defects -> [Betray]\nimply Betrays -> [Betray]\nimply Usurps -> [Usurp]\nimply Usurp -> [Betray]"
)
GUN = (
    "// @trope The Loaded Gun\n"
    + build_rule("obj $o [+Odd]\nevt $e [&Shows(object=$o)]\nnot ( $o [+Fired] )", "$o [+Owed]", "Plant")
    + build_rule("obj $o [+Owed]\nevt $e [&Uses(object=$o)]", "$o [-Owed] [+Fired]", "Fire")
    + "obj rifle [+Odd]"
    + build_scene("evt a [&Shows(object=rifle)]", "evt b [&Uses(object=rifle)]")
)


def list_recognised(when, story, prelude="attr Kind"):
    corpus = {
        "trl/prelude.trl": prelude,
        "trl/ontology/verb_classes.trl": CLASSES,
        "trl/tropes/x/it.trl": build_rule(when, "$c [+It]"),
    }
    return [
        (entry["status"], entry["bindings"].get("c"))
        for entry in open_story(story, corpus).call("suggest")["tropes"]
    ]


def open_gun_story(story):
    return open_story(story, {"trl/tropes/plot/loaded_gun.trl": GUN})


def test_a_set_up_is_in_flight_until_it_is_paid_off():
    text = "obj axe [+Odd] obj saw [+Odd]" + build_scene(
        "evt a [&Shows(object=axe)]", "evt b [&Shows(object=saw)]", "evt c [&Uses(object=saw)]"
    )
    first, second, third = open_gun_story(text).call("suggest")["tropes"]
    assert (first["name"], first["rule"], first["status"]) == ("The Loaded Gun", "Fire", "confirmed")
    assert (first["path"], first["bindings"]) == ("trl/tropes/plot/loaded_gun.trl", {"o": "saw", "e": "c"})
    assert [span["line"] for span in first["spans"]] == [1, 7, 10]
    assert (second["status"], second["bindings"]["o"]) == ("in-flight", "axe")
    assert second["missing"] == ["$e [&Uses(object=$o)]"]
    assert (third["rule"], third["status"]) == ("Plant", "confirmed")
    assert open_gun_story(text).call("suggest", {"status": "in-flight"})["tropes"] == [second]


def test_a_set_up_that_was_undone_is_no_longer_owed():
    story = open_gun_story("obj axe [+Odd]" + build_scene("evt a [&Shows(object=axe)]", "axe [-Owed]"))
    assert [entry["status"] for entry in story.call("suggest")["tropes"]] == ["possible"]


def test_a_vignette_stays_out_of_the_story():
    assert open_gun_story('import "trl/tropes/plot/loaded_gun.trl"').call("eval")["fired"] == []


def test_a_rule_with_no_event_is_recognised():
    assert list_recognised("char $c [+Bold]\n$c >< $foe", "char a [+Bold]\na >< b") == [("confirmed", "a")]


def test_tags_on_variables_that_no_event_binds_are_checked():
    when = "evt $e [&Wins(agent=$c)]\nchar $foe [+Giant]"
    assert list_recognised(when, "evt e [&Wins(agent=a)]") == [("possible", "a")]
    assert list_recognised(when, "evt e [&Wins(agent=a)] char g [+Giant]") == [("confirmed", "a")]


@pytest.mark.parametrize(
    ("gate", "story"),
    [
        ("not ( $c [+Dead] )", "a [+Dead]"),
        ("$c != $foe", ""),
        ("char $c", "obj a"),
        ("before($e, $c)", ""),
    ],
)
def test_a_trope_with_a_failed_constraint_is_not_possible(gate, story):
    assert (
        list_recognised(
            f"evt $e [&Hits(agent=$c, target=$foe)]\n{gate}", f"{story}\nevt e [&Hits(agent=a, target=a)]"
        )
        == []
    )


def test_later_changes_do_not_revoke_a_confirmation():
    story = "a [+Bold]" + build_scene("evt e [&Wins(agent=a)]", "a [-Bold]")
    assert list_recognised("$c [+Bold]\nevt $e [&Wins(agent=$c)]", story) == [("confirmed", "a")]


def test_terms_that_never_held_together_are_only_possible():
    story = "a [+Bold]" + build_scene("a [-Bold]", "evt e [&Wins(agent=a)]")
    assert list_recognised("$c [+Bold]\nevt $e [&Wins(agent=$c)]", story) == [("possible", "a")]


def test_recognition_sees_imply_and_backtracks_over_events():
    story = "imply Knight -> [Bold]\nb [+Knight]\nevt e [&Wins(agent=a)]\nevt f [&Wins(agent=b)]"
    assert list_recognised("evt $e [&Wins(agent=$c)]\n$c [+Bold]", story) == [("confirmed", "b")]


def test_a_near_miss_binds_the_best_covered_event():
    story = "a [+X] b [+Y] [+Z]\nevt e [&Wins(agent=a)]\nevt f [&Wins(agent=b)]"
    assert list_recognised("evt $e [&Wins(agent=$c)]\n$c [+X] [+Y] [+Z]", story) == [("possible", "b")]


@pytest.mark.parametrize(
    ("pattern", "event", "matches"),
    [
        ("Betrays(target=$c)", "Defects(target=a)", True),
        ("Betrays(target=$c)", "Usurps(target=a)", True),
        ("Usurps(target=$c)", "Betrays(target=a)", False),
        ("Waves(target=$c)", "Waves(to=a)", True),
        ("Waves(target=$c)", "Waves(agent=a)", False),
        ("Waves(target=$c, to=$d)", "Waves(target=a)", False),
        ("Stows(agent=$c)", "Stows(agent=a)", False),
        ("Stows(agent=$c)", "Stows(agent=a, cargo=b)", True),
    ],
)
def test_verb_classes_role_slots_and_required_roles(pattern, event, matches):
    entry = list_recognised(f"evt $e [&{pattern}]", f"evt e [&{event}]", "verb Stows(cargo: obj)")
    assert entry == [("confirmed", "a")] * matches


def test_explain_names_matched_and_missing_terms():
    story = open_gun_story("obj axe\nevt a [&Shows(object=axe)]")
    for name in ("loaded_gun", "The Loaded Gun", "Plant"):
        plant = story.call("explain", {"trope": name})["rules"][0]
        assert (plant["status"], plant["confidence"]) == ("possible", 0.62)
        assert [term["term"] for term in plant["missing"]] == ["$o [+Odd]"]
        assert (plant["matched"][0]["fact"], plant["matched"][0]["line"]) == ("a [&Shows(object=axe)]", 2)
    [shape] = story.call("shape", {"why": True})["shapes"]
    assert shape["why"] == plant["matched"] + plant["missing"]


def test_a_misspelt_or_ambiguous_name_gives_candidates():
    story = open_story("", {"trl/tropes/loaded_gun.trl": GUN, "trl/tropes/other_gun.trl": GUN})
    for method, args, message in [
        ("explain", {"trope": "loded_gun"}, "Did you mean `loaded_gun`"),
        ("corpus_source", {"trope": "The Loaded Gun"}, "loaded_gun, other_gun"),
        ("define", {"term": "Fird"}, "`Fired`"),
        ("suggest", {"status": "confirm"}, "`confirmed`"),
    ]:
        with pytest.raises(EngineError, match=message):
            story.call(method, args)


def test_drams_counts_the_facts_that_fired_rules_bound():
    story = open_gun_story(
        "obj axe [+Odd] [+Rusty]\nevt a [&Shows(object=axe)]\naxe @ shed" + build_rule("$o [+Odd]", "$o [+X]")
    )
    result = story.call("drams")
    assert (result["density"], result["coverage"], result["summary"]) == (0.75, 50, "0.75 over 50")
    assert [(gap["fact"], gap["line"]) for gap in result["gap"]] == [("axe [+Rusty]", 1), ("axe @ shed", 3)]


def test_selfcheck_explains_a_miss():
    broken = (
        build_rule("char $c [+Bold]\nevt $e [&Wins(agent=$c)]", "$c [+It]") + "char a\nevt e [&Wins(agent=a)]"
    )
    result = open_story("", {"trl/tropes/gun.trl": GUN, "trl/tropes/it.trl": broken}).call("selfcheck")
    assert (result["confirmed"], result["total"]) == (1, 2)
    assert result["tropes"][1]["reason"] == "R: Missing: $c [+Bold]."
