"""What the filters say of the pod named `train`."""

from tests.support.builders import NAMESPACE
from whyqueued.diagnosis.scheduler.filters.node_affinity import LabelMismatch
from whyqueued.diagnosis.scheduler.filters.resources import NotEnoughFree
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.model.pods import Pod
from whyqueued.render.templates import wording

_BLOCKS = ("reason", "headline", "detail", "advice")
_NEVER_A_FINDING = (LabelMismatch, NotEnoughFree)


def fit(snapshot):
    return fit_of(snapshot.get(Pod, "train", NAMESPACE), snapshot)


def verdicts(snapshot):
    """By node, the names of its rejections, each of which must also have its words."""
    found = {name: fit(snapshot).reasons(name) for name in snapshot.nodes}
    for name in found:
        words(snapshot, name)
    return {name: [type(each).__name__ for each in why] for name, why in found.items() if why}


def words(snapshot, node):
    parts = [
        wording().say(why, block, nodes=(node,), now=snapshot.now, namespace=NAMESPACE)
        for why in fit(snapshot).reasons(node)
        for block in (_BLOCKS[:1] if isinstance(why, _NEVER_A_FINDING) else _BLOCKS)
    ]
    assert all(parts)
    return "\n".join(parts)
