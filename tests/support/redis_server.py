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
