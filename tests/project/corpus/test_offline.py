"""The last good copy of a corpus, in the loader, the command line and the relay."""

import pytest

from tests.project.corpus.hosts import Release, build_static_pages, build_worker_pages
from tests.project.corpus.samples import SOURCES, build_published_files, get_sources, write_files
from tests.support.forked import run_forked
from tests.support.waiting import wait_until
from troperoom_project.corpus import CorpusError, cache, load_corpus
from troperoom_project.corpus.model import AddressNotAllowedError

RESOLVE = "small/resolve?channel=stable"
NEWER_SOURCES = SOURCES | {"trl/tropes/arc/feud.trl": "// @trope Feud\n"}


def get_corpus(relay, entry):
    return relay.anonymous.get("/api/corpus", headers={"authorization": f"Bearer {entry['ticket']}"}).json()


def test_the_last_download_is_used_until_the_host_returns(host):
    load_corpus(host.url + RESOLVE)
    host.pages = build_worker_pages([Release("1.1.0", files=NEWER_SOURCES)])
    assert load_corpus(host.url + RESOLVE).offline_copy is None
    host.is_offline = True
    corpus = load_corpus(host.url + RESOLVE)
    assert (corpus.name, corpus.manifest["version"], get_sources(corpus)) == ("small", "1.1.0", NEWER_SOURCES)
    assert "Cannot fetch" in corpus.offline_copy.cause
    with pytest.raises(CorpusError, match="Cannot fetch"):
        load_corpus(host.url + "small/resolve?channel=beta")
    host.is_offline = False
    assert load_corpus(host.url + RESOLVE).offline_copy is None


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({"small/1.0.0/manifest.json": (503, "")}, "answered 503"),
        ({"small/1.0.0/manifest.json": "<!DOCTYPE html><title>Hotel Wi-Fi</title>"}, "web page"),
        ({"small/1.0.0/corpus.json": "[]"}, "sha256"),
        (build_published_files({}, "small/1.0.0/"), "no .trl files"),
        (build_static_pages([Release("1.0.0", "99.0.0", files=NEWER_SOURCES)]), "engine_min 99.0.0"),
    ],
)
def test_an_unusable_download_does_not_replace_the_copy(host, pages, cause):
    address = host.url + "small/1.0.0/manifest.json"
    load_corpus(address)
    host.pages |= pages
    assert cause in load_corpus(address).offline_copy.cause
    host.is_offline = True
    assert get_sources(load_corpus(address)) == SOURCES


def test_a_local_layer_is_reread_over_the_copy_of_its_base(host, tmp_path):
    write_files(tmp_path, {"corpus.toml": f'base = "{host.url}{RESOLVE}"', "trl/tropes/feud.trl": ""})
    load_corpus(str(tmp_path))
    host.is_offline = True
    corpus = load_corpus(str(write_files(tmp_path, {"trl/tropes/truce.trl": ""})))
    assert set(get_sources(corpus)) == {*SOURCES, "trl/tropes/feud.trl", "trl/tropes/truce.trl"}
    assert corpus.offline_copy


def test_a_forbidden_address_is_not_served_from_its_copy(host):
    def reject_address(address):
        raise AddressNotAllowedError(f"{address} is not allowed")

    load_corpus(host.url + RESOLVE)
    with pytest.raises(AddressNotAllowedError):
        load_corpus(host.url + RESOLVE, reject_address)


def test_a_truncated_copy_is_ignored(host, data_directory):
    load_corpus(host.url + RESOLVE)
    [path] = (data_directory / "corpora").iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    host.is_offline = True
    with pytest.raises(CorpusError, match="Cannot fetch"):
        load_corpus(host.url + RESOLVE)


def test_a_load_succeeds_where_no_copy_can_be_stored(host, data_directory, caplog):
    (data_directory / "corpora").touch()
    assert get_sources(load_corpus(host.url + RESOLVE)) == SOURCES
    assert "Cannot store an offline copy" in caplog.text


def test_the_number_of_copies_is_bounded(host, data_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_COPIES", 2)
    for path in (RESOLVE, "small/", "small.tgz"):
        load_corpus(host.url + path)
    assert len(list((data_directory / "corpora").iterdir())) == 2


def test_a_command_reports_an_older_version_and_an_offline_copy_on_stderr(host, fork_server):
    host.pages = build_worker_pages([Release("2.0.0", "99.0.0"), Release("1.0.0")])
    online = run_forked("corpus", "--json", "--corpus", host.url + RESOLVE)
    assert online.stderr.startswith("note: Corpus version 2.0.0 needs a newer engine")
    host.is_offline = True
    offline = run_forked("corpus", "--json", "--corpus", host.url + RESOLVE)
    assert (offline.returncode, offline.stdout) == (0, online.stdout)
    assert offline.stderr.startswith("note: Using the copy of the corpus that was downloaded on ")
    assert f"Cannot fetch {host.url}" in offline.stderr


async def test_a_relay_starts_offline_and_recovers_without_showing_guests_the_address(
    host, make_relay, start_live_session, data_directory
):
    relay = make_relay("--corpus", host.url + RESOLVE).start()
    host.is_offline = True
    live = await start_live_session(relay.restart())
    guest = await live.connect_guest()
    hosts_corpus, guests_corpus = get_corpus(relay, live.host.entry), get_corpus(relay, guest.entry)
    assert hosts_corpus["name"] == guests_corpus["name"] == "small"
    assert host.url in hosts_corpus["origin"]["download_error"]
    assert guests_corpus["origin"]["copy_downloaded_at"]
    assert host.url not in str(guests_corpus) + relay.log
    assert list(data_directory.iterdir()) == []

    host.is_offline, version = False, guest.state["corpus"]
    assert get_corpus(relay, live.host.entry)["origin"]["copy_downloaded_at"] is None
    await wait_until(lambda: guest.state["corpus"] != version)
    assert get_corpus(relay, guest.entry)["digest"] != guests_corpus["digest"]
