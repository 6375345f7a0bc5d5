import pytest

from tests.engine.stories import apply_fix, build_rule, build_scene, list_codes, list_diagnostics

CAST = "char ida\nobj box\nset quay\nevt e\n"


@pytest.mark.parametrize(
    ("text", "severity", "code"),
    [
        ('ida [~Fears(target="the sea")]', "error", "intent-target"),
        ("e [&Meets(site=box)]", "error", "site-kind"),
        ("ida [@Saw(event=quay)]", "error", "event-kind"),
        ("$c [+Bold]", "error", "stray-variable"),
        ("ida [^Hp > 3]", "error", "stat-comparison"),
        ("resolve ida -> ida [+Bold]", "error", "unknown-ambiguity"),
        ("!(ida [+A] | ida [+B]) as q!\nresolve q -> ida [+A]", "error", "absolute-ambiguity"),
        ("(ida [+A] | ida [+B]) as q\nretcon { q -> ida [+C] }", "error", "unlisted-branch"),
        ("(...) as q\nresolve q -> (ida [+A] | ida [+B])\nresolve q -> ida [+C]", "error", "unlisted-branch"),
        ("(...) as q" + build_scene("retcon { q -> ida [+C] }"), "error", "retcon-in-scene"),
        ("<<nowhere|ida>> -- box", "error", "unknown-plane"),
        ("<<dream>>\nida [+Bold]", "error", "foreign-name"),
        ("<<dream : non_canon>>\n!char ghost [+Real]!", "error", "absolute-non-canon"),
        ("chron a ~> b ~> a", "error", "time-cycle"),
        ("ida [#Calm]\nbox [=Calm]", "error", "facet-clash"),
        (build_rule("not ( past scene $s { ida [+A] } )", "ida [+B]"), "error", "nested-time"),
        (build_rule("before($a)", "ida [+B]"), "error", "argument-count"),
        ("ida [+Likes(target=nobody)]", "warning", "undeclared-name"),
        ("*ida [+Bold]", "warning", "unbalanced-wrapper"),
        ("rel Owns(thing: obj|set)\nida [@Owns(thing=ida)]", "warning", "slot-type"),
        ("rel Owns(thing: obj [+Crate])\nida [@Owns(thing=box)]", "warning", "slot-constraint"),
        ("verb Stows(cargo: obj)\ne [&Stows(agent=ida)]", "warning", "missing-role"),
        ("!ida [+Dead]!\nida [-Dead]", "warning", "absolute-removed"),
        ("chron spring ~> summer\nscene s @@ sumer { }", "warning", "unknown-marker"),
        ("scene e { }", "warning", "name-clash"),
        ("scene s { }\nscene s { }", "warning", "duplicate-scene"),
        (build_rule("char $c", "$c [+A]") * 2, "warning", "duplicate-rule"),
        (build_rule("char $hero", "$hreo [+A]"), "warning", "unbound-variable"),
        ('dialog(kind=asside, text="Hm")', "warning", "dialog-kind"),
        ('dialog(inline="""\n text: "open\n """)', "warning", "bad-yaml"),
        ('dialog(src="lines.yml#a")', "warning", "missing-sidecar"),
        ("assoc ida -> [nothing_known]", "hint", "dangling-assoc"),
        ("verb Packs(obj)", "hint", "keyword-slot"),
        ("prop Conspicuous\nbox [+Conspicous]", "hint", "unknown-tag"),
        ("(...) as q\nresolve q -> ida [+A]\nresolve q -> ida [+B]", "hint", "resolved-twice"),
    ],
)
def test_each_mistake_gets_exactly_one_diagnostic(text, severity, code):
    diagnostic = [(entry["severity"], entry["code"]) for entry in list_diagnostics(CAST + text)]
    assert [entry for entry in diagnostic if entry[1] != "unused-entity"] == [(severity, code)]


@pytest.mark.parametrize(
    "text",
    [
        "(ida [+A] | ida [+B]) as q\nresolve q -> ida [#A]\nresolve q -> ida [+A]",
        "(ida -- box | ida >< box) as q\nresolve q -> box -- ida",
        "(ida [+A] | ...) as q\nresolve q -> ida [+C]",
        "(ida [+A]) as q\nresolve q -> ida [+C]",
        "chron a [+Loop] ~> b ~> a",
        "chron a ~~ b ~~ a",
        "ida [#Calm] [-#Calm]\nbox [+Calm]",
        "<<dream>>\nchar ghost [+Haunts(target=ida)]\n<<ground|ida>> -- ghost",
        "prop Tin [+Crate]\nrel Owns(thing: obj [+Crate])\nbox [+Tin]\nida [@Owns(thing=box)]",
        "verb Stows(cargo: obj|null, place)\ne [&Stows]",
        "ida [+Undeclared]\nida -- stranger",
    ],
)
def test_valid_syntax_gives_no_diagnostic(text):
    assert list_codes(CAST + text) == []


def test_an_unused_entity_is_a_hint():
    [diagnostic] = list_diagnostics("char ida\nchar tom" + build_scene("ida [+Bold]"))
    assert (diagnostic["code"], diagnostic["line"]) == ("unused-entity", 2)


def test_a_facet_that_differs_from_the_corpus_names_the_file():
    [diagnostic] = list_diagnostics("char ida [=Calm]", corpus={"trl/concepts/a.trl": "concept sea [#Calm]"})
    assert diagnostic["severity"] == "warning"
    assert "trl/concepts/a.trl" in diagnostic["message"]


def test_no_prelude_turns_off_the_standard_signatures():
    corpus = {"trl/prelude.trl": "verb Stows(cargo: obj)"}
    assert list_codes("evt e [&Stows]", corpus=corpus) == ["missing-role"]
    assert list_codes("// @no-prelude\nevt e [&Stows]", corpus=corpus) == []


@pytest.mark.parametrize(
    ("declared", "typo", "uses"),
    [
        ("char winston", "char winstn", "winston [+A]  evt e [&Aids(agent=winston)]"),
        ("chron spring ~> summer", "chron spring ~> sumer", "evt e @@ summer  evt f @@ summer"),
    ],
)
def test_a_misspelt_declaration_is_reported_once_and_fixed_at_the_declaration(declared, typo, uses):
    [diagnostic] = list_diagnostics(typo + build_scene(uses))
    assert apply_fix(typo + build_scene(uses), diagnostic) == declared + build_scene(uses)


def test_a_rule_without_its_closing_brace_does_not_undeclare_the_cast_after_it():
    text = (
        build_rule("char $c", "$c [+A]").rstrip("}\n")
        + "\nchar ida"
        + build_scene("evt e [&Aids(agent=ida)]")
    )
    assert list_codes(text) == ["unclosed-bracket"]


@pytest.mark.parametrize(
    ("correct", "typo"), [("act one", "ct one"), ('inline="""', 'inline=""')], ids=["keyword", "raw string"]
)
def test_a_typo_that_changes_how_later_lines_parse_is_one_diagnostic(correct, typo):
    text = (
        "act one {"
        + build_scene('evt e [&Waves] dialog(inline="""\n text: "Hi, you."\n tone: dry\n """)')
        + "}"
    )
    [diagnostic] = list_diagnostics(text.replace(correct, typo))
    assert apply_fix(text.replace(correct, typo), diagnostic) == text


def test_a_misspelt_section_is_parsed_as_the_expected_one():
    text = build_rule("char $c  not ( $c [+A] )", "$c [+B]")
    [diagnostic] = list_diagnostics(text.replace("when:", "hen:"))
    assert apply_fix(text.replace("when:", "hen:"), diagnostic) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_scene("ida [+Calm]", "ida [+Old]", "char ida"), [("warning", 4, "before line 10")]),
        (build_scene("evt e [&Hits(target=ida)]") + "char ida", [("warning", 4, "before line 7")]),
        ("char bo [+Loves(target=ida)]\nchar ida", [("hint", 1, "before line 2")]),
        ("scene s { }\nida [+Calm]\nchar ida", [("hint", 2, "before line 3")]),
        ("char ida" + build_scene("ida [+Calm]", "char ida"), []),
        (build_rule("ida [+Calm]", "ida [+Old]") + "char ida", []),
        ("later [+Levity]\nscene later { }", []),
        ('import "cast.trl"' + build_scene("oren [+Calm]", "char oren"), []),
    ],
)
def test_a_name_used_before_its_declaration_is_reported_once(text, expected):
    diagnostic = [
        d for d in list_diagnostics(text, files={"cast.trl": "char oren"}) if d["code"] == "early-use"
    ]
    assert [(d["severity"], d["line"]) for d in diagnostic] == [entry[:2] for entry in expected]
    assert all(words in d["message"] for d, (_, _, words) in zip(diagnostic, expected, strict=True))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("scene s [+Hook] [+Hook] { }", [1]),
        (build_scene("s [+Hook]", scene="s [+Hook]"), [4]),
        ("scene s [+Mood(of=1)] { }\ns [+Mood(of=2)]", []),
        (build_scene("s [-Hook]", "s [+Hook]", scene="s [+Hook]"), []),
        ("scene s [+Hook] { }\ns [+Levity]\ns [+Levity]\nscene t [+Hook] { }", []),
        ("scene s { beat a [+Hook] { } }\nscene t { beat a [+Hook] { } }", []),
    ],
)
def test_repeating_a_header_tag_is_a_hint(text, lines):
    assert [
        diagnostic["line"] for diagnostic in list_diagnostics(text) if diagnostic["code"] == "repeated-tag"
    ] == lines
