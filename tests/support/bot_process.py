"""A real `whyqueued serve` process, talking to the Slack stand-in."""

import json
import sys

import requests
import yaml

from tests.support.processes import Process, answers, free_port, wait_until


class BotProcess(Process):
    """`config` is the file's content, with `clusters` naming a kubeconfig. `stop` is SIGKILL."""

    def __init__(self, folder, slack, config, transport="socket"):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.events_url = f"{self.url}/slack/events"
        self.config_path = folder / f"bot-{port}.yaml"
        self._slack = {"transport": transport, "api_url": slack.api_url, "port": port}
        for name in ("bot_token", "app_token", "signing_secret"):
            (folder / name).write_text(getattr(slack, name))
            self._slack[name] = {"file": str(folder / name)}
        self.configure(config)
        command = [sys.executable, "-m", "whyqueued", "serve", "--config", self.config_path]
        super().__init__(command, folder / f"bot-{port}.log", self.is_ready)

    def configure(self, config):
        settings = config | {"slack": self._slack | config.get("slack", {})}
        self.config_path.write_text(yaml.safe_dump(settings))

    def is_ready(self):
        return answers(f"{self.url}/readyz")

    def metrics(self):
        return requests.get(f"{self.url}/metrics", timeout=30).text

    def lines(self):
        """Its log and audit records."""
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def terminate(self):
        self._running.terminate()

    def exit_status(self):
        wait_until(lambda: self._running.poll() is not None, "the bot to exit")
        return self._running.returncode
