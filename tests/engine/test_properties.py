import re
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.engine.stories import EVERYTHING, build_rule, build_scene, evaluate_story, open_story
from trl_engine import EngineError
from trl_engine.syntax.dialog_yaml import YamlError, parse_yaml
from trl_engine.syntax.lexer import tokenize
from trl_engine.syntax.source import Source
from trl_engine.syntax.tree import strip_positions

quick = settings(derandomize=True, deadline=None, database=None, max_examples=120)
TOKENS = tokenize(EVERYTHING)
WORDS = [*sorted(set(TOKENS.texts)), "\n", '"', '"""', "//", "$", "“", "future", "import", "before"]
soup = st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)
splices = st.tuples(st.integers(0, len(TOKENS.starts) - 1), st.integers(0, 12), st.sampled_from(WORDS))
ANALYSES = ("validate", "eval", "suggest", "drams", "symbols", "links", "report", "needs")


def apply_splices(text, splice):
    token, removed, inserted = splice
    offset = TOKENS.starts[token]
    return f"{text[:offset]}{inserted} {text[offset + removed :]}"


def check_formatting(text):
    printed = open_story(text).call("format")["text"]
    trees = [
        strip_positions([entry for _, entry in Source("", variant).iter_statements()])
        for variant in (text, printed)
    ]
    comments = [re.findall(r"//.*\S", "\n".join(tokenize(variant).gaps)) for variant in (text, printed)]
    assert trees[0] == trees[1]
    assert comments[0] == comments[1]
    assert open_story(printed).call("format")["text"] == printed


@settings(quick, max_examples=300)
@given(st.text() | soup | splices.map(lambda splice: apply_splices(EVERYTHING, splice)))
def test_no_text_crashes_an_analysis_and_spans_lie_inside_it(text):
    story = open_story("")
    story.set_story("story.trl", text)
    for method in ANALYSES:
        story.call(method)
    lines = story.get_story().source.lines
    for entry in story.call("validate")["diagnostics"]:
        assert 1 <= entry["line"] <= entry["end_line"] <= len(lines)
        assert 1 <= entry["end_column"] <= len(lines[entry["end_line"] - 1]) + 1
    with suppress(EngineError):
        story.call("query", {"pattern": text})
    with suppress(EngineError):
        check_formatting(story.get_story().source.text)


@quick
@given(st.text(alphabet="ab :-#[]{},\"'|>\n\\"))
def test_no_text_crashes_the_yaml_reader(text):
    with suppress(YamlError):
        assert isinstance(parse_yaml(text), str | list | dict)


@quick
@given(
    st.dictionaries(st.integers(0, len(TOKENS.starts) - 1), st.sampled_from([" ", "\n", "\n\n\t", " // c\n"]))
)
def test_formatting_keeps_meaning_and_comments_and_is_idempotent(gaps):
    text = EVERYTHING
    for token in sorted(gaps, reverse=True):
        text = text[: TOKENS.starts[token]] + gaps[token] + text[TOKENS.starts[token] :]
    if not any(entry["severity"] == "error" for entry in Source("", text).syntax_diagnostics):
        check_formatting(text)


@settings(quick, max_examples=50)
@given(st.lists(splices, min_size=1, max_size=3))
def test_answers_after_edits_equal_answers_from_scratch(edits):
    story, text = open_story(EVERYTHING), EVERYTHING
    for edit in edits:
        story.call("validate"), story.call("eval")
        text = apply_splices(text, edit)
        story.set_story("story.trl", text)
    fresh = open_story("")
    fresh.set_story("story.trl", text)
    assert [story.call(method) for method in ANALYSES] == [fresh.call(method) for method in ANALYSES]


PARTS = ["scene s {", "beat 1 {", "beat", "{", "}", "\n", "\n", '"', '"""', " ", "//", "char a", "inline="]
parts = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


@settings(quick, max_examples=200)
@given(parts, parts, parts, parts)
@example('"""\nbeat 1 {\nbeat 1 {\nbeat 1 {\n', "", '"""', "\nbeat 1 {")
def test_incremental_parsing_gives_the_blocks_of_a_full_parse(head, old, new, tail):
    def summarise_source(source):
        return [(block.first_line, block.parsed.text) for block in source.blocks], source.syntax_diagnostics

    earlier = Source("", head + old + tail)
    summarise_source(earlier)
    assert summarise_source(Source("", head + new + tail, earlier)) == summarise_source(
        Source("", head + new + tail)
    )


NODES = "abc"
changes = st.tuples(
    st.sampled_from(NODES),
    st.sampled_from(["[+P]", "[-P]", "[+Q]", "[-Q]", ">", "!>"]),
    st.sampled_from(NODES),
)


@quick
@given(st.lists(st.lists(changes, max_size=4), max_size=6))
def test_incremental_matching_equals_a_full_search_at_each_beat(story):
    tags, edges, expected = set(), set(), {}
    for number, beat in enumerate(story, 1):
        for a, change, b in beat:
            held, fact = (edges, (a, b)) if change.endswith(">") else (tags, (a, change[2]))
            (held.discard if change in ("!>", "[-P]", "[-Q]") else held.add)(fact)
        for x, y in edges:
            blocked = any((y, z) in edges and (z, "Q") in tags for z in NODES)
            if (x, "P") in tags and not blocked and sum((z, y) in edges for z in NODES) < 3:
                expected.setdefault((x, y), f"s.{number}")
    bodies = [
        "\n".join(f"{a} {change} {b * change.endswith('>')}" for a, change, b in beat) for beat in story
    ]
    when = "$x [+P]  $x > $y  not ( $y > $z  $z [+Q] )  count( $w > $y ) < 3"
    fired = evaluate_story(build_scene(*bodies) + build_rule(when, "$x [+Seen]"))["fired"]
    assert {(entry["bindings"]["x"], entry["bindings"]["y"]): entry["at"] for entry in fired} == expected


edges = st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde")), min_size=8, max_size=12)
runs = st.tuples(st.sampled_from(["{} -> {}", "?{} -> {}?", "{} > {}", "{} !> {}", "{} [+Led]"]), edges)


@settings(quick, max_examples=40)
@given(st.lists(runs, min_size=1, max_size=4))
def test_adding_facts_in_bulk_equals_adding_them_one_by_one(story):
    def analyse_story(more_facts, more_actions):
        bodies = ["\n".join(form.format(*pair) + more_facts for pair in pairs) for form, pairs in story]
        rules = [("$x -> $y", "$x > $y"), ("$x > $y  $y -> $z  not ( $z [+Led] )", "?$x > $z?  $y [+Led]")]
        written = [
            build_rule(when, then + more_actions, f"R{offset}") for offset, (when, then) in enumerate(rules)
        ]
        workspace = open_story(build_scene(*bodies) + "".join(written))
        result, latent = workspace.call("eval"), workspace.call("query", {"pattern": "?$x > $y?"})["matches"]
        facts = [(entry["fact"], entry["at"], entry["ended"]) for entry in result["derived"]]
        entry = result["fired"], facts, [(variant["bindings"], variant["because"][0]) for variant in latent]
        return [sorted(map(repr, variant)) for variant in entry], workspace.call("drams")

    # A removal breaks up a run of statements, and keeps a rule from firing for all matches at once.
    assert analyse_story("", "") == analyse_story("  z [-Absent]", "  $x [-Absent]")
