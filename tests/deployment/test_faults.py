"""Short forms of `bench.faults`, on two replicas and a trainer."""

import os
from pathlib import Path

import pytest

from bench.faults import scenarios
from bench.faults.load import loaded
from bench.faults.rig import running
from bench.servers import S3Server
from imcat.core.settings import load_settings
from imcat.index.backup import back_up, restore
from imcat.index.versions import Versions
from tests.processes import needs

HARMS = {"other errors", "stale", "lost", "twice"}
FAILURES = {"unanswered", "refused reads", "refused writes"}


def seen(load):
    return set(+load.counts) & (HARMS | FAILURES)


def test_on_sqlite(home, tmp_path, redis_server):
    with running(tmp_path, {"IMCAT_REDIS_URL": redis_server.url, "IMCAT_KEEP_MODELS": "2"}) as rig:
        first, second = scenarios.retrainings(rig, redis_server, 2, 40)
        assert second.keys == first.keys >= 40
        assert second.disk < first.disk + 1
        assert second.memory < 1.1 * first.memory
        with loaded(rig, 2, 0.1) as load:
            scenarios.full_disk(rig, load, 0.5)
        assert seen(load) == {"refused writes"}
        assert all("its disk may be full" in detail for detail in load.refusals)
        with loaded(rig, 2, 0.1) as load:
            scenarios.kills(rig, load, ["worker", "supervisor", "job"], 0)
        assert seen(load) <= {"unanswered"}
        assert load.counts["trainings cut short"] == 1


@pytest.fixture
def hosts(home, postgres, redis_server, monkeypatch):
    """The variables of a deployment that the shop has been moved to."""
    needs("weed")
    back_up(load_settings(), Path("shop.zip"))
    with S3Server() as bucket:
        urls = {"IMCAT_DATABASE_URL": postgres.new_database(), "IMCAT_REDIS_URL": redis_server.url}
        for name, value in (variables := bucket.variables | urls).items():
            monkeypatch.setenv(name, value)
        restore(load_settings(home="operator"), Path("shop.zip"), overwrite=False)
        yield variables


@pytest.mark.slow
def test_on_several_hosts(hosts, tmp_path, postgres, redis_server):
    with running(tmp_path, hosts) as rig:
        with loaded(rig, 2, 0.1) as load:
            scenarios.swaps(rig, Versions.of(load_settings(home="operator")), 2)
            scenarios.redis_trouble(load, redis_server, 0.5)
        assert not seen(load)
        with loaded(rig, 2, 0.1) as load:
            scenarios.postgres_restart(rig, load, postgres, 0.5)
            scenarios.kills(rig, load, ["server", "trainer"], 0)
        assert "refused writes" in seen(load) <= FAILURES
        assert load.counts["trainings cut short"] == 1
        for secret in (postgres.password, os.environ["AWS_SECRET_ACCESS_KEY"]):
            assert not any(
                secret in text for text in [*load.refusals, *(p.log.read_text() for p in rig.processes)]
            )
