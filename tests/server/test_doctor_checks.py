"""What `doctor` finds without a control plane: names, template overrides, scopes and channels."""

import re
from dataclasses import replace

import msgspec
import pytest

from tests.support.builders import cluster, manifest, node, running
from whyqueued.config.root import Config
from whyqueued.render.templates import environment
from whyqueued.server.doctor.names import unmatched_names
from whyqueued.server.doctor.overrides import check_overrides
from whyqueued.server.doctor.slack import check_bot_token
from whyqueued.services.survey import Survey
from whyqueued.slack.scopes import OPTIONAL_SCOPES

pytestmark = pytest.mark.slow

MODEL = "nvidia.com/gpu.product"
WORK = [
    node("a", labels={MODEL: "NVIDIA-H100", "zone": "a"}),
    node("b", labels={MODEL: "NVIDIA-L4", "zone": "b"}),
    running("train", on="a", namespace="vision", labels={"lab/user": "ada"}),
]
NAMESPACES = [manifest("v1", "Namespace", name, None) for name in ("vision", "empty")]
H100 = {"name": "h100", "selector": {MODEL: "NVIDIA-H100"}}
SOUND = {
    "access": {"channels": {"C1": ["vision", "east/empty"], "C2": ["*", "east/*"]}},
    "alerts": {"rules": [{"namespaces": ["vis*"], "pools": ["H100"], "channel": "C1"}]},
    "owner_labels": ["lab/user"],
    "pools": [H100, {"name": "NVIDIA-L4"}],
}


def with_pool(**pool):
    return {"pools": [H100, {"name": "more", **pool}]}


UNMATCHED = {
    "Did you mean vision?": {"access": {"channels": {"C1": ["visoin"]}}},
    "no such namespace in east": {"access": {"channels": {"C1": ["east/nlp"]}}},
    "names the cluster west": {"access": {"channels": {"C1": ["west/vision"]}}},
    "namespaces has nlp-*": {"alerts": {"rules": [{"namespaces": ["nlp-*"], "mute": True}]}},
    "clusters[0].namespaces": {"clusters": [{"namespaces": ["visoin"]}]},
    "no such pool. Did you mean h100?": {"alerts": {"rules": [{"pools": ["h10"], "mute": True}]}},
    "only NVIDIA-H100, NVIDIA-L4": with_pool(selector={MODEL: "L4"}),
    f"Did you mean {MODEL}?": with_pool(selector={"nvidia.com/gpu-product": "NVIDIA-L4"}),
    "all of its labels at once": with_pool(selector={MODEL: "NVIDIA-L4", "zone": "a"}),
    "h100 comes first": with_pool(selector={"zone": "a"}),
    "Did you mean NVIDIA-L4?": with_pool(name="nvidia-l4"),
    "Choose from east": with_pool(cluster="west"),
    "no workload carries. GPU work does carry lab/user": {"owner_labels": ["lab/owner"]},
    "Set owner_labels. GPU work does carry lab/user": {"owner_labels": ["owner", "user"]},
}


def unmatched(settings, **clusters):
    surveys = [Survey(replace(cluster(*each), cluster=name)) for name, each in clusters.items()]
    return list(unmatched_names(msgspec.convert(settings, Config), surveys))


def test_names_that_match_get_no_warning():
    assert unmatched(SOUND, east=WORK + NAMESPACES) == []


@pytest.mark.parametrize(("said", "change"), UNMATCHED.items(), ids=UNMATCHED)
def test_a_name_that_matches_nothing_gets_one_warning(said, change):
    (warning,) = unmatched(SOUND | change, east=WORK + NAMESPACES)

    assert said in warning


def test_a_name_need_only_match_in_one_cluster():
    assert unmatched(SOUND, east=WORK + NAMESPACES, west=[node("c"), NAMESPACES[1]]) == []


def test_a_namespace_is_not_called_missing_where_none_could_be_listed():
    assert unmatched(SOUND, east=WORK) == []


GATED, TICKET = "facts/scheduling/gated.j2", "tickets/ticket.j2"


def bundled(path):
    return environment().loader.get_source(environment(), path)[0]


def overriding(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return [" ".join(each) for each in check_overrides(Config(templates=str(folder)))]


OUTDATED = {
    f"warn.*overrides nothing. Did you mean {GATED}": {"facts/gated.j2": ""},
    "fail.*has a mistake on line 1": {TICKET: "{% macro %}"},
    "warn.*macro titel, which nothing calls.*title": {TICKET: "{% macro titel(a) %}{% endmacro %}"},
    r"warn.*is now body\(answer, ": {TICKET: "{% macro body(answer) %}{% endmacro %}"},
    "warn.*reads f.gate,.*gates": {GATED: bundled(GATED).replace("f.gates", "f.gate")},
    "warn.*block tip, which nothing": {GATED: bundled(GATED) + "{% block tip %}{% endblock %}"},
    "warn.*lacks the block .*detail": {GATED: "{% block headline %}held{% endblock %}"},
}


@pytest.mark.parametrize(("said", "files"), OUTDATED.items(), ids=OUTDATED)
def test_an_override_that_no_longer_matches_ours_is_named(tmp_path, said, files):
    (result,) = overriding(tmp_path, files)

    assert re.match(said, result)


def test_copies_of_our_templates_and_helpers_of_ones_own_pass(tmp_path):
    files = {path: bundled(path) for path in environment().list_templates(extensions=["j2"])}
    files[TICKET] = """{% import "mine.j2" as mine %}{% macro tag() %}GPU{% endmacro %}
        {% macro title(answer, more=none) %}{{ tag() }}{% endmacro %}"""

    assert overriding(tmp_path, files | {"mine.j2": "", "..data/mine.j2": ""}) == []


@pytest.fixture
def slack_results(slack, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack.bot_token)

    def results(**settings):
        config = msgspec.convert(settings | {"slack": {"api_url": slack.api_url}}, Config)
        return [" ".join(each) for each in check_bot_token(config)]

    return results


def test_an_app_from_the_first_manifest_passes_and_hears_what_it_would_gain(slack, slack_results):
    slack.scopes -= OPTIONAL_SCOPES.keys()

    signed_in, gains = slack_results()

    assert signed_in.startswith("ok")
    assert gains.startswith("warn")
    assert all(scope in gains and gain in gains for scope, gain in OPTIONAL_SCOPES.items())


def test_without_the_header_the_scopes_are_unknown(slack, slack_results, monkeypatch):
    serve = slack.serve
    monkeypatch.setattr(slack, "serve", lambda *request: (200, {}, serve(*request)[2]))

    (result,) = slack_results()

    assert re.match("warn.*scopes are unknown", result)


def test_only_a_public_channel_that_sees_everything_is_flagged(slack, slack_results):
    channels = {"CALL": ["*"], "CEAST": ["east/*"], "CPRIVATE": ["*"], "CTEAM": ["nlp"]}
    for channel in channels:
        slack.add_channel(channel, private=channel == "CPRIVATE")

    results = slack_results(access={"mode": "channels", "channels": channels})

    assert re.findall(r"warn (\w+) is a public channel", " ".join(results)) == ["CALL", "CEAST"]
