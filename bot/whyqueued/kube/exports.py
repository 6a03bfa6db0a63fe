"""Turns an object that was read from a cluster back into one that can be submitted."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

Manifest = dict[str, Any]

_SERVER_METADATA = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Labels, annotations and gates. Those of a queue system are declared by that system.
_WRITTEN_BY_THE_CLUSTER = re.compile(
    r"""
    kubectl\.kubernetes\.io/last-applied-configuration | deployment\.kubernetes\.io/.*
    | batch\.kubernetes\.io/(controller-uid|job-name|job-tracking|cronjob-scheduled-timestamp)
    | kubernetes\.io/(limit-ranger|psp) | cni\.projectcalico\.org/(containerID|podIPs?)
    | k8s\.v1\.cni\.cncf\.io/networks?-status | hami\.io/(bind-.*|vgpu-(devices-.*|node|time))
    """,
    re.VERBOSE,
)
_JOB_LABELS = ("controller-uid", "job-name")
_CONTROLLERS_FINALIZER = re.compile(r"foregroundDeletion|orphan|.*(kubernetes|k8s)\.io/.*")
_TOKEN_VOLUME = "kube-api-access-"
_DEFAULT_TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{state}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for state in ("not-ready", "unreachable")
]
_POD_DEFAULTS = {"dnsPolicy": "ClusterFirst", "enableServiceLinks": True, "securityContext": {}}
_CONTAINER_DEFAULTS = {
    "resources": {},
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}


def is_export(manifest: Manifest) -> bool:
    return not {"uid", "resourceVersion"}.isdisjoint(manifest.get("metadata") or ())


def cleaned(exported: Manifest, added: re.Pattern[str]) -> Manifest:
    """`added` matches the labels, annotations and gates that queue systems write."""
    manifest = deepcopy(exported)
    manifest.pop("status", None)
    meta, spec = manifest["metadata"], manifest.get("spec") or {}
    kind = manifest["apiVersion"], manifest["kind"]
    if kind == ("v1", "Pod"):
        _clean_pod(spec, owner_chose_node=_owner_chose_node(meta))
    if kind == ("batch/v1", "Job") and not spec.get("manualSelector"):
        _clean_job(manifest)
    _drop(meta, *_SERVER_METADATA, "generateName")
    _keep(meta, "finalizers", lambda name: not _CONTROLLERS_FINALIZER.fullmatch(name))

    def is_own(key: str) -> bool:
        return not (_WRITTEN_BY_THE_CLUSTER.fullmatch(key) or added.fullmatch(key))

    templates = list(_templates(manifest))
    built_in = "." not in manifest["apiVersion"]
    for each in templates:
        _keep(each["spec"], "schedulingGates", lambda gate: is_own(gate["name"]))
        if built_in:
            _drop_defaults(each["spec"])
    for each in (manifest, *templates, spec.get("jobTemplate") or {}):
        written = each.get("metadata") or {}
        _drop(written, "creationTimestamp")
        _keep(written, "labels", is_own)
        _keep(written, "annotations", is_own)
        if not written:
            _drop(each, "metadata")
    return manifest


def _templates(value: Any) -> Iterator[Manifest]:
    """The pod or pod templates in an object of any kind."""
    if isinstance(value, dict):
        if isinstance(value.get("spec"), dict) and "containers" in value["spec"]:
            yield value
            return
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _templates(each)


def _clean_job(job: Manifest) -> None:
    """The API server refuses a Job that brings the selector and labels made for another."""
    _drop(job["spec"], "selector", "manualSelector")
    for each in (job, job["spec"].get("template") or {}):
        _keep(each.get("metadata") or {}, "labels", lambda key: key not in _JOB_LABELS)


def _clean_pod(spec: Manifest, *, owner_chose_node: bool) -> None:
    # Admission works these out again, and refuses a pod that states other values.
    _drop(spec, "priority", "preemptionPolicy", "overhead", "ephemeralContainers")
    if not owner_chose_node:
        _drop(spec, "nodeName")
    _keep(spec, "tolerations", lambda each: each not in _DEFAULT_TOLERATIONS)
    for holder, key in [(spec, "volumes"), *((each, "volumeMounts") for each in _containers(spec))]:
        _keep(holder, key, lambda each: not each["name"].startswith(_TOKEN_VOLUME))
    for rule in _label_key_rules([spec.get("affinity"), spec.get("topologySpreadConstraints")]):
        _undo_label_keys(rule)


def _owner_chose_node(meta: Manifest) -> bool:
    """A binding sets the same field, and is recorded in neither of these."""
    applied = (meta.get("annotations") or {}).get(_LAST_APPLIED, "")
    return '"nodeName"' in applied or "f:nodeName" in str(meta.get("managedFields"))


def _label_key_rules(value: Any) -> Iterator[Manifest]:
    if isinstance(value, dict):
        if "labelSelector" in value:
            yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _label_key_rules(each)


def _undo_label_keys(rule: Manifest) -> None:
    """The API server copies `matchLabelKeys` into the selector, and refuses to find them there."""
    keys = [*(rule.get("matchLabelKeys") or ()), *(rule.get("mismatchLabelKeys") or ())]
    _keep(rule["labelSelector"] or {}, "matchExpressions", lambda each: each["key"] not in keys)


def _drop_defaults(spec: Manifest) -> None:
    # An old name for `serviceAccountName`, which would bring back one that a fix removes.
    _drop(spec, "serviceAccount")
    pairs: list[tuple[Manifest, Mapping[str, object]]] = [(spec, _POD_DEFAULTS)]
    pairs += ((each, _CONTAINER_DEFAULTS) for each in _containers(spec))
    for fields, defaults in pairs:
        _drop(fields, *(key for key, value in defaults.items() if fields.get(key) == value))


def _containers(spec: Manifest) -> list[Manifest]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def _drop(fields: Manifest, *keys: str) -> None:
    for key in keys:
        fields.pop(key, None)


def _keep(fields: Manifest, key: str, wanted: Callable[[Any], bool]) -> None:
    """Filters a list, or a map by its keys, and removes it if that leaves it empty."""
    found = fields.get(key) or ()
    kept = list(filter(wanted, found))
    if not kept:
        _drop(fields, key)
    else:
        fields[key] = {name: found[name] for name in kept} if isinstance(found, dict) else kept
