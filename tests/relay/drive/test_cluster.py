"""Drive mode on two nodes."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.relay.drive.conftest import start_in_drive_mode
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close


async def test_sign_ins_unsharing_and_erasure_hold_across_nodes(
    google, make_relay, host_story, assistant_of, postgres, redis
):
    nodes = one, two = make_relay(), make_relay()
    shared = {
        "DATABASE_URL": postgres.create_database(),
        "REDIS_URL": redis.url,
        "SIGNING_KEY": "k" * 32,
        "PUBLIC_URL": one.url,
    }
    for node in nodes:
        node.env |= {f"TROPEROOM_{name}": value for name, value in shared.items()}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: start_in_drive_mode(node, google, token_key="t" * 32), nodes))
    hosted = await host_story(one)
    will = hosted.add_collaborator("Will", "writer")
    will.http.base_url = two.url
    entry = will.join_session(hosted.file)
    peer = await hosted.connect(entry | {"socket": entry["socket"].replace(f":{one.port}/", f":{two.port}/")})
    await peer.type_text("far")
    await wait_until(lambda: hosted.file.text == STORY + "far")
    async with assistant_of(will.user, hosted.file.id, two.url) as quill:
        assert await quill.call_text("trl_read_document") == STORY + "far"
    del hosted.file.roles[will.user]
    assert await peer.wait_for_close() == Close.revoked

    _, viewer = await hosted.connect_guest("Vera", "reader")
    await viewer.abort_connection()
    viewer.entry["socket"] = viewer.entry["socket"].replace(f":{one.port}/", f":{two.port}/")
    await viewer.connect()
    hosted.owner.http.base_url = two.url
    assert hosted.owner.http.delete(f"/api/documents/{entry['document']}").status_code == 204
    assert [await peer.wait_for_close() for peer in (hosted.host, viewer)] == [Close.erased] * 2
    with psycopg.connect(shared["DATABASE_URL"]) as database:
        for table in ("updates", "records", "snapshot_parts"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
    assert hosted.owner.open_document(hosted.file)["document"] != entry["document"]
