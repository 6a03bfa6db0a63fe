import pytest
import yaml

from tests.slack.world import ask, serve
from whyqueued.server.reload import ConfigReloader


def settings(order):
    selector = {"kubernetes.io/hostname": "gpu-1"}
    pool = {"name": "research", "selector": selector, "orders": [{"id": order, "quantity": 8}]}
    return {"access": {"mode": "open"}, "redis": {"cache_for": "0s"}, "pools": [pool]}


def publish(folder, version, text):
    """As the kubelet updates a mounted ConfigMap: a new folder, then one link is swapped."""
    (folder / version).mkdir()
    (folder / version / "config.yaml").write_text(text)
    (folder / "..next").symlink_to(version)
    (folder / "..next").replace(folder / "..data")


@pytest.fixture
def reloader(slack, tmp_path):
    publish(tmp_path, "..1", yaml.safe_dump(settings("ORD-1")))
    (tmp_path / "config.yaml").symlink_to("..data/config.yaml")
    bot = serve(slack, **settings("ORD-1"))
    reloader = ConfigReloader(str(tmp_path / "config.yaml"), bot.config, bot.reconfigure)
    reloader.check()
    return reloader


def test_a_changed_config_map_changes_the_next_answer(slack, tmp_path, reloader):
    assert "ORD-1" in ask(slack, "llama-ft")

    publish(tmp_path, "..2", yaml.safe_dump(settings("ORD-2")))
    reloader.check()

    assert "ORD-2" in ask(slack, "llama-ft")


@pytest.mark.parametrize("text", ["pools: [", "poools: []", ""])
def test_a_broken_file_keeps_the_previous_policy(slack, tmp_path, reloader, text):
    publish(tmp_path, "..2", text)
    reloader.check()

    assert "ORD-1" in ask(slack, "llama-ft")


def test_withdrawn_access_applies_to_the_next_answer(slack, tmp_path, reloader):
    assert "ORD-1" in ask(slack, "llama-ft")
    access = {"mode": "channels", "channels": {"C1": ["other"]}}

    publish(tmp_path, "..2", yaml.safe_dump(settings("ORD-1") | {"access": access}))
    reloader.check()

    assert "ORD-1" not in ask(slack, "llama-ft")


def test_other_settings_wait_for_a_restart(slack, tmp_path, reloader, caplog):
    publish(tmp_path, "..2", yaml.safe_dump(settings("ORD-2") | {"slack": {"workers": 2}}))
    reloader.check()

    assert "ORD-2" in ask(slack, "llama-ft")
    assert "restart to apply" in caplog.text
