import pytest

from trl_engine import limits
from trl_engine.syntax.dialog_yaml import YamlError, parse_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: \"x: \\\"y\\\" # z\"  # note\nb: 'it''s'", {"a": 'x: "y" # z', "b": "it's"}),
        ("a:\n- one\n- k: v\n  l: w\nb: {slot}", {"a": ["one", {"k": "v", "l": "w"}], "b": "{slot}"}),
        ("a: |\n  one\n    two\nb: >-\n  three\n  four", {"a": "one\n  two", "b": "three four"}),
        ('a: [x y, "z, w"]\nb: {k: v, l: [1]}', {"a": ["x y", "z, w"], "b": {"k": "v", "l": ["1"]}}),
        ("---\na: one\n  two # note\n\n# gap\nb:", {"a": "one two", "b": ""}),
        ('a: "x\\x41"', {"a": "xA"}),
        ("a: {b: 1, c}", {"a": {"b": "1", "c": ""}}),
        ("a:\n\tb: c\n---\nd: e\n---", {"a": {"b": "c"}, "d": "e"}),
        ("# only a comment", {}),
    ],
)
def test_mappings_lists_and_scalars_are_parsed(text, value):
    assert parse_yaml(text) == value


def test_bad_yaml_names_its_line():
    with pytest.raises(YamlError, match="line 2"):
        parse_yaml("a: 1\njust words")


@pytest.mark.parametrize(
    "text", ["no", "Yes", "off", "1:30", "010", "1_000", "1.10", "null", "~", "2027-01-08", "<<", "="]
)
def test_a_scalar_is_never_converted_from_text(text):
    assert parse_yaml(f"{text}: {text}") == {text: text}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [1, 2", "line 1: expected ',' or ']'"),
        ('a: b\nc: "open\n\n', "line 2"),
        ("a: b\nc: &anchor d", "line 2: anchors, aliases and tags"),
        ("a:\n  b: c\n d: e", "line 3: check the indent"),
        ("a: *alias", "anchors, aliases and tags"),
        ("a: !!python/name:os.system", "anchors, aliases and tags"),
        ("[a]: b", "a key must be text"),
        ("a: b\nc: \x07", "line 2: the character U.0007"),
        ('a: "\\UFFFFFFFF"', "escape"),
        ("- a\n---\n- b", "line 2: only mappings"),
        ("[" * 100_000, f"more than {limits.NESTING} levels"),
        ("- " * 1000 + "a", f"more than {limits.NESTING} levels"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_or_unsupported_yaml_raises(text, message):
    with pytest.raises(YamlError, match=message):
        parse_yaml(text)
