import io
import json

import jsonpatch

from tests.support.builders import NAMESPACE, cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.access.filter import restrict
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.pipeline import case_of, diagnose
from whyqueued.diagnosis.simulation.changes import with_deleted
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.kube.documents import read_items
from whyqueued.kube.dump import snapshot_of
from whyqueued.model.controllers import Controller
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.render.answer import word
from whyqueued.render.templates import wording

MODEL = "nvidia.com/gpu.product"
HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Advised:
    """The fixes for the workload named `train`. Making one proves each of its patches."""

    def __init__(self, *objects, pools=(), utilization=None, draft=False):
        self.written = next(each for each in objects if each["metadata"]["name"] == "train")
        policy = Policy(pools=tuple(pools))
        if draft:
            snapshot = cluster(*(each for each in objects if each is not self.written))
            self.case = draft_case(snapshot, decoded(self.written), policy)
        else:
            self.case = case_of(cluster(*objects), decoded(self.written), policy)
        samples = {(NAMESPACE, name): share for name, share in (utilization or {}).items()}
        self.report = diagnose(self.case, Insights(gpu_utilization=samples))
        self.fixes = self.answer().fixes
        self.summaries = [each.summary for each in self.fixes]
        self.kinds = [
            "+".join(type(step.fact).__name__ for step in each.steps) for each in self.report.fixes
        ]
        for each in self.fixes:
            left = blockers_after(self.case, self.written, each.patch) if each.patch else []
            assert bool(left) == bool(each.patch and each.then_waits)

    def answer(self, audience=EVERYTHING):
        return word(restrict(self.report, audience, self.case.snapshot), wording())

    def fix(self, kind):
        return self.fixes[self.kinds.index(kind)]

    def fact(self, kind):
        return self.report.fixes[self.kinds.index(kind)].steps[0].fact

    def patched(self, kind):
        """The pod spec after the patch."""
        spec = jsonpatch.apply_patch(self.written, list(self.fix(kind).patch))["spec"]
        return spec["template"]["spec"] if "template" in spec else spec


def decoded(manifest):
    snapshot = snapshot_of(read_items(io.BytesIO(json.dumps(manifest).encode()), "manifest"))
    return next(each for each in snapshot.records() if isinstance(each, Pod | Controller))


def blockers_after(case, manifest, patch):
    """Deletes the work, and submits its manifest again with the patch applied."""
    top = decoded(jsonpatch.apply_patch(manifest, list(patch)))
    snapshot = case.snapshot if case.draft else with_deleted(case.snapshot, case.workload.family)
    again = draft_case(snapshot, top, case.policy)
    assert again.workload.needed
    return [each.fact for each in blockers(again).findings]


def pod_rule(kind, labels, topology=HOST):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
    return {kind: {REQUIRED: [term]}}


def node_rule(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def resources(**sides):
    return {"container": {"resources": sides}}
