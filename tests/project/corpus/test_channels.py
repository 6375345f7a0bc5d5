"""Channels, registries and the choice of a version."""

import json

import pytest

from tests.project.corpus.hosts import Release, build_static_pages, build_worker_pages
from tests.project.corpus.samples import SOURCES, get_sources, write_files
from trl_engine import LANGUAGE_LEVEL
from troperoom_project.corpus import CorpusError, load_corpus
from troperoom_project.corpus.manifest import SUPPORTED_LANGUAGE_LEVEL
from troperoom_relay.settings import Settings

CHANNEL_PATHS = [
    "small/resolve?channel=stable",
    "channels/small.stable.json",
    "small/",
    "small",
    "registry.json",
    "",
]
TOO_NEW = "99.0.0"


def load_version(source):
    corpus = load_corpus(source)
    assert get_sources(corpus) == SOURCES
    return corpus.manifest["version"]


def test_the_supported_language_level_is_the_engines():
    assert SUPPORTED_LANGUAGE_LEVEL == LANGUAGE_LEVEL


@pytest.mark.parametrize("path", [*CHANNEL_PATHS, "small/versions.json"])
def test_the_main_host_gives_the_stable_version(host, path):
    host.pages = build_worker_pages([Release("1.1.0"), Release("1.0.0")], stable="1.0.0", beta="1.1.0")
    assert load_version(host.url + path) == "1.0.0"
    assert load_corpus(host.url + path).skipped_version is None
    assert load_version(host.url + "small/resolve?channel=beta") == "1.1.0"


def test_a_manifest_without_a_bundle_key_means_corpus_json(host):
    host.pages["small/resolve?channel=stable"] = json.dumps({"id": "small", "version": "1.0.0"})
    assert load_version(host.url + "small/resolve?channel=stable") == "1.0.0"


@pytest.mark.parametrize("missing_status", [404, 403])
@pytest.mark.parametrize("prefix", ["", "fork/"])
@pytest.mark.parametrize("path", ["", "registry.json", "channels/small.stable.json", "small/"])
def test_a_static_fork_loads(host, missing_status, prefix, path):
    host.pages = {prefix + name: page for name, page in build_static_pages([Release("1.0.0")]).items()}
    host.missing_status = missing_status
    assert load_version(host.url + prefix + path) == "1.0.0"


@pytest.mark.parametrize("prefix", ["", "fork/", "fork.v2/"])
@pytest.mark.parametrize("has_home_page", [False, True])
def test_a_root_needs_no_trailing_slash(host, prefix, has_home_page):
    host.pages = {prefix + name: page for name, page in build_static_pages([Release("1.0.0")]).items()}
    if has_home_page:
        host.pages |= {prefix.rstrip("/"): (301, f"/{prefix}")} | {prefix: "<!doctype html>"}
    assert load_version((host.url + prefix).rstrip("/")) == "1.0.0"


@pytest.mark.parametrize("path", ["", "registry.json", "channels/small.stable.json"])
def test_a_local_copy_of_a_host_loads(tmp_path, path):
    write_files(tmp_path, build_static_pages([Release("1.0.0")]))
    assert load_version(str(tmp_path / path)) == "1.0.0"


def test_a_registry_of_several_gives_the_standard_corpus_or_lists_the_addresses(host):
    host.pages = build_static_pages([Release("2.0.0")], "standard") | build_static_pages([Release("1.0.0")])
    corpora = [{"id": name, "channels": ["stable"]} for name in ("small", "standard")]
    host.pages["registry.json"] = json.dumps({"corpora": corpora})
    assert load_version(host.url) == "2.0.0"
    corpora[1] = {"id": "noir", "channels": {"beta": "0.1.0"}}
    host.pages["registry.json"] = json.dumps({"corpora": corpora})
    with pytest.raises(CorpusError, match=r"channels/small\.stable\.json, .*channels/noir\.beta\.json"):
        load_corpus(host.url + "registry.json")


@pytest.mark.parametrize("corpora", [[], None, [7], [{"id": "../up", "channels": ["stable"]}]])
def test_a_malformed_registry_is_named(host, corpora):
    host.pages["registry.json"] = json.dumps({"corpora": corpora})
    with pytest.raises(CorpusError, match=r"registry\.json is not a valid registry: corpora"):
        load_corpus(host.url + "registry.json")


def test_a_missing_bundle_is_named_when_the_root_was_given(host):
    host.pages = build_static_pages([Release("1.0.0")])
    del host.pages["small/1.0.0/corpus.json"]
    with pytest.raises(CorpusError, match=r"small/1\.0\.0/corpus\.json answered 404"):
        load_corpus(host.url)


@pytest.mark.parametrize("path", CHANNEL_PATHS)
def test_a_channel_falls_back_to_the_newest_usable_version(host, path):
    releases = [
        Release("1.13.0"),
        Release("1.12.0", TOO_NEW),
        Release("1.11.0", yanked=True),
        Release("1.10.0", LANGUAGE_LEVEL),
        Release("1.9.0"),
    ]
    host.pages = build_worker_pages(releases, stable="1.12.0")
    corpus = load_corpus(host.url + path)
    assert (corpus.manifest["version"], corpus.skipped_version) == ("1.10.0", "1.12.0")


def test_a_yanked_stable_version_is_skipped_and_so_is_a_prerelease(host):
    host.pages = build_worker_pages([Release("1.1.0", yanked=True), Release("1.1.0-rc.1"), Release("1.0.0")])
    assert load_version(host.url + "small/") == "1.0.0"


def test_the_version_list_may_be_a_bare_array(host):
    host.pages = build_worker_pages([Release("2.0.0", TOO_NEW), Release("1.0.0")])
    host.pages["small/versions.json"] = json.dumps(json.loads(host.pages["small/versions.json"])["versions"])
    assert load_version(host.url + "small/") == "1.0.0"


def test_an_exact_version_is_never_replaced(host):
    host.pages = build_worker_pages([Release("2.0.0", TOO_NEW), Release("1.0.0")])
    assert load_version(host.url + "small/2.0.0/") == "2.0.0"


@pytest.mark.parametrize("version_list", [(503, ""), "<html>", '{"versions": [{"version": "../x"}]}'])
def test_a_broken_version_list_matters_only_when_it_is_needed(host, version_list):
    host.pages = build_worker_pages(
        [Release("2.0.0", TOO_NEW), Release("1.0.0")], stable="1.0.0", beta="2.0.0"
    )
    host.pages["small/versions.json"] = version_list
    assert load_version(host.url + "small/") == "1.0.0"
    with pytest.raises(CorpusError, match=r"engine_min 99\.0\.0.*versions\.json"):
        load_corpus(host.url + "small/resolve?channel=beta")


@pytest.mark.parametrize("build_pages", [build_worker_pages, build_static_pages])
def test_without_a_usable_version_both_levels_are_named(host, build_pages):
    host.pages = build_pages([Release("2.0.0", TOO_NEW), Release("1.0.0", yanked=True)])
    with pytest.raises(CorpusError, match=rf"engine_min 99\.0\.0.*TropeLang {LANGUAGE_LEVEL}"):
        load_corpus(host.url)


@pytest.mark.parametrize(
    "address", ["corpus.example", "file:///srv/corpus", "https://me:secret@corpus.example/"]
)
def test_the_standard_address_must_be_a_public_web_address(address):
    with pytest.raises(ValueError, match="give an http:// or https:// address"):
        Settings(standard_corpus=address)
