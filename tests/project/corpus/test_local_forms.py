import json
import subprocess
import sys
import tarfile

import pytest

from tests.project.corpus.samples import (
    PLAIN_FILES,
    SETTINGS,
    SOURCES,
    build_published_files,
    build_tarball,
    get_sources,
    write_files,
)
from troperoom_project.corpus import CorpusError, find_nearest_corpus, load_corpus, model


@pytest.mark.parametrize(
    "source",
    [
        "my corpus",
        "my corpus/trl/",
        "my corpus/trl/tropes",
        "my corpus/trl/tropes/corpus.toml",
        "file://my%20corpus/trl",
        "file://{here}/my%20corpus",
        "dist",
        "dist/corpus.json",
        "dist/manifest.json",
        "plain.tgz",
        "wrapped.tar.gz",
    ],
)
def test_every_form_gives_the_same_corpus(tmp_path, monkeypatch, source):
    write_files(
        tmp_path / "my corpus", {**PLAIN_FILES, "story.trl": "char ida", "trl/._prelude.trl": b"\0\5"}
    )
    write_files(tmp_path, build_published_files(prefix="dist/"))
    wrapped = {f"./small-1.0/{path}": text for path, text in PLAIN_FILES.items()}
    write_files(tmp_path, {"plain.tgz": build_tarball(PLAIN_FILES), "wrapped.tar.gz": build_tarball(wrapped)})
    monkeypatch.chdir(tmp_path)
    corpus = load_corpus(source.format(here=tmp_path))
    assert (corpus.name, corpus.manifest["engine_min"], get_sources(corpus)) == ("small", "0.8.1", SOURCES)
    assert corpus.digest == load_corpus("plain.tgz").digest
    monkeypatch.chdir("/")
    assert load_corpus(corpus.source) == corpus


def test_a_directory_needs_neither_settings_nor_an_index(tmp_path):
    files = {path: text for path, text in SOURCES.items() if path != "trl/tropes/index.trl"}
    corpus = load_corpus(str(write_files(tmp_path / "saga", files)))
    assert (corpus.name, get_sources(corpus)) == ("saga", files)


def test_a_copy_of_trl_under_another_name_loads(tmp_path):
    (write_files(tmp_path, PLAIN_FILES) / "trl").rename(tmp_path / "copy")
    write_files(tmp_path, {"copy/extra/more.trl": "attr More\n"})
    assert get_sources(load_corpus(str(tmp_path / "copy"))) == {
        **SOURCES,
        "trl/extra/more.trl": "attr More\n",
    }


def test_files_saved_by_notepad_give_the_clean_corpus(tmp_path):
    write_files(
        tmp_path, {path: text.replace("\n", "\r\n").encode("utf-16") for path, text in PLAIN_FILES.items()}
    )
    assert get_sources(load_corpus(str(tmp_path))) == SOURCES


def test_the_digest_depends_on_the_text(tmp_path):
    before = load_corpus(str(write_files(tmp_path, PLAIN_FILES))).digest
    assert load_corpus(str(write_files(tmp_path, {"trl/prelude.trl": "attr Other\n"}))).digest != before


def build_link_member(name, to):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = tarfile.SYMTYPE, to
    return member


@pytest.mark.parametrize(
    ("files", "source", "cause"),
    [
        ({}, "absent", "does not exist"),
        ({"notes.txt": "x"}, ".", "no trl/ folder"),
        ({"story.trl": "char ida"}, "story.trl", "is not a corpus"),
        ({"trl/readme.md": "x"}, ".", "no .trl files"),
        ({"c.zip": b"PK\3\4\0"}, "c.zip", "zip file"),
        ({"corpus.trlb": b"\0"}, "corpus.trlb", "corpus.json"),
        ({**PLAIN_FILES, "trl/prelude.trl": b"\0\1"}, ".", "trl/prelude.trl cannot be read"),
        ({**PLAIN_FILES, model.SETTINGS: "name = “small”"}, ".", "curly quotes"),
        ({**PLAIN_FILES, model.SETTINGS: 'name =\u00a0"small"'}, ".", "no-break space"),
        ({**PLAIN_FILES, model.SETTINGS: "engine_min = 0.8"}, ".", "engine_min must be text"),
        ({**PLAIN_FILES, model.SETTINGS: 'engine_min = "new"'}, ".", "must be a version"),
        ({**PLAIN_FILES, model.SETTINGS: 'tropes = "../up"'}, ".", "outside the corpus"),
        ({**PLAIN_FILES, model.SETTINGS: 'tropes = "trl/trops"'}, ".", "no such folder"),
        ({**build_published_files(), "corpus.json": "[]"}, "corpus.json", "sha256"),
        ({**build_published_files(), "corpus.json": "[]"}, "manifest.json", "sha256"),
        (build_published_files(bundle="../other.json"), "manifest.json", "outside the corpus"),
        (build_published_files({"trl/../../x.trl": ""}), "corpus.json", "outside trl/"),
        ({"corpus.json": json.dumps([{"path": "trl/a.trl"}])}, "corpus.json", "entry 1"),
        ({"corpus.json": "[{"}, "corpus.json", "not valid JSON"),
        ({"corpus.json": "[" * 100_000}, "corpus.json", "recursion"),
        ({"c.tgz": build_tarball(PLAIN_FILES)[:-30]}, "c.tgz", "not a whole tarball"),
        ({"c.tgz": build_tarball({"readme.trl": ""})}, "c.tgz", "no trl/ folder"),
        ({"c.tgz": build_tarball({**PLAIN_FILES, "trl/../../x.trl": ""})}, "c.tgz", "outside the archive"),
        ({"c.tgz": build_tarball({**PLAIN_FILES, "/trl/x.trl": ""})}, "c.tgz", "outside the archive"),
        (
            {"c.tgz": build_tarball(PLAIN_FILES, build_link_member("trl/x.trl", "../../diary.txt"))},
            "c.tgz",
            "is a link",
        ),
        ({}, "ftp://127.0.0.1/corpus", "give a path"),
        ({}, " ", "No corpus was named"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_corpus_is_refused_with_its_cause(tmp_path, monkeypatch, files, source, cause):
    monkeypatch.chdir(write_files(tmp_path, files))
    with pytest.raises(CorpusError, match=cause):
        load_corpus(source)


@pytest.mark.parametrize(("name", "target"), [("trl/x.trl", "private/diary.trl"), ("trl/more", "private")])
def test_a_link_cannot_reach_outside_the_corpus(tmp_path, name, target):
    write_files(tmp_path, {**PLAIN_FILES, "private/diary.trl": "dear diary"})
    (tmp_path / name).symlink_to(tmp_path / target)
    with pytest.raises(CorpusError, match="leads outside the corpus"):
        load_corpus(str(tmp_path))


def test_the_corpus_itself_may_be_a_link(tmp_path):
    write_files(tmp_path / "library", PLAIN_FILES)
    (tmp_path / "trl").symlink_to(tmp_path / "library/trl")
    assert get_sources(load_corpus(str(tmp_path))) == SOURCES


@pytest.mark.parametrize("source", [".", "c.tgz", "dist/corpus.json"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 50), ("MAX_FILES", 3)])
def test_a_corpus_past_a_limit_is_refused(tmp_path, monkeypatch, source, limit, value):
    monkeypatch.chdir(
        write_files(
            tmp_path, {**SOURCES, "c.tgz": build_tarball(SOURCES), **build_published_files(prefix="dist/")}
        )
    )
    monkeypatch.setattr(model, limit, value)
    with pytest.raises(CorpusError, match="the limit"):
        load_corpus(source)


def test_the_nearest_corpus_is_found_past_a_directory_of_stories(tmp_path):
    write_files(tmp_path / "saga", {**PLAIN_FILES, "drafts/trl/one.trl": ""})
    assert find_nearest_corpus(tmp_path / "saga/drafts/trl/one.trl") == tmp_path / "saga/trl"
    assert find_nearest_corpus(tmp_path / "saga") == tmp_path / "saga/trl"
    assert find_nearest_corpus(tmp_path / "elsewhere.trl") is None


def test_loading_a_directory_imports_no_server_engine_or_http_client(tmp_path):
    write_files(tmp_path, {**SOURCES, model.SETTINGS: SETTINGS})
    script = "import sys, troperoom_project.corpus as c; c.load_corpus(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"starlette", "trl_engine", "httpx2", "pydantic"} & set(modules)


def test_the_standard_corpus_loads_whole(standard_corpus):
    on_disk = {path.relative_to(standard_corpus).as_posix() for path in standard_corpus.glob("trl/**/*.trl")}
    assert set(get_sources(load_corpus(str(standard_corpus)))) == on_disk
