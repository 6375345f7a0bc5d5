"""What a first visit downloads travels compressed."""

import pytest

from troperoom_relay.http_helpers import STATIC


@pytest.mark.parametrize(
    ("pattern", "media_type"),
    [("*.js", "text/javascript"), ("*.css", "text/css"), ("*.wasm", "application/wasm")],
)
def test_an_asset_is_compressed_only_for_a_client_that_asks(shared_relay, pattern, media_type):
    file = max(STATIC.rglob(pattern), key=lambda path: path.stat().st_mtime)
    address = file.relative_to(STATIC).as_posix()
    plain = shared_relay.anonymous.get(address, headers={"accept-encoding": "identity"})
    packed = shared_relay.anonymous.get(address, headers={"accept-encoding": "gzip, br"})
    assert "content-encoding" not in plain.headers
    assert int(packed.headers["content-length"]) < int(plain.headers["content-length"])
    for response in (plain, packed):
        assert response.content == file.read_bytes()
        assert response.headers["content-type"].startswith(media_type)
        assert response.headers["vary"] == "accept-encoding"


def test_the_corpus_is_compressed(shared_relay, story):
    ticket = shared_relay.open_document(story.name)["ticket"]
    response = shared_relay.anonymous.get("/api/corpus", headers={"authorization": f"Bearer {ticket}"})
    assert response.headers["content-encoding"] == "gzip"
    assert response.json()["files"]
