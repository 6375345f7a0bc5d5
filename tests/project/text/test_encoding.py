import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from troperoom_project.text.encoding import (
    AmbiguousEncodingError,
    NotTextError,
    TextFormat,
    UnencodableTextError,
    decode_bytes,
    encode_text,
)

STORY = "// “Café” – a draft\nchar zoë\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bom"),
    [("utf-8", False), ("utf-8", True), ("utf-16-le", True), ("utf-16-be", True), ("cp1252", False)],
)
def test_a_file_reads_as_clean_text_and_saves_as_it_was(encoding, bom, newline):
    data = ("\ufeff" * bom + STORY.replace("\n", newline)).encode(encoding)
    assert decode_bytes(data, "windows-1252") == (STORY, TextFormat(encoding, bom, newline))
    assert encode_text(*decode_bytes(data, encoding)) == data


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf8_is_never_misread(text):
    assert decode_bytes(text.encode()) == (text, TextFormat())


def test_a_comment_that_names_an_encoding_does_not_choose_it():
    text = "// coding: cp1252\nchar zoë\n"
    assert decode_bytes(text.encode())[0] == text


def test_mixed_line_ends_take_the_commonest():
    assert decode_bytes(b"a\r\nb\r\nc\n") == ("a\nb\nc\n", TextFormat(newline="\r\n"))


def test_text_that_a_legacy_encoding_cannot_store_is_not_converted():
    with pytest.raises(UnencodableTextError, match=r"line 2 has 雪 \(U\+96EA\), which WINDOWS-1252"):
        encode_text("char ida\nchar 雪\n", TextFormat("cp1252", newline="\r\n"))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("label", "codec", "word"),
    [("latin1", "cp1252", "zoë"), ("windows-1251", "cp1251", "Привет"), ("shift_jis", "cp932", "物語")],
)
def test_a_legacy_encoding_is_used_only_when_named(label, codec, word, newline):
    data = f"char ida{newline}// {word}{newline}".encode(codec)
    with pytest.raises(AmbiguousEncodingError, match=r"line 2 has the byte 0x[89A-F][0-9A-F]"):
        decode_bytes(data)
    assert (
        decode_bytes(data, label)
        == decode_bytes(data, codec)
        == (f"char ida\n// {word}\n", TextFormat(codec, False, newline))
    )


@pytest.mark.parametrize("label", ["klingon", "rot13", "replacement"])
def test_an_unknown_encoding_is_refused(label):
    with pytest.raises(NotTextError, match="not a known encoding"):
        decode_bytes(b"char ida", label)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        ("char ida".encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (b"\xef\xbb\xbfcaf\xe9", "damaged"),
        (b"\x81\x8d\x90", "not valid UTF-8"),
    ],
)
def test_what_is_not_text_is_refused_with_its_cause(data, cause):
    with pytest.raises(NotTextError, match=cause):
        decode_bytes(data)
