import json
import subprocess
import sys
from pathlib import Path

import pytest

from trl_engine import EngineError, Workspace
from trl_engine.data import get_starter_corpus_directory
from troperoom.story_files import read_story, rewrite_story
from troperoom_project.corpus import load_corpus

BROKEN = "char zoë\nscene quay { beat 1 { zoë [+] } }\n"


def list_confirmed(result):
    return {t["name"] for t in json.loads(result.stdout)["tropes"] if t["status"] == "confirmed"}


@pytest.mark.parametrize(
    ("command", "args", "output"),
    [
        ("validate", {}, "ferry.trl: ok"),
        ("suggest", {}, "| evt ringing [&Uses(agent=nessa, object=fog_bell)]"),
        ("eval", {}, "nessa [+Called]"),
        ("drams", {}, "Facts that no trope uses"),
        ("shape", {}, "conf 1.00  CallToAdventure"),
        ("symbols", {}, "A cracked brass fog bell"),
        ("links", {}, "Respects"),
        ("report", {}, "trl/prelude.trl"),
        ("format", {}, "// The Marigold\nset ferry [+Familiar]\n"),
        ("explain", {"trope": "the_duel"}, "missing"),
        ("describe", {"token": "fog_bell"}, "PendingPayoff"),
        ("query", {"pattern": "char $c [+Called]"}, "$c = nessa"),
    ],
)
def test_a_command_shows_the_engines_answer_as_text_or_json(run, command, args, output):
    corpus = load_corpus(str(get_starter_corpus_directory()))
    workspace = Workspace()
    workspace.load_corpus(corpus.files, corpus.manifest)
    workspace.set_story("ferry.trl", Path("ferry.trl").read_text(encoding="utf-8"))
    as_json = run(command, "ferry.trl", *args.values(), "--json")
    assert json.loads(as_json.stdout) == workspace.call(command, args)
    assert output in run(command, "ferry.trl", *args.values()).stdout


def test_shape_why_names_the_fact_behind_each_condition(run):
    assert "&Calls(agent=pim, target=nessa)" in run("shape", "ferry.trl", "--why").stdout


def test_a_query_can_look_back_to_a_beat(run):
    def count_matches(*args):
        return json.loads(run("query", "ferry.trl", "$c [+Imperiled]", "--json", *args).stdout)["count"]

    assert (count_matches("--as-of", "the_knock"), count_matches()) == (1, 0)


def test_an_error_is_underlined_in_its_line(run):
    lines = run("validate", "-", input="\tchar 雪 [+Wise] §\n", status=1).stdout.splitlines()
    assert lines[0].startswith("<stdin>:1:17: error: ")
    assert lines[1:3] == ["     1 |   char 雪 [+Wise] §", "       |                   ^"]


def test_a_long_line_is_quoted_around_the_error(run):
    lines = run("validate", "-", input=f"char {'a' * 5000} §\n", status=1).stdout.splitlines()
    assert lines[1].index("§") == lines[2].index("^") < 120


def test_each_file_has_one_json_line_and_a_bad_one_stops_no_other(run):
    Path("broken.trl").write_text(BROKEN, encoding="utf-8")
    Path("picture.trl").write_bytes(b"\x89PNG\0\0")
    result = run("validate", "gone.trl", "picture.trl", "broken.trl", "ferry.trl", "--json", status=2)
    gone, picture, broken, ferry = map(json.loads, result.stdout.splitlines())
    assert (gone["error"]["code"], picture["error"]["code"]) == ("unreadable", "not_text")
    assert (broken["diagnostics"][0]["line"], ferry["diagnostics"]) == (2, [])
    assert "gone.trl" in result.stderr


def test_analysing_a_broken_story_says_that_part_was_left_out(run):
    assert "<stdin>:2" in run("suggest", "-", input=BROKEN).stderr


def test_eval_says_how_many_firings_it_does_not_list(run, monkeypatch):
    monkeypatch.setattr("trl_engine.limits.STORED_REPEATS", 5)
    cast = "".join(f"char c{number}\n" for number in range(10))
    story = cast + 'rule Crowd { when: char $a char $b then: $a [+Met] print "$a" }\n'
    [omitted] = json.loads(run("eval", "-", "--json", input=story).stdout)["omitted"]
    assert f"Crowd: {omitted['firings']} more firings added nothing" in run("eval", "-", input=story).stdout


def test_a_misspelt_trope_gives_candidates(run):
    assert "chekhov" in run("explain", "ferry.trl", "checkovs gun", status=2).stderr.lower()


@pytest.mark.parametrize("command", ["validate", "symbols", "drams", "eval"])
def test_a_story_cannot_write_markup_or_escapes(run, command):
    text = "[bold]\x1b]0;title\x07\x9b2J\u202e"
    story = f'// {text}\nchar a [+Alias(name="{text}")] §\nrule R {{ when: char $c then: print "{text}" }}\n'
    result = run(command, "-", input=story, status=int(command == "validate"))
    assert "[bold]" in result.stdout
    assert not set(result.output) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_story_saved_by_notepad_gives_the_clean_result(run, encoding):
    options = ["--encoding", encoding] if encoding == "cp1252" else []
    text = Path("ferry.trl").read_text(encoding="utf-8").replace("nessa", "zoë")
    Path("saved.trl").write_text(text.rstrip(), encoding=encoding, newline="\r\n")
    assert (
        run("suggest", "saved.trl", "--json", *options).stdout
        == run("suggest", "-", "--json", input=text).stdout
    )


def test_imports_are_read_from_beside_the_story_and_from_the_working_directory(run):
    Path("book").mkdir()
    Path("cast.trl").write_text("char ida [+Protagonist] [+OrdinaryWorld]\n")
    Path("book/extras.trl").write_text('import "../cast.trl"\nchar herald\n')
    Path("book/one.trl").write_text('import "extras.trl"\nevt news [&Calls(agent=herald, target=ida)]\n')
    assert list_confirmed(run("suggest", "book/one.trl", "--json")) == {"Call to Adventure"}


def test_the_nearest_corpus_is_used_unless_one_is_named(run, own_corpus):
    trope = own_corpus / "tropes/arc/growth/call_to_adventure.trl"
    trope.write_text(trope.read_text().replace("Call to Adventure", "The House Call"))
    assert "The House Call" in list_confirmed(run("suggest", "ferry.trl", "--json"))
    named = run("suggest", "ferry.trl", "--json", "--corpus", get_starter_corpus_directory().as_uri())
    assert "Call to Adventure" in list_confirmed(named)


def test_a_corpus_for_a_newer_engine_is_refused(run, own_corpus):
    (own_corpus / "tropes/corpus.toml").write_text('engine_min = "99.0.0"')
    assert "99.0.0" in run("suggest", "ferry.trl", status=2).stderr


def test_format_rewrites_a_file_in_its_own_encoding(run):
    story = Path("untidy.trl")
    story.write_bytes("char   zoë // née\r\n".encode("cp1252"))
    arguments = ("format", story, "--encoding", "windows-1252")
    tidy = run(*arguments).stdout
    run(*arguments, "--check", status=1)
    run(*arguments, "--write")
    assert story.read_bytes() == tidy.replace("\n", "\r\n").encode("cp1252")
    run(*arguments, "--check")


@pytest.mark.parametrize("command", [["validate"], ["format", "--write"], ["play"], ["play", "--auto"]])
def test_an_ambiguous_encoding_must_be_named(run, command):
    data = "char ida\nscene quay {\n  beat 1 {\n    // Привет\n  }\n}\n".encode("cp1251")
    Path("russian.trl").write_bytes(data)
    message = " ".join(run(*command, "russian.trl", status=2).stderr.split())
    assert "line 4 has the byte 0xCF" in message
    assert "--encoding" in message
    assert Path("russian.trl").read_bytes() == data
    run(*command, "russian.trl", "--encoding", "windows-1251")
    assert "Привет" in Path("russian.trl").read_text("cp1251")
    assert "klingon" in run(*command, "russian.trl", "--encoding", "klingon", status=2).stderr


def test_an_import_that_cannot_be_decoded_is_not_reported_as_missing(run):
    Path("cast.trl").write_bytes("char zoë\n".encode("cp1252"))
    Path("main.trl").write_text('import "cast.trl"\nchar née\nzoë -- née\n', encoding="utf-8")
    result = run("validate", "main.trl", status=2)
    assert "line 1 has the byte 0xEB" in " ".join(result.stderr.split())
    assert "Cannot find" not in result.output
    assert "Ã" not in run("symbols", "main.trl", "--encoding", "windows-1252").stdout


def test_an_import_is_found_in_another_unicode_normalisation(run):
    Path("zoe\u0308.trl").write_text("char ida\n")
    Path("main.trl").write_text('import "zo\u00eb.trl"\n', encoding="utf-8")
    assert "Cannot find" not in run("validate", "main.trl").output


def test_format_keeps_hard_links_together(run):
    Path("untidy.trl").write_text("char   ida\n")
    Path("link.trl").hardlink_to("untidy.trl")
    run("format", "untidy.trl", "--write")
    assert Path("link.trl").read_text() == "char ida\n"


def test_format_does_not_overwrite_a_change_made_since_it_read_the_file(tmp_path):
    (path := tmp_path / "untidy.trl").write_text("char   ida\n")
    story = read_story(path)
    path.write_text("char   ida\nchar tomas\n")
    with pytest.raises(EngineError, match="Another program is changing"):
        rewrite_story(story, "char ida\n")
    assert path.read_text() == "char   ida\nchar tomas\n"


def test_format_leaves_a_broken_file_alone(run):
    Path("broken.trl").write_text(BROKEN, encoding="utf-8")
    assert "line 2" in run("format", "broken.trl", "--write", status=1).stderr
    assert Path("broken.trl").read_text(encoding="utf-8") == BROKEN


def test_starting_the_command_line_imports_no_engine_loader_or_rich():
    script = "import sys, troperoom.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"trl_engine", "troperoom_relay", "rich.console"} & set(modules)


def test_validate_imports_neither_the_relay_nor_the_mcp_client(tmp_path):
    (story := tmp_path / "story.trl").write_text("char ida\n")
    command = [sys.executable, "-X", "importtime", "-m", "troperoom", "validate", story]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in import_log.splitlines()}
    assert "trl_engine" in packages
    assert not {"troperoom_relay", "troperoom_mcp", "troperoom_agent"} & packages


def test_a_real_story_is_read_against_the_standard_corpus(run, standard_corpus):
    story = standard_corpus / "narratives/bill_and_ted.trl"
    run("validate", story)
    assert "Call to Adventure" in list_confirmed(run("suggest", story, "--json"))
