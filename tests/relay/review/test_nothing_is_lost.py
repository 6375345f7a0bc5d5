"""Typing, undo, agent edits, reverts, restores, outside writes, renames and restarts, in a seeded order.

After each step, every acknowledged line that its author did not delete is in the text or in a version,
and the text has no word that nobody wrote.
"""

import random
import re
import signal
from itertools import count

import pytest

from tests.relay.review.stories import (
    apply_diff,
    delete_and_undo,
    delete_text,
    list_edits,
    preview_revert,
    sync_text,
)

STEP_COUNT = 60
HEADER = "".join(f"// preamble{number}\n" for number in range(5))


def find_words(text):
    return set(re.findall(r"\w+", text))


class WritingSession:
    def __init__(self, seed, live):
        self.random, self.numbers, self.live = random.Random(seed), count(), live
        self.relay, self.path, self.host, self.guest = live.relay, live.path, live.host, None
        self.words, self.authors = find_words(HEADER), {}
        self.file_texts, self.version_texts = [HEADER], {}

    def create_words(self, word_count):
        """Words share their starts and ends, so that a revert by characters would mix them."""
        words = [f"{self.random.choice(['un', 'ré', '𝒜'])}{next(self.numbers)}ful" for _ in range(word_count)]
        self.words.update(words)
        return " ".join(words)

    async def connect_guest(self):
        self.guest = await self.live.connect(
            self.relay.join_session(self.live.invite, "Mira", device="m" * 16)
        )

    async def choose_line(self):
        lines = (await sync_text(self.host, self.guest)).splitlines(keepends=True)
        unique = [line for line in lines if "ful" in line and self.host.text.count(line) == 1]
        return self.random.choice(unique) if unique else None

    async def type_line(self):
        peer, line = self.random.choice([self.host, self.guest]), f"// {self.create_words(3)}\n"
        offset = self.random.choice([0, *(match.end() for match in re.finditer("\n", peer.text))])
        for index in range(0, len(line), 4):
            await peer.type_text(line[index : index + 4], at=offset + index)
        await peer.request("flush")
        self.authors[line] = peer.id

    async def delete_line(self):
        peer = self.random.choice([self.host, self.guest])
        if line := await self.choose_line():
            await delete_text(peer, line)
            if self.authors.get(line) == peer.id:
                del self.authors[line]

    async def undo_deletion(self):
        if line := await self.choose_line():
            await delete_and_undo(self.random.choice([self.host, self.guest]), line)

    async def edit_as_agent(self):
        if line := await self.choose_line():
            replaced = line.replace(self.random.choice(sorted(find_words(line))), self.create_words(2))
            new = self.random.choice([replaced, replaced, "", f"{line}// {self.create_words(2)}\n"])
            async with self.agent.open_client() as muse:
                await muse.call_json("trl_edit", old=line, new=new)

    async def toggle_revert(self):
        if listed := await list_edits(self.host):
            edit = self.random.choice(listed)
            undo = edit["reverted_by"] is not None
            options = list((await preview_revert(self.host, edit, undo=undo)).values())
            choice = self.random.choice(options)["id"] if options else None
            await self.host.request("revert", positions=[edit["position"]], undo=undo, choice=choice)

    async def restore_version(self):
        await self.host.request("keep_version", before_restore=True)
        await apply_diff(self.host, self.random.choice(list(self.version_texts.values()) or [HEADER]))

    async def save_story(self):
        status = await self.host.request("save")
        if status["problem"]:
            shown = (await self.host.request("show_conflict"))["conflicts"]
            choice = self.random.choice(["mine", "theirs", "both"])
            status = await self.host.request("save", choice=choice, shown=shown)
        assert status["problem"] is None
        self.file_texts.append(self.path.read_text())
        assert self.file_texts[-1] == await sync_text(self.host, self.guest)

    async def write_from_stale_editor(self):
        self.path.write_text(f"// {self.create_words(1)}\n{self.random.choice(self.file_texts[-3:])}")
        await self.save_story()

    async def rename_story(self):
        path = self.path.with_name(f"story{next(self.numbers)}.trl")
        if self.random.random() < 0.5:
            await self.host.request("rename", name=path.name)
        else:
            self.path.rename(path)
        self.path = path
        await self.save_story()

    async def restart_relay(self):
        self.relay.restart(self.random.choice([signal.SIGTERM, signal.SIGKILL]))
        self.host = await self.live.connect(self.relay.open_document(self.path.name))
        await self.connect_guest()

    async def check_invariants(self):
        text = await sync_text(self.host, self.guest)
        ids = [version["id"] for version in (await self.host.request("list_versions"))["versions"]]
        for version_id in ids:
            if version_id not in self.version_texts:
                self.version_texts[version_id] = (await self.host.request("read_version", id=version_id))[
                    "text"
                ]
        recoverable = "".join([text, *(self.version_texts[version_id] for version_id in ids)])
        assert [line for line in self.authors if line not in recoverable] == []
        assert find_words(text) <= self.words


@pytest.mark.parametrize("seed", range(4))
async def test_no_line_is_lost_and_no_word_is_invented(make_relay, start_live_session, new_agent, seed):
    relay = make_relay()
    relay.story.write_text(HEADER)
    session = WritingSession(seed, live := await start_live_session(relay.start()))
    session.agent = new_agent(live)
    await session.connect_guest()
    weights = {
        session.type_line: 10,
        session.delete_line: 3,
        session.undo_deletion: 3,
        session.edit_as_agent: 7,
        session.toggle_revert: 7,
        session.restore_version: 2,
        session.save_story: 2,
        session.write_from_stale_editor: 3,
        session.rename_story: 2,
        session.restart_relay: 1,
    }
    for step in session.random.choices(list(weights), list(weights.values()), k=STEP_COUNT):
        await step()
        await session.check_invariants()
