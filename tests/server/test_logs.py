import json
import logging
import sys

from whyqueued.server.logs import JsonLines


def logged(name, text, **more):
    return JsonLines().format(logging.makeLogRecord({"name": name, "msg": text, **more}))


def test_our_own_fields_are_kept():
    entry = json.loads(logged("whyqueued.slack", "one\ntwo", user="U1"))

    assert (entry["message"], entry["user"]) == ("one\ntwo", "U1")


def test_an_exception_leaves_its_type_and_frames_but_not_its_text():
    try:
        raise KeyError("zebra".upper())
    except KeyError:
        line = logged("whyqueued.slack", "request failed", exc_info=sys.exc_info())

    entry = json.loads(line)
    assert entry["error"] == "KeyError"
    assert "test_logs.py" in entry["frames"][0]
    assert "ZEBRA" not in line


def test_a_library_does_not_get_to_quote_a_payload():
    line = logged("slack_sdk", 'Failed to run a listener: {"text": "zebra"}')

    assert json.loads(line)["message"] == "Failed to run a listener"
    assert "zebra" not in line
