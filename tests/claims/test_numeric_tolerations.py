"""`Gt` and `Lt` tolerations, as of Kubernetes 1.35."""

import pytest

from tests.support.answers import check
from tests.support.builders import job, node


@pytest.mark.parametrize(
    ("taint", "operator", "value", "tolerated"),
    [
        ("950", "Gt", "900", True),
        ("900", "Gt", "900", False),
        ("950", "Lt", "1000", True),
        ("950", "Lt", "900", False),
        ("0950", "Gt", "900", False),
        ("high", "Gt", "900", False),
    ],
)
def test_the_taint_is_compared_with_the_toleration(taint, operator, value, tolerated):
    draft = job("j", tolerations=[{"key": "sla", "operator": operator, "value": value}])

    answer = check(draft, node("a", taint=f"sla={taint}"))

    assert answer.cause == ("none" if tolerated else "taint_not_tolerated")
