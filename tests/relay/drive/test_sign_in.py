"""Signing in, staying signed in, and what one account may do to the relay that all share."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from starlette.responses import Response

from tests.relay.drive.google.state import FILE_SCOPE, WEB
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from trl_engine.data import get_starter_corpus_directory
from troperoom_protocol.errors import Close
from troperoom_relay.settings import Settings
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.files.drive.accounts import Accounts


def test_there_is_no_owner_token(drive_relay):
    assert drive_relay.link == f"{drive_relay.url}/"
    assert not (drive_relay.data_dir / "owner-token").exists()
    assert "Sign in with Google" in drive_relay.anonymous.get("/api/files").json()["error"]["message"]


@pytest.mark.parametrize(
    ("form", "trouble"), [({"cancel": 1}, "denied"), ({"withhold": FILE_SCOPE}, "scope")]
)
def test_a_sign_in_that_is_cancelled_or_lacks_drive_says_so(person, form, trouble):
    olga = person("Olga", signed_in=False)
    assert olga.sign_in(**form) == f"/?trouble={trouble}"
    assert olga.account is None


def test_a_sign_in_begun_in_another_browser_is_refused(person):
    mallory, olga = person("Mallory", signed_in=False), person("Olga", signed_in=False)
    at_google = mallory.http.get("/auth/sign-in").headers["location"]
    callback = mallory.http.post(at_google, data={"email": mallory.user.email}).headers["location"]
    assert olga.http.get(callback).headers["location"] == "/?trouble=stale"
    assert olga.account is None


@pytest.mark.parametrize("page", ["//example.org", "https://example.org/", "/\\example.org", "/api/files"])
def test_a_sign_in_ends_only_on_studios_own_pages(person, page):
    assert person("Olga", signed_in=False).sign_in(f"/auth/sign-in?{urlencode({'next': page})}") == "/"


def test_the_cookie_is_useless_to_other_sites(person):
    olga = person("Olga")
    assert all(
        c.has_nonstandard_attr("HttpOnly") or c.has_nonstandard_attr("httponly")
        for c in olga.http.cookies.jar
    )
    olga.http.headers["origin"] = "https://example.org"
    assert olga.post_expecting_error("/api/files", name="planted")["code"] == "forbidden"
    del olga.http.headers["origin"]
    assert olga.post_expecting_error("/api/files", name="planted")["code"] == "unauthorized"
    assert olga.http.get("/api/files").json()["files"] == []


async def test_signing_out_ends_the_cookie_and_the_socket(hosted):
    olga, cookies = hosted.owner, dict(hosted.owner.http.cookies)
    olga.post("/api/drive/sign-out")
    olga.http.cookies.update(cookies)
    assert olga.account is None
    assert await hosted.host.wait_for_close() == Close.unauthorized


async def test_an_expired_token_is_renewed_transparently(google, hosted):
    google.expire_access_tokens(hosted.owner.user)
    await hosted.host.type_text("more")
    await wait_until(lambda: hosted.file.text == STORY + "more")
    assert google.count_issued("ya29.", hosted.owner.user, WEB) == 2
    assert not any(status["problem"] for status in hosted.host.get_messages("save_status"))


async def test_an_ended_sign_in_asks_again_and_keeps_the_text(google, hosted):
    olga, (_, guest) = hosted.owner, await hosted.connect_guest("Will", "writer")
    google.end_sign_in(olga.user)
    assert await hosted.host.wait_for_close() == Close.unauthorized
    await guest.type_text("meanwhile")
    await guest.request("flush")
    await wait_until(lambda: guest.get_last_message("save_status")["problem"])
    assert (
        guest.get_last_message("save_status")["problem"]["message"]
        == "The host's Google sign-in has expired."
    )
    assert (olga.account, hosted.file.text) == (None, STORY)
    olga.sign_in()
    host = await hosted.connect(olga.open_document(hosted.file))
    await host.request("save")
    assert hosted.file.text == STORY + "meanwhile"


async def test_tokens_survive_a_restart_and_are_stored_encrypted(google, own_relay, host_story):
    hosted = await host_story(relay := own_relay())
    stored = b"".join(path.read_bytes() for path in relay.data_dir.iterdir() if path.is_file())
    secrets = [token for token, grant in google.issued if grant.user is hosted.owner.user]
    assert len(secrets) == 3
    assert not [
        secret for secret in [*secrets, *hosted.owner.http.cookies.values()] if secret.encode() in stored
    ]
    relay.restart()
    await hosted.host.connect()
    await hosted.host.type_text("after")
    await wait_until(lambda: hosted.file.text == STORY + "after")
    relay.env["TROPEROOM_GOOGLE__TOKEN_KEY"] = "another key, of at least 32 characters"
    relay.restart()
    assert hosted.owner.account is None


@pytest.fixture
def corpus_site(tmp_path):
    """Two addresses, and the paths that the second was asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.extend([self.path] if self.server is servers[1] else [])
            if self.path != "/moved.tar.gz":
                return super().do_GET()
            self.send_response(302)
            self.send_header("location", f"http://{hosts[1]}/listed.tar.gz")
            return self.end_headers()

    shutil.make_archive(tmp_path / "listed", "gztar", get_starter_corpus_directory())
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) for _ in range(2)]
    hosts = [f"127.0.0.1:{server.server_port}" for server in servers]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield *hosts, asked
    for server in servers:
        server.shutdown()
        server.server_close()


async def test_an_account_loads_only_offered_corpora_and_only_for_itself(
    own_relay, host_story, corpus_site, tmp_path
):
    listed, unlisted, asked = corpus_site
    (house := tmp_path / "house").mkdir()
    (house / "prelude.trl").write_text("// the operator's\n")
    relay = own_relay("--corpus", house, corpus_hosts=listed)
    mine, theirs = await host_story(relay), await host_story(relay)

    def files_of(hosted):
        bearer = {"authorization": f"Bearer {hosted.host.entry['ticket']}"}
        return len(relay.anonymous.get("/api/corpus", headers=bearer).json()["files"])

    directory = shutil.copytree(house, tmp_path / "private")
    addresses = [
        f"http://{unlisted}/listed.tar.gz",
        f"http://{listed}@{unlisted}/",
        f"http://{listed}/moved.tar.gz",
    ]
    for source in [str(directory), directory.as_uri(), "~", *addresses]:
        assert await mine.host.request_error_code("choose_corpus", source=source) == "bad_corpus", source
    assert asked == []
    before = mine.host.state["corpus"], theirs.host.state["corpus"]
    await mine.host.request("choose_corpus", source=f"http://{listed}/listed.tar.gz")
    await wait_until(lambda: mine.host.state["corpus"] != before[0])
    await theirs.host.request("flush")
    assert theirs.host.state["corpus"] == before[1]
    assert files_of(mine) > files_of(theirs) == 1


async def test_under_https_the_cookie_is_secure_and_bound_to_its_host(tmp_path):
    database, response = Database(tmp_path / "relay.sqlite"), Response()
    accounts = Accounts(Settings(data_dir=tmp_path, public_url="https://stories.example.org"), database)
    await accounts.sign_in({"userinfo": {"sub": "1"}, "access_token": "a", "expires_in": 60}, response)
    database.close()
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert cookie.startswith("__Host-troperoom=")
    assert set(attributes) == {"HttpOnly", "Max-Age=2592000", "Path=/", "SameSite=lax", "Secure"}
