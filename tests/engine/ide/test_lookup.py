import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trl_engine.data import get_examples_directory
from trl_engine.errors import EngineError

SIGNAL = (get_examples_directory() / "the_night_signal.trl").read_text()


@pytest.mark.parametrize(
    ("story", "kind", "path", "line"),
    [
        ("\nchar ida\n‸ida -- tom", "char", "story.trl", 2),
        ('import "cast.trl"\ntom‸ -- ida', "char", "cast.trl", 2),
        ('import "ca‸st.trl"', "file", "cast.trl", 1),
        ("rule R {\n when:\n  char $c\n then: $‸c [+X]\n}", "variable", "story.trl", 3),
        ("char Salty\nprop Salty\nida [+‸Salty]", "prop", "story.trl", 2),
    ],
)
def test_a_name_leads_to_its_definition(editor, story, kind, path, line):
    info = editor.open_story(story, cast="\nchar tom").call_method("lookup")["meaning"]
    first = info["definitions"][0]
    assert (info["kind"], first["path"], first["line"]) == (kind, path, line)


def test_a_corpus_tag_names_its_file_and_the_tropes_that_read_it(editor):
    info = editor.open_story("evt e [&Intro‸duces(object=bell)]").call_method("lookup")["meaning"]
    assert info["definitions"][0]["path"] == "trl/prelude.trl"
    assert "Chekhov's Gun" in info["used_by"]


def test_syntax_is_explained_and_a_comment_is_not(editor):
    assert "conflict" in editor.open_story("ida >‸< tom").call_method("lookup")["meaning"]["note"]
    assert editor.open_story("char ida // ‸ida").call_method("lookup")["meaning"] is None
    assert editor.open_story("ida [+Owes(sum ‸= 3)]").call_method("lookup")["meaning"] is None


def test_references_reach_into_imports(editor):
    result = editor.open_story('import "cast.trl"\n‸tom -- ida // tom', cast="char tom").call_method(
        "references"
    )
    assert [(r["path"], r["text"], r["declares"]) for r in result["references"]] == [
        ("story.trl", "tom -- ida // tom", False),
        ("cast.trl", "char tom", True),
    ]


def test_only_tags_that_nothing_defines_are_unresolved(editor):
    editor.open_story("prop Own\nimply Own -> [Implied]\nchar ida [+Protagonist] [+Own] [+Implied] [+Salty]")
    assert [editor.get_text(span) for span in editor.call_method("marks")["unresolved"]] == ["Salty"]
    assert not editor.call_method("marks", line=1, end_line=2)["unresolved"]


def test_folds_leave_the_header_and_the_closing_bracket(editor):
    editor.open_story(
        '// a\n// b\n// c\nscene s {\n  beat 1 { ida }\n  beat 2 {\n    ida dialog(text="}")\n  }\n}'
    )
    assert [editor.get_text(span) for span in editor.call_method("marks")["folds"]] == [
        "\n// b\n// c",
        '\n  beat 1 { ida }\n  beat 2 {\n    ida dialog(text="}")\n  }\n',
        '\n    ida dialog(text="}")\n  ',
    ]


@settings(max_examples=150)
@given(st.integers(0, len(SIGNAL)), st.integers(0, 400))
def test_any_position_in_an_invalid_story_gets_a_result(starter_editor, offset, removed):
    editor = starter_editor.open_story(f"{SIGNAL[:offset]}‸{SIGNAL[offset + removed :]}")
    assert editor.call_method("complete")["column"] <= editor.cursor["column"]
    info = editor.call_method("lookup")["meaning"]
    assert not info or info["line"] <= editor.cursor["line"] <= info["end_line"]
    try:
        assert (
            editor.call_method("rename", new_name="fresh")["count"]
            == editor.call_method("references")["count"]
        )
    except EngineError as error:
        assert error.code in ("not_found", "corpus_name", "syntax_error")
    for method in ("outline", "marks", "graph", "timeline"):
        assert editor.workspace.call(method)
