"""Claims for storage and devices."""

import pytest

from tests.claims import builders as make
from tests.fixes.helpers import ZONE, Advised
from tests.support.builders import job, node

NUMA = f"{make.GPUS}/numa"


@pytest.mark.parametrize(
    ("claims", "volumes"),
    [
        ([make.claim("data", "fsat")], make.mounts("data")),
        ([], [make.scratch("data", "fsat")]),
    ],
)
def test_a_missing_storage_class_gives_way_to_the_default(claims, volumes):
    classes = [make.storage_class("archive"), make.storage_class("fast", default=True)]

    advised = Advised(node("a"), *classes, *claims, job("train", volumes=volumes), draft=True)

    assert advised.summaries == [
        "Make the storage claim `data` again with class `fast` instead of `fsat`."
    ]
    assert advised.fixes[0].patch is None


def test_a_disk_with_data_is_never_replaced_but_gets_a_node():
    advised = Advised(
        node("a", labels={ZONE: "east"}),
        make.storage_class("fast", default=True),
        *make.bound("data", on=make.within(ZONE, "west")),
        job("train", volumes=make.mounts("data")),
        draft=True,
    )

    assert advised.kinds == ["AddNodes"]
    assert advised.fact("AddNodes").labels == {ZONE: "west"}


@pytest.mark.parametrize(
    ("demand", "summary"),
    [
        (make.demand(make.option(4)), "Ask for 2 devices instead of 4 in the device claim `gpus`."),
        (
            make.demand(make.option(1, f"device.attributes['{make.GPUS}'].numa == 7")),
            "Remove the selectors from the device claim `gpus`",
        ),
        (make.demand(make.option(2), same=NUMA), f"Remove the constraint on `{NUMA}`"),
    ],
)
def test_device_claims(demand, summary):
    advised = Advised(
        node("a", 0),
        make.device_class(),
        make.device_slice("a", [make.device("x", numa=0), make.device("y", numa=1)]),
        make.device_template("gpus", demand),
        job("train", gpus=0, resourceClaims=make.templated("gpus")),
        draft=True,
    )

    assert [each[: len(summary)] for each in advised.summaries] == [summary]
