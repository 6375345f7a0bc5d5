import pytest

from tests.engine.stories import (
    build_rule,
    build_scene,
    evaluate_story,
    list_derived,
    open_story,
    query_values,
)
from trl_engine import EngineError, limits


def list_moments(text):
    return [fired["at"] for fired in evaluate_story(text)["fired"]]


def test_a_tag_holds_from_its_beat_up_to_the_beat_that_removes_it():
    story = open_story(
        "char ida" + build_scene("ida [#Calm]", "ida [+Old]", "ida [-#Calm]", "ida [+Calm] [-Calm]")
    )
    held = [
        query_values(story, "$c [+Calm]", as_of=moment) for moment in ("start", "s.1", 2, "s beat 3", "s")
    ]
    assert held == [[], ["ida"], ["ida"], [], []]


def test_adding_and_removing_in_one_beat_fires_nothing():
    assert (
        list_derived(build_scene("ida [+Calm]\nida [-Calm]") + build_rule("$c [+Calm]", "$c [+Seen]")) == []
    )


def test_a_whole_beat_is_applied_before_a_negation_is_evaluated():
    watching = build_rule("evt $e [&Steals]\nchar $c\nnot ( $c [@Saw(event=$e)] )", "$c [+Fooled]")
    assert list_derived("char a char b" + build_scene("evt e [&Steals]\na [@Saw(event=e)]") + watching) == [
        "b [+Fooled]"
    ]


def test_an_outcome_written_in_the_deciding_beat_does_not_disable_the_rule():
    turning = build_rule("$c [+Good]\nevt $e [&Falls(agent=$c)]\nnot ( $c [+Bad] )", "$c [-Good] [+Bad]")
    assert list_moments(
        "char a [+Good]" + build_scene("evt e [&Falls(agent=a)]\na [-Good] [+Bad]") + turning
    ) == ["s.1"]
    assert list_moments("char a [+Good]" + build_scene("a [-Good]\nevt e [&Falls(agent=a)]") + turning) == []


def test_a_removal_with_parameters_drops_only_what_matches():
    story = open_story(
        "a [+Likes(what=x, how=1)] [+Likes(what=y)]" + build_scene("a [-Likes(what=x)]", "a [!Likes]")
    )
    assert query_values(story, "a [+Likes(what=$w)]", as_of="s.1") == ["y"]
    assert query_values(story, "a [+Likes(what=$w)]") == []


def test_imply_passes_parameters_transitively_and_ends_with_its_source():
    story = open_story(
        "imply Skipper(ship) -> [Crew(ship), Commands(unit=ship), Boss]\n"
        "imply Crew(ship) -> [Aboard(on=ship)]\n"
        "ida [+Skipper(ship=gull)]" + build_scene("ida [-Skipper]")
    )
    pattern = "$c [+Commands(unit=$u)] [+Aboard(on=$u)] [+Boss]"
    assert query_values(story, pattern, as_of="start") == ["ida gull"]
    assert query_values(story, "$c [+Boss(ship=$s)]", as_of="start") == []
    assert query_values(story, "$c [+Boss]") == []


def test_aliases_resolve_for_tags_and_concepts():
    story = open_story(
        "alias TheSquall -> Squall\nconcept home (aka hearth)\nida [+TheSquall]\nida -- hearth"
    )
    assert query_values(story, "$c [+Squall]  $c -- home") == ["ida"]


def test_is_a_does_not_take_part_in_matching():
    assert query_values(open_story("prop Tin [+Metal]\nbox [+Tin]"), "$o [+Metal]") == []


def test_edges_labels_chains_and_endings():
    story = open_story('a -- b : "Owes"\nx -> y -> z : "Last"\na > box' + build_scene("b !-- a", "a !> box"))
    assert query_values(story, "b -- $o", as_of="start") == ["a"]
    assert query_values(story, '$p -- $o : "Loves"', as_of="start") == []
    assert query_values(story, '$a -> $b : "Last"') == ["y z"]
    assert query_values(story, "$a -- $b", as_of="s.1") == []
    assert (query_values(story, "a > $o", as_of="s.1"), query_values(story, "a > $o")) == (["box"], [])


def test_greater_than_compares_numbers_and_otherwise_matches_an_edge():
    story = open_story(
        "a [+Has(x=3, y=2)]\nb [+Has(x=1, y=2)]\nc [+Has(x=m, y=n)]\nd [+Has(x=n, y=m)]\nm > n"
    )
    assert query_values(story, "$c [+Has(x=$x, y=$y)]  $x > $y") == ["a 3 2", "c m n"]
    assert query_values(story, "$c [+Has(x=$x)]  $x == 1") == ["b 1"]


def test_a_tag_name_can_be_a_variable():
    text = "ida [+Wants(kind=Gold)]\nobj ring [+Gold]\nobj nail [+Iron]"
    assert list_derived(text + build_rule("$c [+Wants(kind=$t)]\nobj $o [+$t]", "$c [+$t]\n$c > $o")) == [
        "ida [+Gold]",
        "ida > ring",
    ]


def test_two_event_variables_bind_two_events():
    pair = "evt $a [&Hits]  evt $b [&Hits]"
    assert query_values(open_story("evt e [&Hits]"), pair) == []
    assert query_values(open_story("evt e [&Hits]\nevt f [&Hits]"), pair) == ["e f", "f e"]


def test_count_totals_the_story_so_far_and_its_variable_reaches_the_actions():
    hits = build_scene("evt e [&Hits(target=a)]", "evt f [&Hits(target=b)]", "evt g [&Hits(target=a)]")
    worn = build_rule("char $c\ncount( evt $e [&Hits(target=$c)] ) >= 2", "$c [+Worn]\n$e [+Counted]")
    assert list_derived("char a char b" + hits + worn) == ["a [+Worn]", "e [+Counted]", "g [+Counted]"]
    assert list_derived(hits + build_rule("count( evt $e [&Hits(target=$c)] ) >= 2", "$c [+Worn]")) == [
        "a [+Worn]"
    ]


def test_a_rule_runs_again_when_what_blocked_it_ends():
    text = (
        "char a [+Safe]"
        + build_scene("a [+Old]", "a [-Safe]")
        + build_rule("char $c\nnot ( $c [+Safe] )", "$c [+Lost]")
    )
    assert list_moments(text) == ["s.2"]


def test_rules_chain_and_fire_once_for_each_binding():
    text = "a -> b -> c -> d" + build_rule("$x -> $y\n$y -> $z", "$x -> $z")
    assert sorted(list_derived(text)) == ["a -> c", "a -> d", "b -> d"]
    assert len(evaluate_story(text)["fired"]) == 4


def test_unique_allows_one_firing_in_all():
    text = "char a char b" + build_scene("char c") + "rule R { unique: true when: char $c then: $c [+First] }"
    assert list_derived(text) == ["a [+First]"]


def test_stats_are_set_compared_and_never_clamped():
    text = "obj s [^Hull(cur=8, max=12)]" + build_scene("s [^Hull = 3]", "s [^Hull = -2]")
    assert list_moments(text + build_rule("obj $o [^Hull <= 0]", "$o [+Sunk]")) == ["s.2"]
    assert query_values(open_story(text), "s [^Hull == -2]  s [^Hull(max=12, min=0)]") == [""]
    assert query_values(open_story(text), "s [^Hull > 0]") == []


def test_some_beats_later():
    later = build_rule("evt $e [&Hits(target=$c)]\nbeat + 2 { $c [=Down] }", "$e [+Slow]")
    assert list_moments(build_scene("evt e [&Hits(target=a)]", "a [+Old]", "a [=Down]") + later) == ["s.3"]
    assert (
        list_moments(build_scene("evt e [&Hits(target=a)]", "a [=Down]", "a [-Down]", "a [=Down]") + later)
        == []
    )


def test_past_and_future_scenes():
    one, two = (
        build_scene("evt e [&Vows(agent=a)]\na [+Meek]", scene="one"),
        build_scene("a [-Meek] [+Bold]", scene="two"),
    )
    past = build_rule("$c [+Bold]\npast scene $s { $c [+Meek] }", "$c [+Grew(since=$s)]")
    future = build_rule("evt $e [&Vows(agent=$c)]\nfuture scene $s { $c [+Bold] }", "$e [+Kept(in=$s)]")
    assert list_derived(one + two + past) == ["a [+Grew(since=one)]"]
    assert list_derived(one + two + future) == ["e [+Kept(in=two)]"]
    assert (
        list_derived(
            build_scene("evt e [&Vows(agent=a)]\na [+Meek]", "a [+Bold]") + past + future.replace("R", "F")
        )
        == []
    )
    assert query_values(open_story(one + two), "$c [+Bold]  past scene $s { evt $e [&Vows(agent=$c)] }") == [
        "a e one"
    ]


def test_scopes_are_nodes_with_tags_and_slots():
    story = open_story("arc q { scene last [+Endgame] @ finale { beat 1 { } } }\nlast [+Levity]")
    assert query_values(story, "scene $s [+Endgame] [+Levity]  scene $s @ finale  arc $a") == ["q last"]


@pytest.mark.parametrize(
    ("chron", "ordered"),
    [
        ("chron x ~> m ~> y", ["e f"]),
        ("chron y ~> x", ["f e"]),
        ("chron x ~> m, m ~~ y", ["e f"]),
        ("chron x [+Loop] ~> y ~> x", ["e f", "f e"]),
        ("chron m ~> x, m ~> y", []),
        ("chron x ~~ y", []),
        ("", []),
    ],
)
def test_before_and_after_follow_story_time(chron, ordered):
    story = open_story(f"{chron}\nscene s @@ x {{ evt e [&Acts] evt f [&Acts] @@ y }}")
    assert query_values(story, "evt $a  evt $b  before($a, $b)") == ordered
    assert query_values(story, "evt $a  evt $b  after($b, $a)") == ordered


def test_epistemic_levels():
    story = open_story(
        "!a [+Dead]!\nb [+Dead]\n?c [+Dead]?\n*d [+Dead]*" + build_scene("a [-Dead]\nc [+Dead]")
    )
    assert query_values(story, "$c [+Dead]") == ["a", "b", "c", "d"]
    assert query_values(story, "!$c [+Dead]!") == ["a"]
    assert (query_values(story, "?$c [+Dead]?", as_of="start"), query_values(story, "?$c [+Dead]?")) == (
        ["c"],
        [],
    )


@pytest.mark.parametrize("posed", ["*(a [+Loyal] | a [+Spy]) as q*", "*(a [+Loyal] | a [+Spy])* as q"])
def test_branches_do_not_match_until_resolved_and_a_retcon_replaces_the_answer(posed):
    story = open_story(
        posed + build_scene("a [+Old]", "resolve q -> a [+Spy]") + "retcon { q -> a [+Loyal] }"
    )
    tags = [query_values(story, "a [+$t]", as_of=moment) for moment in ("s.1", "s.2", "end")]
    assert tags == [["Old"], ["Old", "Spy"], ["Loyal", "Old"]]
    assert story.call("eval")["ambiguities"][0]["resolved"] == "a [+Loyal]"
    assert story.call("drams")["facts"] == 3


def test_a_non_canon_plane_turns_latent_when_it_ends_and_yields_nothing_absolute():
    text = "<<ground.dream : non_canon>>\nchar g [+Pale]\n<<ground>>" + build_rule(
        "$c [+Pale]", "!$c [+Dead]!"
    )
    assert query_values(open_story(text), "?$c [+Pale]?") == ["g"]
    assert list_derived(text) == ["g [+Dead]"]


def test_foreach_fresh_nodes_and_messages():
    text = "char a [+Boss] char b char c set inn\nb @ inn" + build_rule(
        "char $c [+Boss]",
        "foreach char $p (where $p != $c) { $p [+Led] }\n"
        'foreach char $p in inn { $p [+Fed] }\narc $t [+New]\nprint "$c leads"',
    )
    assert list_derived(text) == ["b [+Led]", "c [+Led]", "b [+Fed]", "t#1 [+New]"]
    assert [output["text"] for output in evaluate_story(text)["outputs"]] == ["a leads"]


def test_a_prompt_is_offered_and_no_branch_is_taken():
    result = evaluate_story(
        "char a"
        + build_rule("char $c", 'prompt(target=$c question="Go?" choices={ "Yes" : { $c [+Gone] } })')
    )
    [output] = result["outputs"]
    assert (output["text"], output["options"], output["fields"]) == ("Go?", ["Yes"], {"target": "a"})
    assert result["derived"] == []


def test_rules_that_undo_each_other_are_named():
    text = (
        "a [+On]"
        + build_rule("$x [+On]", "$x [-On] [+Off]", "Down")
        + build_rule("$x [+Off]", "$x [-Off] [+On]", "Up")
    )
    assert [conflict["rules"] for conflict in evaluate_story(text)["conflicts"]] == [["Down", "Up"]]


def test_a_long_rule_runs():
    chain = " -> ".join(f"n{number}" for number in range(31))
    assert list_derived(chain + build_rule(chain.replace("n", "$n"), "$n30 [+Last]")) == ["n30 [+Last]"]


@pytest.mark.parametrize(
    ("limit", "when", "then"),
    [
        ("FIRINGS", "arc $a", "arc $b"),
        ("ROUNDS", "arc $a", "arc $b"),
        ("MATCHES_AT_ONCE", "char $a char $b char $c", "$a [+Met]"),
        ("DERIVED_FACTS", "char $a char $b char $c", "$a [+Met(b=$b, c=$c)]"),
        ("JOIN_STEPS", "char $a char $b char $c $a == $c $a != $c", "$a [+Odd]"),
    ],
)
def test_a_rule_that_exceeds_a_limit_is_named_in_the_error(monkeypatch, limit, when, then):
    monkeypatch.setattr(limits, limit, 300)
    cast = "arc first " + " ".join(f"char c{number}" for number in range(20))
    with pytest.raises(EngineError, match=r"limit.*`Runaway`") as raised:
        open_story(cast + build_rule(when, then, "Runaway")).call("eval")
    assert raised.value.code == "limit_exceeded"


def test_a_query_gives_the_chain_of_rules_and_lines_behind_a_derived_fact():
    story = open_story(
        "a [+One]"
        + build_rule("$x [+One]", "$x [+Two]", "First")
        + build_rule("$x [+Two]", "$x [+Three]", "Second")
    )
    [match] = story.call("query", {"pattern": "$x [+Three]"})["matches"]
    assert [(r["fact"], r["rule"], r["line"], r["depth"]) for r in match["because"]] == [
        ("a [+Three]", "Second", 9, 0),
        ("a [+Two]", "First", 2, 1),
        ("a [+One]", None, 1, 2),
    ]


def test_an_invalid_query_is_explained():
    story = open_story(
        "char ida [+Afraid]" + build_scene("ida [+Old]") + build_scene("ida [+Wise]", scene="t")
    )
    assert "`Afraid`" in story.call("query", {"pattern": "$c [+Afriad]"})["notes"][0]
    for args, message in [
        ({"pattern": "$c [+"}, "column 5"),
        ({"pattern": "char $c", "as_of": 1}, r"s\.1.*t\.1"),
    ]:
        with pytest.raises(EngineError, match=message):
            story.call("query", args)


def test_an_event_declared_early_takes_the_marker_of_the_scene_where_it_happens():
    story = open_story("""
        chron dawn ~> dusk
        scene a @@ dawn { evt raid  evt vow [&Swears]  evt omen @@ dawn }
        scene b @@ dusk { raid [&Strikes]  omen [&Appears]  vow [&Binds] }
    """)
    assert query_values(story, "evt $e  after($e, vow)") == ["raid"]


def test_imply_gives_lists_and_resolves_aliases_in_its_values():
    story = open_story("concept home (aka land)\nimply A -> [B(to=land, via=[x, y])]\nchar ida [+A]")
    assert query_values(story, "$c [+B(to=home, via=$way)]") == ["ida [x, y]"]


def test_a_pattern_can_ask_for_the_markers_of_an_edges_ends():
    story = open_story("chron m ~> n\nchar ida\nchar bo\nida @@ m -- bo @@ n")
    assert query_values(story, "$a @@ m -- $b @@ n") == ["ida bo"]
    assert query_values(story, "$a @@ n -- $b") == ["bo ida"]
    assert query_values(story, "$a @@ n -- $b @@ n") == []


def test_firing_in_bulk_equals_firing_one_by_one():
    cast = "a > b  b > c  c > a  c > d  ?b [+Led]?"
    when, then = "$x > $y  $y > $z", '$x > $z  $z [+Led]  print "$x"'
    # A removal keeps the actions from being applied to all matches at once.
    together, singly = (
        evaluate_story(cast + build_rule(when, then + more)) for more in ("", "  $x [-Absent]")
    )
    assert len(together["derived"]) == 11
    assert together == singly


@pytest.mark.parametrize("cast_at_start", [0, 6])
def test_repeats_that_add_nothing_are_counted_but_not_stored(monkeypatch, cast_at_start):
    scenes = [build_scene(f"char c{n} [+Alias]", "c0 [-Hidden]", scene=f"s{n} [+Endgame]") for n in range(6)]
    scenes += [f"char c{n} [+Alias]  scene s{n} [+Endgame]\n" for n in range(cast_at_start)]
    then = '$c [+Hidden(from=$o)]  $c -- $o  print "$c"'
    text = "".join(scenes) + build_rule("char $c [+Alias]  char $o  scene $s [+Endgame]", then)

    def analyse_story():
        story = open_story(text)
        result = story.call("eval")
        facts = [(entry["fact"], entry["at"], entry["ended"]) for entry in result["derived"]]
        return result, (facts, story.call("drams"), story.call("suggest")["tropes"][0]["occurrences"])

    whole, conclusions = analyse_story()
    monkeypatch.setattr(limits, "STORED_REPEATS", 5)
    monkeypatch.setattr(limits, "FIRINGS", 150)
    with_omissions, same = analyse_story()
    assert same == conclusions
    assert (len(whole["fired"]), "omitted" in whole) == (6**3, False)
    assert with_omissions["omitted"] == [{"rule": "R", "firings": 6**3 - len(with_omissions["fired"])}]


@pytest.mark.parametrize("lapse", [("c9 [-P]", "c9 [+P]"), ("c9 [+Away]", "c9 [-Away]")])
def test_an_omitted_binding_does_not_fire_again(monkeypatch, lapse):
    monkeypatch.setattr(limits, "STORED_REPEATS", 5)
    cast = "".join(f"char c{n} [+P] [+Seen]\n" for n in range(10))
    when = "char $a [+P] [!Away]  char $b [+P]"
    result = evaluate_story(
        cast + build_scene(*lapse[:1], "c9 [-Seen]", *lapse[1:]) + build_rule(when, '$a [+Seen]  print "x"')
    )
    assert result["derived"] == []
    assert result["omitted"] == [{"rule": "R", "firings": 95}]


def test_a_rule_that_repeats_itself_without_end_is_still_refused(monkeypatch):
    monkeypatch.setattr(limits, "STORED_REPEATS", 5)
    monkeypatch.setattr(limits, "OMITTED_REPEATS", 500)
    text = build_scene(*(f"char c{n}" for n in range(30))) + build_rule(
        "char $a char $b char $c", "$a [+Met]", "Runaway"
    )
    with pytest.raises(EngineError, match=r"no effect.*`Runaway`"):
        open_story(text).call("eval")


def test_a_binding_that_holds_again_does_not_fire_again():
    assert list_moments(build_scene("a [+P]", "a [-P]", "a [+P]") + build_rule("$x [+P]", "$x [+Seen]")) == [
        "s.1"
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("$c [+Way(via=[$from, $to])]", ["a x y", "b y y", "d x [y, z]"]),
        ("$c [+Way(via=[$both, $both])]", ["y b"]),
        ("$c [+Way(via=[x, [$m, z]])]", ["d y"]),
        ("$c [+Way(via=[$from, $to])]  set $to  $from -> $to", ["a x y"]),
        ("$c [+Way]  not ( $c [+Way(via=[x, $any])] )", ["b", "c", "e"]),
        ("set $s  count( $c [+Way(via=[$any, $s])] ) == 2", ["y"]),
    ],
)
def test_a_variable_inside_a_list_binds_the_item_at_its_index(pattern, expected):
    ways = {"a": "[x, y]", "b": "[y, y]", "c": "[x]", "d": "[x, [y, z]]", "e": "xy"}
    text = "set y  x -> y" + build_scene(*(f"{who} [+Way(via={way})]" for who, way in ways.items()))
    assert query_values(open_story(text), pattern) == expected
    if "not" not in pattern:
        fired = evaluate_story(text + build_rule(pattern, 'print "seen"'))["fired"]
        assert [" ".join(value for _, value in sorted(f["bindings"].items())) for f in fired] == expected


def test_an_action_can_use_what_a_list_bound():
    turning = build_rule("$c [+Way(via=[$from, $to])]", "$c [+Back(via=[$to, $from])]  $from -> $to")
    assert list_derived("a [+Way(via=[x, y])]" + turning) == ["a [+Back(via=[y, x])]", "x -> y"]
