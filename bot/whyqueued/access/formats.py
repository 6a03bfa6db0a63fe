"""The fields of known message formats: all that is carried of text that may hold anything.

A pattern may match only fixed words, numbers and, for a pod, the names of its own objects.
"""

import re

GAP = " … "

_NAME = r"[\w.-]{1,253}"
_OF_A_NODE = (
    r"\b(?i:xid)\b(?: \(PCI:[\da-fA-F:.]{1,16}\))?[ :=]{0,3}(?:error:? )?\d{1,3}\b",
    r"Kubelet (?:stopped|never) post(?:ing|ed) node status",
    r"kubelet (?:has|is posting) (?:no |(?:in)?sufficient )?(?:disk|memory|PID|ready)"
    r" (?:pressure|available|status)",
    r"PLEG is not healthy|container runtime (?:is down|network not ready)",
    r"cni (?:plugin not initialized|config uninitialized)|System OOM encountered",
)
_OF_A_COMMAND = (
    r"executable file not found(?: in \$PATH)?|not found in \$PATH|exec format error",
    r"(?i:no such file or directory|permission denied|is a directory|invalid argument)",
    r"exited with \d{1,3}|no command specified|context deadline exceeded|connection refused",
    r"statuscode: \d{3}",
)
_OF_A_POD = (
    *_OF_A_COMMAND,
    r"(?:Liveness|Readiness|Startup) probe (?:failed|errored|warning)",
    rf"Container {_NAME} failed (?:liveness|startup) probe",
    r"(?:Post|Pre)(?:Start|Stop)Hook|lifecycle hook|runAsNonRoot|Multi-Attach error",
    rf'(?i:secret|configmap) "{_NAME}" not found',
    rf"couldn't find key {_NAME} in (?:Secret|ConfigMap) {_NAME}/{_NAME}",
    rf"non-existent (?:secret|config) key: {_NAME}",
    r"The node (?:was low on resource: (?:memory|ephemeral-storage|inodes|pids)"
    r"|had condition: \[(?:Disk|Memory|PID)Pressure\])",
    r"Usage of EmptyDir volume|ephemeral (?:local )?storage|node shutdown",
    r"(?:Failed to pull|Back-off pulling|Pulling) image|manifest unknown|toomanyrequests",
    r"pull access denied|40[13] (?:Unauthorized|Forbidden)|no such host|i/o timeout",
    r"no space left on device|no match for platform|timed out waiting",
    r"unsatisfied condition: cuda[>=]{1,2}[\d.]{1,8}|driver/library version mismatch",
    r"Resources cannot be allocated with Topology locality|no healthy devices present",
    r"(?i:back-off)(?: \w{1,8}s)? restarting failed container",
)
_NODE, _COMMAND, _POD = (
    re.compile("|".join(each)) for each in (_OF_A_NODE, _OF_A_COMMAND, _OF_A_POD)
)


def node_fields(text: str) -> str:
    return _fields(_NODE, text)


def pod_fields(text: str) -> str:
    return _fields(_POD, text)


def command_fields(text: str) -> str:
    """How a command, probe or hook failed, without what it was or what it printed."""
    return _fields(_COMMAND, text)


def _fields(formats: re.Pattern[str], text: str) -> str:
    return GAP.join(dict.fromkeys(formats.findall(text)))
