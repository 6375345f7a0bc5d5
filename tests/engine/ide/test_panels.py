import pytest

LONG = "char ida\n" + "".join(
    f"scene s{n} {{\n  beat 1 {{ char c{n} evt e{n} [&Aids(agent=ida, target=c{n})] }}\n}}\n"
    for n in range(500)
)


def test_the_outline_summarises_the_story(editor):
    lines = editor.open_example().call_method("outline")["text"].splitlines()
    assert lines[0] == "The Last Ferry (6 scenes, 13 beats)"
    assert lines[1].startswith("Characters: nessa (Protagonist), bram (Wise)")
    assert "the_bell (lines 88-93): nessa Uses fog_bell" in lines


@pytest.mark.parametrize("max_lines", [8, 20])
def test_a_long_story_still_fits_its_lines(editor, max_lines):
    lines = editor.open_story(LONG).call_method("outline", lines=max_lines)["text"].splitlines()
    assert len(lines) <= max_lines and max(map(len, lines)) < 300
    assert "to s499" in lines[-1]


def test_outline_entries_nest(editor):
    story = "// Ida Marsh\nchar ida\nact one {\n scene s {\n  beat 1 { evt e [&Aids(by=ida, to=tom)] }\n }\n}"
    outline = editor.open_story(story).call_method("outline", entries=True)
    assert [(e["name"], e["depth"], e["end_line"]) for e in outline["scopes"]] == [
        ("one", 0, 7),
        ("s", 1, 6),
        ("1", 2, 5),
    ]
    assert (outline["cast"][0]["about"], outline["scopes"][2]["about"]) == ("Ida Marsh", "ida Aids tom")


def test_the_graph_gives_the_steps_at_which_each_edge_holds(editor):
    story = """char ida [@Guardian_Of(ward=tom)]
    char tom
    scene a {
      ida @ quay
      beat 1 { ida -- tom : "Owes" }
      beat 2 { evt e [&Strikes(agent=tom, target=ida)] }
      ida !-- tom
    }
    scene b { ida >< tom }
    ida !@ quay"""
    graph = editor.open_story(story).call_method("graph")
    assert [step["name"] for step in graph["steps"]] == ["start", "a.1", "a.2", "b", "end"]
    assert [(e["label"], e["since"], e["until"]) for e in graph["edges"] if e["line"]] == [
        ("Guardian_Of", 0, None),
        ("at", 1, 4),
        ("Owes", 1, 3),
        ("Strikes", 2, 3),
        ("conflict", 3, None),
    ]


def test_a_large_graph_keeps_the_best_connected(editor):
    graph = editor.open_story(LONG).call_method("graph")
    assert "ida" in [node["name"] for node in graph["nodes"]]
    assert (len(graph["nodes"]), graph["omitted"]) == (60, 441)


def test_the_timeline_follows_a_trope_from_set_up_to_pay_off(editor):
    def get_gun_row():
        timeline = editor.call_method("timeline")
        row = next(row for row in timeline["rows"] if row["name"] == "Chekhov's Gun")
        return row["owed"], [(timeline["columns"][m["column"]]["name"], m["kind"]) for m in row["marks"]]

    editor.open_example()
    assert get_gun_row() == (False, [("closing_time", "in-flight"), ("the_bell", "confirmed")])
    editor.open_story(editor.files["story.trl"].replace("&Uses", "&Ignores"))
    assert get_gun_row() == (True, [("closing_time", "in-flight")])


def test_a_long_timeline_groups_scenes(editor):
    columns = editor.open_story(LONG).call_method("timeline")["columns"]
    assert len(columns) <= 41 and columns[1]["name"] == "s0 +12"


def test_a_derived_fact_leads_back_to_written_lines(editor):
    (fact,) = editor.open_example().call_method("facts", query="FOG_BELL +fired")["facts"]
    assert (fact["at"], fact["because"][0]["rule"]) == ("the_bell.1", "ChekhovsGun_Fired")
    assert {reason["line"] for reason in fact["because"] if not reason["rule"]} == {25, 39, 90}


def test_coverage_gives_a_status_for_each_line(editor):
    story = "obj bell [+Conspicuous] [+Brass]\nchar ida [+Salty]\nevt e [&Introduces(object=bell)]"
    coverage = editor.open_story(story).call_method("coverage")
    assert [line["status"] for line in coverage["lines"]] == ["partly", "gap", "covered"]
    assert coverage["coverage"] == 50
    assert len(editor.call_method("coverage", line=2, end_line=2)["lines"]) == 1


def test_trying_a_corpus_leaves_the_one_in_use(editor):
    files = [{"path": "trl/prelude.trl", "source": "prop Salty"}]
    assert editor.call_method("try_corpus", files=files)["ok"]
    assert (
        editor.call_method("try_corpus", files=files, manifest={"engine_min": "9"})["errors"][0]["code"]
        == "engine_too_old"
    )
    assert editor.call_method("engine_version")["tropes"] > 50


@pytest.mark.parametrize("method", ["outline", "marks", "coverage", "facts", "graph", "timeline"])
def test_an_empty_story_has_an_answer(editor, method):
    assert not any(
        editor.call_method(method).get(key) for key in ("scopes", "folds", "gap", "facts", "edges", "rows")
    )
