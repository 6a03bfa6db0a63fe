import json

import pytest
import yaml

from tests.slack.conftest import slack
from tests.support.builders import flat
from whyqueued.cli.main import main

__all__ = ["slack"]


@pytest.fixture
def run(tmp_path, capsys):
    """A command on a dump of these objects. Gives the exit status and all that was printed."""

    def run(words, objects, config=None):
        dump = tmp_path / "dump.json"
        dump.write_text(json.dumps({"kind": "List", "items": list(flat(objects))}))
        words = [*words.split(), "--from", str(dump)]
        if config is not None:
            (tmp_path / "given.yaml").write_text(yaml.safe_dump(config))
            words += ["--config", str(tmp_path / "given.yaml")]
        status = main(words)
        return status, "".join(capsys.readouterr())

    return run
