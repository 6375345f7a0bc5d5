import json

import pytest

from tests.project.corpus.samples import (
    PLAIN_FILES,
    SOURCES,
    build_published_files,
    build_tarball,
    get_sources,
    write_files,
)
from troperoom_project.corpus import CorpusError, load_corpus, model

RESOLVE = "small/resolve?channel=stable"


@pytest.mark.parametrize(
    "path",
    [
        "small/1.0.0/corpus.json",
        "small/1.0.0/manifest.json",
        "small/1.0.0/",
        "small.tgz",
        "trl/tropes/corpus.toml",
        "trl",
        "",
    ],
)
def test_every_form_loads_from_an_address(host, path):
    corpus = load_corpus(host.url + path)
    assert (corpus.name, corpus.manifest["engine_min"], get_sources(corpus)) == ("small", "0.8.1", SOURCES)


@pytest.mark.parametrize("path", [RESOLVE, "small/"])
@pytest.mark.parametrize(
    "answer",
    [
        (302, "/small/1.0.0/manifest.json"),
        (302, "/small/1.0.0/corpus.json"),
        (302, "/channels/small.stable.json"),
        json.dumps({"manifest": "/small/1.0.0/manifest.json"}),
        json.dumps({"manifest": "1.0.0/manifest.json"}),
    ],
)
def test_a_channel_may_also_be_a_redirect_or_a_relative_pointer(host, path, answer):
    channel = {"id": "small", "channel": "stable", "manifest": "small/1.0.0/manifest.json"}
    host.pages |= {RESOLVE: answer, "channels/small.stable.json": json.dumps(channel)}
    assert get_sources(load_corpus(host.url + path)) == SOURCES


def test_a_local_layer_may_have_a_hosted_base(host, tmp_path):
    write_files(tmp_path, {"corpus.toml": f'base = "{host.url}small.tgz"', "trl/tropes/feud.trl": ""})
    assert set(get_sources(load_corpus(str(tmp_path)))) == {*SOURCES, "trl/tropes/feud.trl"}


@pytest.mark.parametrize("spelling", ["file://{}", "FILE://{}", "file:{}", "{}"])
@pytest.mark.parametrize("form", ["layer.tgz", "layer/corpus.toml", "layer/manifest.json", "channel.json"])
def test_a_hosted_corpus_cannot_name_a_local_one(host, tmp_path, spelling, form):
    local = spelling.format(
        write_files(tmp_path, {**PLAIN_FILES, **build_published_files()}) / "manifest.json"
    )
    own = {"trl/tropes/index.trl": ""}
    host.pages |= {
        "layer.tgz": build_tarball({**own, model.SETTINGS: f'base = "{local}"'}),
        "layer/corpus.toml": f'base = "{local}"',
        "layer/trl/tropes/index.trl": "",
        "channel.json": json.dumps({"manifest": local}),
        **build_published_files(own, prefix="layer/", base=local),
    }
    with pytest.raises(CorpusError, match=r"cannot use local files|answered 404"):
        load_corpus(host.url + form)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, ""), "answered 404"),
        ((503, ""), "answered 503"),
        ((302, "/small/1.0.0/corpus.json"), "redirects"),
        ("[]", "sha256"),
    ],
)
def test_a_failed_download_names_its_cause(host, page, cause):
    host.pages["small/1.0.0/corpus.json"] = page
    with pytest.raises(CorpusError, match=cause):
        load_corpus(host.url + "small/1.0.0/manifest.json")


def test_a_web_page_is_not_a_corpus(host):
    host.pages["about"] = "<!doctype html><title>About</title>"
    with pytest.raises(CorpusError, match="is not a corpus"):
        load_corpus(host.url + "about")


def test_a_download_stops_at_the_size_limit(host, monkeypatch):
    monkeypatch.setattr(model, "MAX_BYTES", 100)
    with pytest.raises(CorpusError, match=r"small\.tgz is larger"):
        load_corpus(host.url + "small.tgz")


@pytest.mark.parametrize("path", ["moved", "layer.tgz"])
def test_the_callers_check_sees_redirects_and_bases(host, path):
    def check_address(address):
        if address.endswith("small.tgz"):
            raise CorpusError("not on the list")

    host.pages |= {
        "moved": (302, "/small.tgz"),
        "layer.tgz": build_tarball({model.SETTINGS: 'base = "small.tgz"'}),
    }
    with pytest.raises(CorpusError, match="not on the list"):
        load_corpus(host.url + path, check_address)
