"""Limits that the relay enforces. docs/reference/configuration.md describes the effect of exceeding each."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_serialization_defaults_required=True)

    calls_in_flight: PositiveInt = 4
    call_bytes: PositiveInt = 256 * 1024
    call_seconds: PositiveFloat = 30
    document_bytes: PositiveInt = 8 * 1024 * 1024
    written_characters: PositiveInt = 64 * 1024 * 1024
    participants: PositiveInt = 250
    connections_per_participant: PositiveInt = 16
    messages_per_second: PositiveInt = 500
    time_share: PositiveFloat = 0.25
    presence_bytes: PositiveInt = 4096
    send_queue_bytes: PositiveInt = 32 * 1024 * 1024
    joins_per_minute: PositiveInt = 600
    failed_joins_per_minute: PositiveInt = 30
    agent_calls_per_minute: PositiveInt = 1200
    host_grace_seconds: PositiveFloat = 600
