"""Every field of every record, including those added later, is concealed in a bundle."""

import enum
import types
import typing

import msgspec
import pytest

from tests.bundles.support import only
from tests.support.builders import cluster, node, pending
from tests.tenancy.markers import RIVAL, leaks
from whyqueued.access.audience import EVERYTHING
from whyqueued.access.filter import restrict
from whyqueued.bundle.format import decode, encode, record_classes
from whyqueued.bundle.slice import slice_of
from whyqueued.diagnosis.pipeline import case_of, diagnose
from whyqueued.model.insights import Insights
from whyqueued.model.kueue import QuotaOwner
from whyqueued.model.pods import Pod
from whyqueued.model.records import ConfigMap, Event

# Events are left out altogether, and the only ConfigMaps that are read are the cluster's own.
CLASSES = [each for each in record_classes().values() if each not in (ConfigMap, Event, QuotaOwner)]
PLAIN = cluster(node("gpu-1"), pending("train"))


def marked(hint):
    """A value of this type with the marker wherever it can hold text."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union, typing.Annotated):
        return marked(parts[0])
    if origin is typing.Literal:
        return parts[0]
    if origin in (tuple, frozenset):
        return origin(marked(each) for each in parts if each is not ...)
    if origin is dict:
        return {marked(parts[0]): marked(parts[1])}
    if issubclass(hint, enum.Enum):
        return next(iter(hint))
    if issubclass(hint, msgspec.Struct):
        fields = msgspec.structs.fields(hint)
        return hint(**{each.name: marked(each.type) for each in fields})
    # A volume that is `available` belongs to nobody.
    return {str: RIVAL, bool: False}.get(hint, 1)


def stored(record, audience):
    snapshot = PLAIN.apply([record])
    case = case_of(snapshot, snapshot.get(Pod, "train", "ml"))
    report = restrict(
        diagnose(case_of(PLAIN, PLAIN.get(Pod, "train", "ml")), Insights()), audience, PLAIN
    )
    return encode(slice_of(case, audience, Insights(), report.value))


@pytest.mark.parametrize("cls", CLASSES, ids=lambda each: each.__name__)
def test_no_field_of_another_tenants_record_keeps_its_text(cls):
    record = marked(cls)

    concealed = stored(record, only("ml"))

    assert leaks(concealed) == []
    assert any(type(each) is cls for each in decode(concealed).snapshot.records())
    shown = decode(stored(record, EVERYTHING)).snapshot.get(cls, record.key, RIVAL)
    assert (shown.name, shown.labels) == (record.name, record.labels)
