"""Prometheus metrics, on a port of their own so that the public proxy never serves them."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from troperoom_relay.room.hub import Hub


class _RelayCollector(Collector):
    """Reads the relay's existing counters, so that metrics add no work to a keystroke."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        rooms, committer = self._hub.rooms, self._hub.services.committer
        gauges = {
            "rooms": ("Rooms open on this node", len(rooms)),
            "live_sessions": ("Open rooms that are live", sum(bool(room.rules.session_id) for room in rooms)),
            "connections": ("Connections to this node's rooms", committer.socket_count),
            "save_problems": (
                "Open rooms whose file cannot be saved",
                sum(bool(r.file_sync.error) for r in rooms),
            ),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"troperoom_{name}", meaning, value)
        totals = committer.totals
        yield CounterMetricFamily("troperoom_updates", "Edits stored", totals.updates)
        yield CounterMetricFamily("troperoom_failed_commits", "Group commits that failed", totals.failures)
        yield SummaryMetricFamily("troperoom_commit_seconds", "Group commits", totals.commits, totals.seconds)


def serve_metrics(hub: Hub, address: str, port: int) -> None:
    REGISTRY.register(_RelayCollector(hub))
    start_http_server(port, address)
