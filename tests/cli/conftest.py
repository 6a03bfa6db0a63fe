import json

import pytest

from whyqueued.cli.main import main


@pytest.fixture
def run(capsys, monkeypatch):
    """The exit status, standard output and standard error."""
    monkeypatch.delenv("WHYQUEUED_CONFIG", raising=False)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def save(tmp_path):
    def save(*objects, name="dump.json"):
        path = tmp_path / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return save
