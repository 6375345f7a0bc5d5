"""Assistants' playthroughs, as lists of moves in the room's memory.

Any tab of the host can replay the moves, so a playthrough survives a restart of a stateless worker.
"""

import secrets

from troperoom_protocol.errors import AppError
from troperoom_protocol.playthroughs import EndPlaythrough, GetPlaythrough, Playthrough, SavePlaythrough
from troperoom_relay.extension import Extension
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room

MAX_PER_MEMBER = 16
MAX_PER_ROOM = 256
MAX_CHARACTERS = 50_000


class PlaythroughCache:
    def __init__(self, room: Room) -> None:
        # By owner and id, the least recently used first.
        self._playthroughs: dict[tuple[str, str], Playthrough] = {}

    def get_playthrough(self, owner: str, playthrough_id: str) -> Playthrough:
        if playthrough := self._playthroughs.get((owner, playthrough_id)):
            return playthrough
        raise AppError(
            "no_playthrough",
            f"You have no such playthrough of this story. Your latest {MAX_PER_MEMBER} are kept until they "
            "are ended or the story is closed. trl_play_start takes `choices`, to get back to your place.",
        )

    def put_playthrough(self, owner: str, playthrough: Playthrough) -> None:
        self.remove_playthrough(owner, playthrough.id)
        self._playthroughs[owner, playthrough.id] = playthrough
        for key in [key for key in self._playthroughs if key[0] == owner][:-MAX_PER_MEMBER]:
            del self._playthroughs[key]
        for key in list(self._playthroughs)[:-MAX_PER_ROOM]:
            del self._playthroughs[key]

    def remove_playthrough(self, owner: str, playthrough_id: str) -> None:
        self._playthroughs.pop((owner, playthrough_id), None)


@room_method(SavePlaythrough, "read")
async def save_playthrough(room: Room, caller: Caller, params: SavePlaythrough) -> Playthrough:
    cache, owner = room.get_extension_state(PlaythroughCache), caller.member.id
    playthrough = (
        Playthrough(id=secrets.token_hex(4)) if params.id is None else cache.get_playthrough(owner, params.id)
    )
    if params.moves is not None and params.previous != playthrough.moves:
        raise AppError("moved_on", "Another call made a move first. Look at trl_play_state, then choose.")
    playthrough = playthrough.model_copy(
        update=params.model_dump(exclude={"id", "previous"}, exclude_none=True)
    )
    if len(playthrough.model_dump_json()) > MAX_CHARACTERS:
        raise AppError("too_many_moves", "The playthrough is too long to keep. Start a new one.")
    cache.put_playthrough(owner, playthrough)
    return playthrough


@room_method(GetPlaythrough, "read")
async def get_playthrough(room: Room, caller: Caller, params: GetPlaythrough) -> Playthrough:
    return room.get_extension_state(PlaythroughCache).get_playthrough(caller.member.id, params.id)


@room_method(EndPlaythrough, "read")
async def end_playthrough(room: Room, caller: Caller, params: EndPlaythrough) -> Playthrough:
    ended = room.get_extension_state(PlaythroughCache).get_playthrough(caller.member.id, params.id)
    room.get_extension_state(PlaythroughCache).remove_playthrough(caller.member.id, params.id)
    return ended


class PlaythroughsExtension(Extension):
    methods = (save_playthrough, get_playthrough, end_playthrough)
