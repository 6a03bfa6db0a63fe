"""What `doctor` and the server's log say of settings that cannot work together."""

import msgspec
import pytest

from whyqueued.config.root import Config
from whyqueued.server.mismatches import mismatches

SOUND = {
    "clusters": [{"name": "east"}],
    "access": {"mode": "channels", "channels": {"C1": ["east/nlp-dev"], "C2": ["*"]}},
    "alerts": {
        "on_call": {"channel": "C2"},
        "rules": [
            {"clusters": ["E*"], "namespaces": ["nlp-*"], "channel": "C1"},
            {"channel": "C2"},
        ],
    },
}
UNSOUND = {
    "in no known cluster": {"clusters": [{"name": "east-1"}]},
    "names no known cluster": {"alerts": {"rules": [{"clusters": ["est"], "channel": "C1"}]}},
    "later rules never apply": {"alerts": {"rules": [{"channel": "C1"}, {"mute": True}]}},
    "may see none": {"alerts": {"rules": [{"namespaces": ["vision"], "channel": "C1"}]}},
    "only of some namespaces": {"alerts": {"on_call": {"channel": "C1"}}},
    "Set access.email_domain": {"alerts": {"rules": [{"owner": True}]}},
    "Set prometheus.url": {
        "access": {"email_domain": "example.com"},
        "alerts": {"idle_note_after": "1h"},
    },
}


def test_sound_settings_get_no_warning():
    assert list(mismatches(msgspec.convert(SOUND, Config))) == []


@pytest.mark.parametrize(("said", "change"), UNSOUND.items(), ids=UNSOUND)
def test_settings_that_do_nothing_get_one_warning(said, change):
    (warning,) = mismatches(msgspec.convert(SOUND | change, Config))

    assert said in warning
