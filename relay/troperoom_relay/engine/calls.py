"""Applies the limits to a room's engine calls, and reports each member's usage to the host."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic_core import to_json

from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_protocol.messages import Json, Usage
from troperoom_protocol.requests import Engine
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.engine.provider import EngineProvider
from troperoom_relay.session.access_control import AccessControl, Member


class EngineCalls:
    def __init__(
        self,
        provider: EngineProvider,
        rules: AccessControl,
        log: UpdateLog,
        limits: Limits,
        send_usage: Callable[[Usage], None],
    ) -> None:
        self.provider = provider
        self._rules, self._log, self._limits, self._send_usage = rules, log, limits, send_usage
        self._active_counts: Counter[str] = Counter()
        self.usage: dict[str, Usage] = {}

    async def call_engine(self, member: Member, request: Engine) -> Json:
        self._rules.begin_call(member.id, len(to_json(request.args)))
        try:
            with self.mark_active(member, calls=1):
                async with asyncio.timeout(self._limits.call_seconds):
                    await self._log.wait_until_stored()
                    return await self.provider.call_engine(member.id, request, self._log.position)
        except TimeoutError:
            raise AppError("call_timeout") from None
        finally:
            self._rules.end_call(member.id)

    @contextmanager
    def mark_active(self, member: Member, calls: int = 0) -> Iterator[None]:
        """Show `member` to the host as active during the block, and add `calls` to its call count."""
        self._update_usage(member, calls, +1)
        try:
            yield
        finally:
            self._update_usage(member, 0, -1)

    def _update_usage(self, member: Member, calls: int, active_delta: int) -> None:
        self._active_counts[member.id] += active_delta
        previous = self.usage.get(member.id)
        calls += previous.calls if previous else 0
        usage = Usage(
            participant=member.id, name=member.name, calls=calls, active=self._active_counts[member.id] > 0
        )
        if usage != previous:
            self.usage[member.id] = usage
            self._send_usage(usage)
