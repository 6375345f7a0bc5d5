from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.relay.deployment.servers import Postgres, Redis


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres().start()) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with closing(Redis().start()) as server:
        yield server


@pytest.fixture
def make_cluster(make_relay, postgres, redis):
    """Three nodes that serve one directory. They start, and so migrate the database, concurrently."""

    def create_cluster(*args, database_server=postgres, **env):
        env |= {
            "TROPEROOM_DATABASE_URL": database_server.create_database(),
            "TROPEROOM_REDIS_URL": redis.url,
            "TROPEROOM_OWNER_TOKEN": "t" * 32,
            "TROPEROOM_SIGNING_KEY": "k" * 32,
        }
        nodes = [make_relay(*args, env=env) for _ in range(3)]
        for node in nodes:
            node.target, node.directory, node.story = nodes[0].directory, nodes[0].directory, nodes[0].story
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda node: node.start(), nodes))

    return create_cluster
