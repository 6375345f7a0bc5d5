"""The modules that a relay imports at start-up or on first use. The fork server imports them once."""

import gc
from importlib import import_module

for name in (
    "tests.support.forked",
    "troperoom.cli",
    "troperoom.commands.runners.relay",
    "troperoom_relay.cluster.node",
    "troperoom_relay.transports.mcp_http.server",
    "troperoom_relay.storage.files.drive.store",
    "alembic.command",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "uvicorn.protocols.http.httptools_impl",
    "uvloop",
):
    import_module(name)
# Garbage collection in a child would copy every memory page that holds these objects.
gc.freeze()
