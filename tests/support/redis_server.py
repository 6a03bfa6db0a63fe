"""A real Redis on loopback."""

import redis

from tests.support.processes import Process, free_port
from tests.support.programs import program


class RedisServer(Process):
    """Keeps its data through `stop()` and `start()`; `wipe()` loses it."""

    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        arguments = [
            program("redis-server"),
            *("--bind", "127.0.0.1", "--port", self.port, "--dir", folder),
            *("--save", "", "--appendonly", "yes", "--appendfsync", "no"),
            *options,
        ]
        super().__init__(arguments, folder / "redis.log", self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def wipe(self):
        self.client.flushall()
        self.client.script_flush()


class SentinelServer(Process):
    """One Sentinel, whose vote alone fails `primary` over."""

    MASTER_NAME = "bot"

    def __init__(self, folder, primary, password, redis_password):
        self.port = free_port()
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None)
        name, config = self.MASTER_NAME, folder / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {self.port}\ndir {folder}\nrequirepass {password}\n"
            f"sentinel monitor {name} 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass {name} {redis_password}\n"
            f"sentinel down-after-milliseconds {name} 1000\n"
            f"sentinel failover-timeout {name} 3000\n"
        )
        arguments = [program("redis-server"), config, "--sentinel"]
        super().__init__(arguments, folder / "sentinel.log", self._knows_a_replica)

    def _knows_a_replica(self):
        try:
            replicas = self.client.sentinel_slaves(self.MASTER_NAME)
        except redis.ConnectionError:
            return False
        return any(each.get("master-link-status") == "ok" for each in replicas)
