"""Creates a claim or a claim template again, changed as a step says."""

import copy

from tests.differential.store import key_of
from whyqueued.diagnosis.fixes import claims

_DEVICE_STEPS = claims.DropDeviceSelectors | claims.DropDeviceConstraints | claims.FewerDevices


def edit_claim(fact, workload, store):
    """False if the step is of another kind."""
    _, namespace, _ = key_of(workload)
    if isinstance(fact, claims.OtherStorageClass):
        for volume in workload["spec"]["volumes"]:
            if volume["name"] == fact.claim and "ephemeral" in volume:
                volume["ephemeral"]["volumeClaimTemplate"]["spec"]["storageClassName"] = fact.after
        if claim := store.api.get("v1", "PersistentVolumeClaim", fact.claim, namespace):
            _recreate(store, claim, claim["spec"] | {"storageClassName": fact.after})
        return True
    if isinstance(fact, _DEVICE_STEPS):
        found = store.objects("ResourceClaim", "ResourceClaimTemplate")
        (claim,) = (each for each in found if key_of(each)[1:] == (namespace, fact.claim))
        spec = copy.deepcopy(claim["spec"])
        _loosen(fact, spec.get("spec", spec)["devices"])
        _recreate(store, claim, spec)
        return True
    return False


def _loosen(fact, demand):
    if isinstance(fact, claims.DropDeviceConstraints):
        demand["constraints"] = []
        return
    for request in demand["requests"]:
        for option in request.get("firstAvailable") or [request["exactly"]]:
            if option["deviceClassName"] != fact.device_class:
                continue
            if isinstance(fact, claims.DropDeviceSelectors):
                option["selectors"] = []
            elif "count" in option:
                option["count"] = min(option["count"], fact.after)


def _recreate(store, claim, spec):
    _, namespace, name = key_of(claim)
    store.delete(claim)
    store.put(claim | {"metadata": {"namespace": namespace, "name": name}, "spec": spec})
