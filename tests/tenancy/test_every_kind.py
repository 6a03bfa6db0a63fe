"""Every kind that is read, filled from its decoder's own types, so later fields count too."""

import random
from collections import defaultdict

import pytest
from msgspec import inspect

from tests.alerts.workplace import COLLEAGUE, ON_CALL, OWNER, TEAM, stuck
from tests.support.builders import NAMESPACE, event, manifest, node, running, stamp
from tests.support.slack_limits import text_of
from tests.tenancy.markers import MARK, RIVAL, leaks
from tests.tenancy.test_slack import all_that_left, click_everything, settled, work
from whyqueued.kube.kinds import KINDS

pytestmark = pytest.mark.slow

__all__ = ["work"]

COMMANDS = (
    *("train", "list", "triage", "bundle train", "check 1x8", "queue", "mark"),
    *("pools", "tasks", "tasks csv", "users", "disk evicted", "faults", "waits", "waits csv"),
)
_DEEPEST = 14
_OF_AUTOSCALERS = ("NodeClass", "NodeClaim", "NodePool")


def filled(shape, dice, text, name="", depth=0):
    """`text` gives a string field's value from its name. Each seed leaves other fields out."""

    def below(inner, name=name):
        return filled(inner, dice, text, name, depth + 1)

    match shape:
        case inspect.StructType():
            fields = (e for e in shape.fields if e.required or dice.random() * _DEEPEST > depth / 3)
            return {
                each.encode_name: below(each.type, each.encode_name)
                for each in fields
                if depth < _DEEPEST or each.required
            }
        case inspect.UnionType():
            choices = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
            # A quantity may be written as a number.
            return 1 if any(isinstance(e, inspect.IntType) for e in choices) else below(choices[0])
        case inspect.DictType():
            return {text("key"): below(shape.value_type)}
        case inspect.CollectionType():
            return [below(shape.item_type)]
        case inspect.StrType() | inspect.RawType() | inspect.AnyType():
            return text(name)
    return {inspect.BoolType: False, inspect.DateTimeType: stamp(60)}.get(type(shape), 1)


def made(kind, namespace, name, dice, text):
    body = filled(inspect.type_info(kind.wire), dice, text)
    labels = dict.fromkeys((text("key"), "owner"), text("value"))
    head = manifest(f"{kind.group}/v1".lstrip("/"), kind.kind, name, namespace, labels=labels)
    head["metadata"]["annotations"] = labels
    return body | head


def another_tenants(dice):
    """One of each kind, and a pod of each that holds a GPU."""
    for index, kind in enumerate(each for each in KINDS if each.namespaced):
        written = made(kind, RIVAL, f"{MARK}-{index}", dice, lambda _: MARK)
        if kind.kind == "Event":
            written["involvedObject"] = written.get("involvedObject", {}) | {"namespace": RIVAL}
        yield written
        yield running(f"{MARK}-pod-{index}", on="gpu-0", namespace=RIVAL, owner=written)


def the_clusters_own(dice):
    """Their names and labels are everyone's to see. What is written about them is not."""

    for index, kind in enumerate(each for each in KINDS if not each.namespaced):
        # An autoscaler relays the cloud's errors, which are shown without tenants' names.
        unknown_word = "image" if kind.kind.endswith(_OF_AUTOSCALERS) else MARK
        said = f"{unknown_word} was pulled by {RIVAL}/{MARK}-0"
        texts = defaultdict(lambda: "plain", message=said, note=said)
        yield (written := made(kind, None, f"plain-{index}", dice, texts.__getitem__))
        yield event(written, dice.choice(("ImageGCFailed", "SystemOOM", "Failed")), said)


def neighbours_errors(dice):
    """Another job in the same namespace, whose kubelet quotes its secrets."""
    reason = dice.choice(("Unhealthy", "Failed", "FailedPostStartHook"))
    yield (neighbour := running("neighbour", on="gpu-0", gpus=0, namespace=NAMESPACE))
    yield event(neighbour, reason, f'exec: "tool login {MARK}": not found')


@pytest.mark.parametrize("seed", range(3))
def test_no_string_of_any_kind_reaches_any_output(work, seed, caplog):
    dice = random.Random(seed)
    theirs = list(another_tenants(dice))
    machine = node("gpu-0", gpus=len(theirs) // 2, cpu=500)
    work.east.holds(machine, theirs, [*the_clusters_own(dice), *neighbours_errors(dice)], stuck())
    for loop in ("history", "alerts", "alerts", "insights"):
        work.sweep(loop=loop)

    replies = [settled(work, work.slack.command(each, OWNER, TEAM))[0] for each in COMMANDS]
    click_everything(work, replies[0])

    assert work.outbox.tickets
    assert [each.getMessage() for each in caplog.records if each.exc_info] == []
    assert leaks(*all_that_left(work), caplog.text) == []
    assert MARK in text_of(work.ask("ml/train", COLLEAGUE, ON_CALL))
    unread = {each.kind for each in work.east.snapshot().unread if each.ref}
    assert len(unread) < len(KINDS) / 4, unread
