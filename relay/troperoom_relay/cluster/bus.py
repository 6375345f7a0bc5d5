"""Ordered two-way links between nodes, over Redis pub/sub.

Pub/sub loses what is sent while a subscriber is away. So each node numbers what it sends to another, and
a gap or a silence closes every link between the two. Clients then reconnect and resync, as after any drop.
Redis also cuts off a subscriber for whom it holds 32 MB, so a node sends only a little ahead of what the
other has confirmed.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable

from redis.asyncio import Redis
from redis.exceptions import RedisError

from troperoom_protocol.errors import AppError
from troperoom_protocol.frames import Reader, encode_bytes
from troperoom_relay.cluster.links import CLOSE, DATA, OPEN, RESET, WINDOW_BYTES, Link, Peer

__all__ = ["Bus", "Link"]

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 1
_PEER_TIMEOUT_SECONDS = 4
_PEER_EXPIRY_SECONDS = 600
_BROADCAST_CHANNEL = "everyone"
_MAX_OUTBOX_BYTES = 2**29


class Bus:
    def __init__(
        self,
        url: str,
        node: str,
        on_link_opened: Callable[[Link, bytes], None],
        on_broadcast: Callable[[str], None],
    ) -> None:
        try:
            self._redis = Redis.from_url(url, socket_connect_timeout=2, socket_timeout=_PEER_TIMEOUT_SECONDS)
        except ValueError:
            raise AppError("bad_request", "TROPEROOM_REDIS_URL must look like redis://host:6379/0.") from None
        # Channels are shared by all of a Redis server's databases.
        self._prefix = f"troperoom:{self._redis.connection_pool.connection_kwargs.get('db', 0)}:"
        self._node, self._on_link_opened, self._on_broadcast = node, on_link_opened, on_broadcast
        self._peers: dict[str, Peer] = {}
        self._wake = asyncio.Event()
        self._broadcasts: list[str] = []
        self.connected = asyncio.Event()

    def open_link(self, node: str, open_payload: bytes) -> Link:
        peer = self._peers.setdefault(node, Peer())
        if not peer.links:
            peer.last_received_at = time.monotonic()
        link = Link(peer, secrets.token_bytes(8), self._wake)
        link.send(open_payload, OPEN)
        return link

    def broadcast_message(self, message: str) -> None:
        """Call `on_broadcast` with `message` on every other node."""
        self._broadcasts.append(message)
        self._wake.set()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._subscribe_forever(), self._publish_forever(), self._send_heartbeats())
        finally:
            await self._redis.aclose()

    async def _subscribe_forever(self) -> None:
        while True:
            try:
                async with self._redis.pubsub() as pubsub:
                    await pubsub.subscribe(self._prefix + self._node, self._prefix + _BROADCAST_CHANNEL)
                    while True:
                        message = await pubsub.get_message(timeout=_HEARTBEAT_SECONDS)
                        if message and message["type"] == "subscribe":
                            self.connected.set()
                        elif message and message["type"] == "message":
                            self._receive_message(message["data"])
                            await asyncio.sleep(0)  # `get_message` does not yield during a backlog.
            except (RedisError, OSError) as error:
                if self.connected.is_set():
                    logger.error("Lost Redis: %s", error)
                self.connected.clear()
                for peer in self._peers.values():
                    peer.close_links()
                await asyncio.sleep(0.25)

    def _receive_message(self, data: bytes) -> None:
        reader = Reader(data)
        sender, number = reader.read_bytes().decode(), reader.read_uint()
        if not number:
            if sender != self._node:
                self._on_broadcast(reader.read_bytes().decode())
            return
        peer = self._peers.setdefault(sender, Peer())
        missed, peer.received, peer.last_received_at = number != peer.received + 1, number, time.monotonic()
        peer.confirm_sent(reader.read_uint())
        peer.to_confirm += len(data)
        if missed:
            peer.reset()
        if peer.has_message:
            self._wake.set()
        while not missed and reader.offset < len(data):
            kind, link_id, payload = reader.read_byte(), reader.read_bytes(), reader.read_bytes()
            link = peer.links.get(link_id)
            if kind == OPEN:
                self._on_link_opened(Link(peer, link_id, self._wake), payload)
            elif kind == RESET:
                peer.close_links()
            elif link and kind == DATA:
                link.deliver_message(payload)
            elif link and kind == CLOSE:
                link.close_payload = payload
                link.deliver_message(None)

    async def _publish_forever(self) -> None:
        sender = encode_bytes(self._node.encode())
        while True:
            await self._wake.wait()
            self._wake.clear()
            batch = {node: peer for node, peer in self._peers.items() if peer.has_message}
            pipeline = self._redis.pipeline(transaction=False)
            for node, peer in batch.items():
                pipeline.publish(self._prefix + node, sender + peer.take_message())
            while self._broadcasts:
                # Number 0 is outside every sequence.
                pipeline.publish(
                    self._prefix + _BROADCAST_CHANNEL,
                    sender + b"\0" + encode_bytes(self._broadcasts.pop().encode()),
                )
            try:
                listeners = await pipeline.execute()
            except RedisError, OSError:
                listeners = [0] * len(batch)
            for peer, subscriber_count in zip(batch.values(), listeners, strict=False):
                if not subscriber_count:
                    peer.close_links()
                    peer.confirm_sent(peer.sent)
                if peer.has_message:
                    self._wake.set()

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            for node, peer in list(self._peers.items()):
                idle_seconds = time.monotonic() - peer.last_received_at
                if idle_seconds > _PEER_TIMEOUT_SECONDS:
                    peer.close_links()
                if sum(outbox.size for outbox in peer.outboxes.values()) > _MAX_OUTBOX_BYTES:
                    peer.reset()
                if peer.links or peer.in_flight >= WINDOW_BYTES:
                    peer.is_heartbeat_due = True
                    self._wake.set()
                elif idle_seconds > _PEER_EXPIRY_SECONDS:
                    del self._peers[node]
