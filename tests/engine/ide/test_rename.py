import pytest

RULE = 'rule One {\n  when:\n    char $who [+Wise]\n  then:\n    print "$who, $whoever"\n}\n'


@pytest.mark.parametrize(
    "story",
    [
        'char ‸OLD // ida\nOLD -- tom : "ida"\nevt e [&Loves(agent=OLD, target=[OLD, idaho])]',
        "char OLD‸\n*(OLD [+Wise] | tom [+Wise])* as who\nresolve who -> OLD [+Wise]",
        'char tom\ntom -- ‸OLD\n  dialog(inject=[speaker=OLD], text="🙂 {speaker}") OLD @ quay',
        "<<port>>\nchar ‸OLD\n<<port.fever>>\n<<port|OLD>> -- ghost",
        "<<‸OLD>>\nchar tom\n<<OLD.fever : non_canon>>\n<<OLD|tom>> -- ghost",
        "chron ‸OLD ~> later\nscene s @@ OLD { tom }",
        "prop ‸OLD\nimply OLD -> [Wise]\nalias Other -> OLD\nchar tom [+OLD] [+Wants(tag=OLD)]",
        "char ida [+‸OLD]",
        "concept ‸OLD\nimply Wise -> [OLD]\nassoc OLD -> [loyalty]",
        "scene a {\n  beat ‸OLD { tom }\n}\nscene b {\n  beat ida { tom }\n}",
        'rule A {\n when: char ‸$OLD\n then: print "$OLD $idaho" }\nrule B { when: $ida then: $ida [+X] }',
        "rule ‸OLD {\n when: char $c\n then: $c [+ida]\n}",
    ],
)
def test_every_use_changes_and_nothing_else(editor, story):
    changed = editor.open_story(story.replace("OLD", "ida")).apply_rename("vera")
    assert changed == {"story.trl": story.replace("‸", "").replace("OLD", "vera")}


def test_both_spellings_of_an_accent_are_one_name(editor):
    assert editor.open_story("char zo\u00eb\nzoe\u0308 -- tom").apply_rename("ida", symbol="zoe\u0308") == {
        "story.trl": "char ida\nida -- tom"
    }


@pytest.mark.parametrize("example", ["the_last_ferry", "the_night_signal", "the_salt_crown"])
def test_renaming_any_of_the_cast_keeps_the_tropes(editor, example):
    def list_tropes():
        return sorted((entry["rule"], entry["status"]) for entry in editor.call_method("suggest")["tropes"])

    cast = editor.open_example(example).call_method("outline", entries=True)["cast"]
    before = list_tropes()
    for member in (member for member in cast if member["kind"] != "concept"):
        editor.open_story(
            editor.open_example(example).apply_rename("someone_else", symbol=member["name"])["story.trl"]
        )
        assert list_tropes() == before


def test_a_name_from_an_import_changes_in_every_file(editor):
    editor.open_story(
        'import "part.trl"\nida -- tom',
        part='import "cast.trl"\nscene s { ida @ quay }',
        cast="char ida\nchar tom",
        unrelated="char ida",
    )
    assert editor.apply_rename("vera", symbol="ida") == {
        "story.trl": 'import "part.trl"\nvera -- tom',
        "part.trl": 'import "cast.trl"\nscene s { vera @ quay }',
        "cast.trl": "char vera\nchar tom",
    }


def test_only_what_an_import_supplies_is_shared(editor):
    story = 'ref ida from "cast.trl"\nimport "part.trl"\nchar tom\nevt storm'
    editor.open_story(story, cast="char ida\nchar tom", part="scene s { evt storm }")
    assert list(editor.apply_rename("vera", symbol="ida")) == ["story.trl", "cast.trl"]
    assert list(editor.apply_rename("vera", symbol="tom")) == ["story.trl"]
    assert list(editor.apply_rename("vera", symbol="storm")) == ["story.trl"]


@pytest.mark.parametrize(
    ("story", "new_name", "code"),
    [
        ("char ida [+‸Protagonist]", "Lead", "corpus_name"),
        ("char ida [~Fears(target=‸betrayal)]", "treason", "corpus_name"),
        ("char ‸ida\nchar tom", "tom", "name_taken"),
        ("char ‸ida\nida -- tom", "tom", "name_taken"),
        ('import "cast.trl"\nchar ‸ida', "tom", "name_taken"),
        ("char ‸ida", "betrayal", "name_taken"),
        ("char ida [+‸Salty]", "Protagonist", "name_taken"),
        ("scene s {\n  beat ‸1 { a }\n  beat 2 { a }\n}", "2", "name_taken"),
        ("char ‸ida", "ida marsh", "bad_name"),
        ("char ‸ida", "scene", "bad_name"),
        ("char ‸ida", "ida", "bad_name"),
        ("char ‸ida", "", "bad_name"),
        ("char ‸ida\nevt e [&Loves(target=) ida]", "vera", "syntax_error"),
        ("char ida // ‸ida", "vera", "not_found"),
        ("char ida", "vera", "bad_argument"),
    ],
)
def test_an_invalid_rename_raises_its_error_code(editor, story, new_name, code):
    assert editor.open_story(story, cast="char tom").expect_error("rename", new_name=new_name).code == code


def test_a_storys_own_name_may_be_one_that_the_corpus_has_too(editor):
    assert editor.open_story("evt ‸betrayal").apply_rename("coup") == {"story.trl": "evt coup"}


def test_an_ambiguous_name_lists_its_meanings_and_a_line_picks_one(editor):
    editor.open_story(RULE + RULE.replace("One", "Two"))
    error = editor.expect_error("rename", symbol="$who", new_name="sage")
    assert error.code == "ambiguous"
    assert "line 3, column 10" in error.message and "line 9, column 10" in error.message
    assert editor.call_method("rename", symbol="$who", line=9, new_name="sage")["count"] == 2


def test_a_misspelt_name_gets_a_suggestion(editor):
    assert "`nessa`" in editor.open_example().expect_error("rename", symbol="nesa", new_name="vera").message
