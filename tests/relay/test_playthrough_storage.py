from troperoom_relay.extensions.playthroughs import MAX_CHARACTERS, MAX_PER_MEMBER


async def test_a_guests_playthroughs_are_limited_and_private(live):
    guest, other = await live.connect_guest(), await live.connect_guest()
    theirs = await other.request("keep_playthrough")
    saved = [(await guest.request("keep_playthrough"))["id"] for _ in range(MAX_PER_MEMBER + 1)]
    assert await guest.request_error_code("recall_playthrough", id=saved[0]) == "no_playthrough"
    assert await guest.request_error_code("keep_playthrough", id=theirs["id"], seen="x") == "no_playthrough"
    assert await other.request("recall_playthrough", id=theirs["id"]) == theirs
    assert await guest.request_error_code("keep_playthrough", seen="x" * MAX_CHARACTERS) == "too_many_moves"
    moves = [{"at": "Sail", "choice": "Yes"}]
    await guest.request("keep_playthrough", id=saved[1], moves=moves)
    assert await guest.request_error_code("keep_playthrough", id=saved[1], moves=moves) == "moved_on"
