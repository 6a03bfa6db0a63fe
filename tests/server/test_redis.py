"""Failover, Sentinel, cluster mode and eviction, on real Redis servers."""

import select
import socket
import threading
from contextlib import ExitStack, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import msgspec
import pytest
from redis import Redis, RedisError

from tests.support.processes import free_port, wait_until
from tests.support.redis_server import RedisServer, SentinelServer
from whyqueued.adapters.lease import Lease
from whyqueued.adapters.redis import connect
from whyqueued.adapters.redis_health import RedisMonitor, problem_with
from whyqueued.config.redis import RedisConfig
from whyqueued.errors import UserError

pytestmark = pytest.mark.live


@pytest.fixture
def start(tmp_path_factory):
    with ExitStack() as running:
        yield lambda *arguments, kind=RedisServer: running.enter_context(
            kind(tmp_path_factory.mktemp("redis"), *arguments)
        )


def client(url, **settings):
    return connect(msgspec.convert({"url": url, **settings}, RedisConfig))


class Endpoint(ThreadingTCPServer):
    """A hosted primary's DNS name: new connections follow `port`, and open ones stay put."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.port, self.url = port, f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forward(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as server:
            other = {server: self.request, self.request: server}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


def write_under_lease(redis):
    lease = Lease(redis, "lease", 10)
    with lease.attempt(), lease.write() as writes:
        writes.set("written", 1)


def write_in_transaction(redis):
    redis.transaction(lambda writes: (writes.multi(), writes.set("written", 1)), "written")


WRITES = [
    lambda redis: redis.set("written", 1),
    lambda redis: redis.pipeline(transaction=False).set("written", 1).execute(),
    write_under_lease,
    write_in_transaction,
]


@pytest.mark.parametrize("write", WRITES, ids=["command", "pipeline", "lease", "transaction"])
def test_after_a_failover_one_write_fails_and_the_next_reaches_the_new_primary(start, write):
    old, new = start(), start()
    with Endpoint(old.port) as endpoint:
        redis = client(endpoint.url)
        busy = [redis.pipeline() for _ in range(5)]
        for each in busy:
            each.watch("anything")
        for each in busy:
            each.reset()

        old.client.replicaof("127.0.0.1", new.port)
        endpoint.port = new.port

        with pytest.raises(RedisError, match="read-only replica"):
            write(redis)
        write(redis)
    assert new.client.get("written") == b"1"


def test_sentinel_leads_to_the_replica_that_takes_over(start, tmp_path):
    locked = ("--requirepass", "data", "--masterauth", "data", "--repl-diskless-sync-delay", 0)
    primary = start(*locked)
    replica = start(*locked, "--replicaof", "127.0.0.1", primary.port)
    direct = Redis("127.0.0.1", replica.port, db=2, password="data")
    wait_until(lambda: direct.info()["master_link_status"] == "up")
    sentinel = start(primary, "votes", "data", kind=SentinelServer)
    for secret in ("votes", "data"):
        (tmp_path / secret).write_text(secret)
    url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/bot/2"
    password, votes = ({"file": str(tmp_path / name)} for name in ("data", "votes"))
    redis = client(url, password=password, sentinel_password=votes)

    assert problem_with(redis) is None
    assert "redis.sentinel_password" in problem_with(client(url, password=password)).text
    mistaken = client(f"redis://127.0.0.1:{sentinel.port}", password=votes)
    assert "redis+sentinel://" in problem_with(mistaken).text

    redis.set("before", 1)
    wait_until(lambda: direct.get("before"))
    primary.stop()
    wait_until(lambda: problem_with(redis) is None, "the failover", timeout=60)
    write_under_lease(redis)
    assert direct.mget("before", "written") == [b"1", b"1"]


@pytest.mark.parametrize("database", [0, 1])
def test_cluster_mode_is_refused(start, database):
    server = start("--cluster-enabled", "yes", "--cluster-port", free_port())

    with pytest.raises(UserError, match="cluster mode"):
        RedisMonitor(client(f"redis://127.0.0.1:{server.port}/{database}")).refuse_if_unusable()


def test_a_cluster_that_hides_its_settings_is_found_by_a_write(start):
    cluster = ("--cluster-enabled", "yes", "--cluster-port", free_port())
    server = start(*cluster, "--rename-command", "INFO", "HIDDEN")
    server.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: server.client.cluster("info")["cluster_state"] == "ok")

    assert problem_with(client(server.url)).severity == "unusable"


def test_an_eviction_policy_is_logged_once_and_again_when_it_changes(start, caplog):
    server = start("--maxmemory-policy", "volatile-lru")
    monitor = RedisMonitor(client(server.url))

    monitor.refuse_if_unusable()
    for policy in ("volatile-lru", "noeviction", "allkeys-lfu"):
        server.client.config_set("maxmemory-policy", policy)
        monitor.log_changes()

    first, second = caplog.messages
    assert "volatile-lru" in first
    assert "allkeys-lfu" in second


def test_a_replica_is_named_and_does_not_stop_the_start(start, caplog):
    replica = start("--replicaof", "127.0.0.1", start().port)

    RedisMonitor(client(replica.url)).refuse_if_unusable()

    assert "Point redis.url at the primary" in caplog.text


@pytest.mark.parametrize(
    "url", ["redis+sentinel://a:26379", "redis+sentinel://a:b/bot", "redis+sentinel:///bot"]
)
def test_a_malformed_sentinel_address_shows_the_form(url):
    with pytest.raises(msgspec.ValidationError, match="HOST:PORT/MASTER_NAME"):
        client(url)
