import signal

from bench.harness import eventually
from tests.processes import serving


def test_answers_are_shared_through_redis_and_equal_those_without(home, redis_server):
    def answers(server):
        return [server.json(f"/recommend/{user}", n=20)["items"] for user in ("1", "2", "3", "stranger")]

    with serving("serve") as server:
        plain = answers(server)
    env = {"IMCAT_REDIS_URL": redis_server.url}
    with serving("serve", env=env) as server:
        assert answers(server) == plain
        eventually(lambda: redis_server.command("DBSIZE") == 4)
    keys = redis_server.command("KEYS", "*")
    assert all(0 < redis_server.command("TTL", key) <= 3600 for key in keys)

    redis_server.command("SET", keys[0], "[not a ranking")
    redis_server.command("CONFIG RESETSTAT")
    with serving("serve", env=env) as server:
        assert answers(server) == answers(server) == plain
    assert redis_server.command("INFO", "stats")["keyspace_hits"] == 4
    assert redis_server.command("INFO", "commandstats")["cmdstat_set"]["calls"] == 1


def test_redis_trouble_causes_no_error_and_no_stale_answer(home, redis_server):
    troubles = [
        lambda: redis_server.command("FLUSHALL"),
        lambda: redis_server.process.send_signal(signal.SIGSTOP),
        lambda: redis_server.process.send_signal(signal.SIGCONT),
        redis_server.stop,
        redis_server.start,
    ]
    with serving("serve", "--workers=2", env={"IMCAT_REDIS_URL": redis_server.url}) as server:
        for trouble in troubles:
            [top] = {server.items("1")[0] for _ in range(6)}
            trouble()
            server.record({"user": "1", "item": top})
            assert all(top not in server.items("1") for _ in range(6))
        assert "Redis failed" in server.log()
        sizes = iter(range(1, 1000))
        eventually(lambda: server.items("2", n=next(sizes)) and redis_server.command("DBSIZE"))
