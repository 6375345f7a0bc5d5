import pytest

from tests.project.corpus.hosts import Release, build_worker_pages, run_corpus_host
from tests.project.corpus.samples import PLAIN_FILES, build_tarball


@pytest.fixture(autouse=True)
def data_directory(tmp_path_factory, monkeypatch):
    """Keep the copies of downloaded corpora out of the user's data directory."""
    directory = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("TROPEROOM_DATA_DIR", str(directory))
    return directory


@pytest.fixture
def host():
    pages = {**build_worker_pages([Release("1.0.0")]), "small.tgz": build_tarball(PLAIN_FILES), **PLAIN_FILES}
    with run_corpus_host(pages) as server:
        yield server
