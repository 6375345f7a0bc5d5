import unicodedata

import pytest

from tests.engine.stories import (
    EVERYTHING,
    apply_fix,
    build_rule,
    build_scene,
    list_codes,
    list_diagnostics,
    open_story,
)
from trl_engine import EngineError, limits

CLEAN = (
    "char ida [+Bold]\nchar tom\nset quay\n"
    + build_scene('ida -- tom : "Owes"\n    evt e [&Warns(agent=ida, target=tom)]', "ida @ quay")
    + build_scene("!tom [+Lost]!", scene="t")
    + build_rule("char $c [+Bold]\n    not ( $c [+Lost] )", "$c [+Seen]")
    + build_rule("$c [+Lost]", "$c [+Mourned]", "Later")
)


def test_every_form_of_the_language_is_accepted_and_runs():
    assert list_codes(EVERYTHING) == []
    [fired] = open_story(EVERYTHING).call("eval")["fired"]
    assert (fired["rule"], fired["at"]) == ("Soars", "launch.last")


@pytest.mark.parametrize(
    ("correct", "wrong", "code", "fixable"),
    [
        ("[+Bold]\nchar", "[+Bold\nchar", "unclosed-bracket", True),
        ("char tom", "chr tom", "unknown-keyword", True),
        ("char tom", "char tom;", "bad-character", True),
        ("char tom", 'char tom "Tom Marsh"', "inline-label", True),
        ("char tom", "char tom { [+Old] }", "unexpected-body", False),
        ("char tom", "char tom [+]", "missing-name", False),
        ("char tom", "char tom\nchar", "missing-name", False),
        ("scene s", "scen s", "unknown-keyword", True),
        ("scene s {", "scene s [+Hook {", "unexpected-token", False),
        ("scene s {", "scene s", "unmatched-brace", False),
        ("beat 2 {", "beat 2", "unexpected-token", True),
        ('"Owes"', '"Owes', "unclosed-string", True),
        ('"Owes"', "“Owes”", "curly-quotes", True),
        ('"Owes"', '"Owes”', "curly-quotes", True),
        ('"Owes"', "'Owes'", "single-quotes", True),
        ('"Owes"', "Owes", "unexpected-token", False),
        ("ida -- tom", "ida — tom", "bad-character", True),
        ("target=tom)]", "target=tom]", "unclosed-bracket", True),
        ("target=tom)]", "target=tom @@ noon)]", "unexpected-token", False),
        ("target=tom", "target: tom", "unexpected-token", True),
        ("target=tom", "target=tmo", "undeclared-name", True),
        ("target=tom", "target=", "missing-name", False),
        ("ida @ quay", "ida @ qauy", "undeclared-name", True),
        ("ida @ quay", "ida @", "missing-name", False),
        ("ida @ quay\n  }", "ida @ quay", "unclosed-bracket", False),
        ("ida @ quay\n  }\n}", "ida @ quay\n  }", "unclosed-bracket", False),
        ("ida @ quay\n  }", "ida @ quay\n  }}", "unmatched-brace", False),
        ("ida @ quay", 'ida @ quay dialog(inline="""\n      text: hi\n    )', "unclosed-string", False),
        ("[+Lost]!", "[+Lost]", "unbalanced-wrapper", True),
        ("rule R", "rul R", "unknown-keyword", True),
        ("when:", "wehn:", "unknown-section", True),
        ("when:", "when", "unexpected-token", True),
        ("then:", "", "missing-section", False),
        ("then:", "then", "unexpected-token", True),
        ("[+Lost] )", "[+Lost]", "unclosed-bracket", True),
        ("$c [+Seen]", "$ [+Seen]", "missing-name", False),
        ("$c [+Seen]\n}", "$c [+Seen]", "unclosed-bracket", True),
    ],
)
def test_one_typo_gives_one_diagnostic_and_the_rest_is_still_analysed(correct, wrong, code, fixable):
    text = CLEAN.replace(correct, wrong, 1)
    diagnostic = [entry for entry in list_diagnostics(text) if entry["severity"] != "hint"]
    assert [entry["code"] for entry in diagnostic] == [code]
    assert "Later" in [fired["rule"] for fired in open_story(text).call("eval")["fired"]]
    if fixable:
        assert list_codes(apply_fix(text, diagnostic[0])) == []


def test_a_rule_with_a_syntax_error_does_not_fire():
    text = "char ida" + build_rule("char $c\n    $c [+Bold(]", "$c [+Seen]")
    assert open_story(text).call("eval")["fired"] == []


def test_spans_count_code_points_from_one():
    [diagnostic] = list_diagnostics('char ida\nida [+Says(text="🦊🦊")] [+]')
    assert [diagnostic[key] for key in ("line", "column", "end_line", "end_column")] == [2, 26, 2, 27]


def test_keywords_are_contextual():
    text = (
        "concept resolve\nconcept work\nchar ida\nida -- resolve\nida -> work\nida [+Sees(as=work, from=ida)]"
    )
    links = open_story(text).call("links")["links"]
    assert list_codes(text) == []
    assert [(link["kind"], link["target"]) for link in links][:2] == [("--", "resolve"), ("->", "work")]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.rstrip("\n"),
        lambda text: "\ufeff" + text.rstrip("\n").replace("\n", "\r\n"),
        lambda text: text.replace("zoë @", "zoë\u00a0@"),
        lambda text: text.replace("agent=zoë", unicodedata.normalize("NFD", "agent=zoë")),
    ],
)
def test_line_endings_and_byte_order_marks_do_not_change_the_result(save):
    assert list_codes(save(EVERYTHING)) == []
    assert open_story(save(EVERYTHING)).call("eval") == open_story(EVERYTHING).call("eval")


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000,
        "!" * 5000,
        "a [+T(k=" + "[" * 5000,
        "<<p | " * 5000,
        "scene s {\n" * 5000 + "}" * 5000,
        "rule R { when: " + "not (" * 5000,
        "rule R { when: char $c then: " + "foreach char $p {\n" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_deep_nesting_is_refused(text):
    assert "too-deep" in list_codes(text)
    assert open_story(text).call("eval")["fired"] == []


def test_a_file_over_the_size_limit_is_refused_and_the_next_one_is_served():
    workspace = open_story("a" * (limits.FILE_CHARACTERS + 1))
    with pytest.raises(EngineError, match="limit is 8,000,000") as raised:
        workspace.call("validate")
    assert raised.value.code == "too_large"
    workspace.set_story("story.trl", "// " + "a" * 5_300_000 + "\nchar ida")
    assert workspace.call("validate") == {"diagnostics": []}


def test_text_that_is_not_tropelang_gets_a_bounded_list():
    diagnostic = list_codes("What; is = this?\n" * 5000)
    assert len(diagnostic) == limits.SYNTAX_ERRORS + 1
    assert diagnostic[-1] == "too-many-errors"


def test_the_formatter_gives_canonical_text_and_keeps_comments():
    text = """
        // Ida
        char   ida [ + Bold ],char tom


        scene s{beat 1{ida--tom:"Owes" // why
        evt e[&Warns( agent = ida,target=tom )] dialog(text="Go")
        ! ? ida [- # Calm] ? !}}
        rule R{when: char $c not $c[^Hp<=0] then: $c[^Hp=3]
        // the end
        }"""
    assert open_story(text).call("format")["text"] == (
        "// Ida\nchar ida [+Bold]\nchar tom\n\nscene s {\n  beat 1 {\n"
        '    ida -- tom : "Owes"  // why\n    evt e [&Warns(agent=ida, target=tom)]\n'
        '      dialog(text="Go")\n'
        "    !?ida [-#Calm]?!\n  }\n}\n"
        "rule R {\n  when:\n    char $c\n    not ( $c [^Hp <= 0] )\n"
        "  then:\n    $c [^Hp = 3]\n    // the end\n}\n"
    )


def test_the_formatter_refuses_a_file_that_it_cannot_read():
    with pytest.raises(EngineError, match="line 2"):
        open_story("char ida\nida [+").call("format")


def test_a_declared_arc_may_share_its_line_with_a_rule():
    text = "arc quest rule R { when: arc $a then: $a [+Long] }"
    assert [diagnostic["fact"] for diagnostic in open_story(text).call("eval")["derived"]] == [
        "quest [+Long]"
    ]


def test_a_warning_does_not_hide_an_error_on_its_line():
    assert list_codes("*(a [+A] | a [+B] (...)* as q") == ["unclosed-bracket"]
