"""Reviewing assistants' work: proposals, reverts, authors, comments and versions."""

from functools import partial

from troperoom_relay.extension import Extension
from troperoom_relay.extensions.agent_tasks import AgentTaskQueue
from troperoom_relay.extensions.review import activity, comments, proposals, removals, reverts, versions
from troperoom_relay.extensions.review.anchor_announcer import AnchorAnnouncer
from troperoom_relay.extensions.review.comments import post_reply
from troperoom_relay.extensions.review.versions import VersionHistory
from troperoom_relay.room.room import Room


class ReviewExtension(Extension):
    methods = (
        activity.list_activity,
        activity.list_authors,
        comments.list_comments,
        comments.add_comment,
        comments.resolve_thread,
        comments.delete_thread,
        proposals.list_proposals,
        proposals.decide_proposals,
        proposals.withdraw_proposal,
        removals.list_removals,
        removals.dismiss_removals,
        reverts.revert_edits,
        reverts.preview_revert,
        reverts.compare_edits,
        versions.list_versions,
        versions.save_version,
        versions.read_version,
        versions.delete_version,
    )

    def on_room_loaded(self, room: Room) -> None:
        """The file may have changed while the room was closed, so deletions are watched before it is read."""
        room.get_extension_state(VersionHistory).subscribe_to_log()
        room.get_extension_state(removals.RemovalTracker)

    def on_room_opened(self, room: Room) -> None:
        room.get_extension_state(VersionHistory).save_opened_version()
        room.get_extension_state(AgentTaskQueue).on_completion.append(partial(post_reply, room))
        room.get_extension_state(AnchorAnnouncer)

    async def on_room_closing(self, room: Room) -> None:
        await room.get_extension_state(VersionHistory).save_final_version()
