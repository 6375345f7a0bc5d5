"""Notifies clients to reload the lists that are anchored to the text, after deleted text is restored."""

from troperoom_protocol import agents, review
from troperoom_protocol.messages import Changed
from troperoom_protocol.spans import Span
from troperoom_relay.extensions.review import comments, proposals
from troperoom_relay.room.room import Room

_SPAN_GETTERS = {review.COMMENTS_TOPIC: comments.get_spans, review.PROPOSALS_TOPIC: proposals.get_spans}


class AnchorAnnouncer:
    """Guests are notified only if a span that they can list has moved. Otherwise the notification would
    reveal whether their input equals text that was deleted before they joined."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._link_count = room.log.crdt.successors.link_count
        self._moved_spans: dict[str, list[Span]] = {}
        room.add_edit_listener(self._handle_commit)

    def _handle_commit(self) -> None:
        room, log = self._room, self._room.log
        if self._link_count == log.crdt.successors.link_count:
            return
        self._link_count = log.crdt.successors.link_count
        for topic, get_spans in _SPAN_GETTERS.items():
            moved = [new for span in get_spans(room) if (new := log.anchors.follow_span(span)) != span]
            if moved != self._moved_spans.get(topic, []):
                self._moved_spans[topic] = moved
                room.broadcast_message(Changed(topic=topic))
        room.send_to_host(Changed(topic=agents.AGENT_TASKS_TOPIC))
        for topic in (review.ACTIVITY_TOPIC, review.REMOVALS_TOPIC):
            (room.broadcast_message if log.last_commit_has_relay_edit else room.send_to_host)(
                Changed(topic=topic)
            )
