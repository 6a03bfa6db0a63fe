"""ML operators and autoscalers. A new one is a module and a line here."""

from whyqueued.kube.kinds.operators import (
    appwrapper,
    argo,
    jobset,
    karpenter,
    kserve,
    kserve_llm,
    kubeflow,
    leader_worker_set,
    notebook,
    polyaxon,
    ray,
    spark,
    trainer,
)
from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = (
    *appwrapper.KINDS,
    *argo.KINDS,
    *jobset.KINDS,
    *karpenter.KINDS,
    *kserve.KINDS,
    *kserve_llm.KINDS,
    *kubeflow.KINDS,
    *leader_worker_set.KINDS,
    *notebook.KINDS,
    *polyaxon.KINDS,
    *ray.KINDS,
    *spark.KINDS,
    *trainer.KINDS,
)
