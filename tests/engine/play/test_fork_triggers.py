from tests.engine.stories import build_rule, build_scene, open_story

FORK = build_rule(
    "char $c [+Adrift]",
    """fork(target=$c ui_text="Rocks" branches={
      "Turn" : { triggers = [evt $e -> $c > $helm] apply = { $c [+Tried]  $helm [+Turned] } }
      "Pray" : { triggers = [ui_click(2)] apply = { $c [+Hopeful] } } })""",
)
GRASP = "evt grasp -> ida > wheel"


def play_story(*bodies, choices=()):
    return open_story("char ida" + build_scene(*bodies) + FORK).call(
        "play", {"choices": [*choices], "whole": True}
    )


def list_added_facts(result):
    return [line["facts"] for line in result["lines"] if line["kind"] == "choice"]


def test_a_fork_offers_every_branch_and_says_which_the_story_has_triggered():
    pending = play_story(GRASP, "ida [+Adrift]")
    assert pending["question"]["options"] == ["Turn", "Pray", "Time runs out"]
    assert pending["notes"] == ["The story has triggered “Turn”: `evt $e -> $c > $helm` holds."]
    assert play_story("evt grasp -> bo > wheel", "ida [+Adrift]")["notes"] == []


def test_the_latest_match_of_a_trigger_gives_the_branch_its_variables():
    result = play_story("evt row -> ida > oar", GRASP, "ida [+Adrift]", choices=["Turn"])
    assert list_added_facts(result) == [["ida [+Tried]", "wheel [+Turned]"]]


def test_an_action_that_needs_a_trigger_waits_for_it():
    early = play_story("ida [+Adrift]", choices=["Turn"])
    assert list_added_facts(early) == [["ida [+Tried]"]]
    assert early["notes"] == ["Part of “Turn” waits until `evt $e -> $c > $helm` holds."]
    later = play_story("ida [+Adrift]", GRASP, choices=["Turn"])
    assert (list_added_facts(later), later["notes"]) == ([["ida [+Tried]", "wheel [+Turned]"]], [])


def test_autoplay_reaches_what_follows_from_a_triggered_branch():
    docking = build_rule("$h [+Turned]", '$h [+Ending(name="Docked")]', "Docking")
    report = open_story("char ida" + build_scene("ida [+Adrift]", GRASP) + FORK + docking).call("autoplay")
    assert [end["choices"] for end in report["endings"] if end["name"] == "Docked"] == [["Turn"]]
    assert report["unreached"] == []
