"""Plants a marker in everything that one namespace's people must not see."""

import copy
import re

from tests.bundles.support import files_of
from tests.support.builders import manifest

MARK = "zzmark"
RIVAL = f"{MARK}-team"
CREDENTIALS = (
    f"GET https://user:{MARK}@example.com/a?sig={MARK} failed with Authorization: "
    f"Bearer {MARK}{MARK} and password={MARK}"
)
_WORD = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_OWNER_KEYS = ("owner", "user", "hub.jupyter.org/username", "operation.polyaxon.com/name")


def leaks(*texts):
    """The marker in its surroundings, so that a failure shows where it came from."""
    pattern = re.compile(f".{{0,80}}{MARK}.{{0,40}}", re.IGNORECASE)
    texts = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in texts]
    return [hit for text in texts if MARK in text.lower() for hit in pattern.findall(text)]


def unzipped(data):
    return b"\n".join(files_of(data).values())


def planted(objects, is_foreign):
    """Moves foreign objects to marked namespaces under marked names, and adds secrets to all."""
    objects = copy.deepcopy(objects)
    foreign = [each for each in objects if is_foreign(each)]
    rest = [each for each in objects if not is_foreign(each)]
    own = {each["metadata"].get(key) for each in rest for key in ("name", "namespace")}
    names = {each["metadata"]["name"] for each in foreign if each["kind"] in _WORK} - own
    for each in foreign:
        _make_foreign(each, names)
    for each in objects:
        _add_secrets(each, names)
    namespaces = {each["metadata"]["namespace"] for each in foreign}
    return [
        *objects,
        *(manifest("v1", "Namespace", name, None, labels={MARK: MARK}) for name in namespaces),
        *(manifest("v1", "Secret", "keys", ns, stringData={MARK: MARK}) for ns in own if ns),
    ]


_WORK = ("Pod", "Job", "ReplicaSet", "Deployment", "Workload", "PodGroup", "Workflow", "PyTorchJob")


def _dicts(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in list(value.values() if isinstance(value, dict) else value):
            yield from _dicts(each)


def _renamed(text, names):
    text = _WORD.sub(lambda m: f"{MARK}-{m[0]}" if m[0] in names else m[0], text)
    return re.sub(rf"([\w-]+/{MARK}-)", rf"{MARK}-\1", text)


def _make_foreign(written, names):
    for part in _dicts(written):
        for key, value in part.items():
            if isinstance(value, str) and key == "namespace":
                part[key] = f"{MARK}-{value}"
            elif isinstance(value, str) and key in ("message", "image", "uid"):
                part[key] = f"{value}{MARK}"
            elif isinstance(value, str) and value in names:
                part[key] = f"{MARK}-{value}"
        for container in (*part.get("containers", ()), *part.get("initContainers", ())):
            container["name"] += MARK
            part["serviceAccountName"] = MARK
    for field in ("labels", "annotations"):
        marks = dict.fromkeys((MARK, *_OWNER_KEYS), f"{MARK}-person")
        written["metadata"][field] = (written["metadata"].get(field) or {}) | marks


def _add_secrets(written, names):
    meta = written["metadata"]
    meta["annotations"] = (meta.get("annotations") or {}) | {"example.com/note": MARK}
    for part in _dicts(written):
        if isinstance(part.get("message"), str):
            part["message"] = _renamed(part["message"], names)
        for container in (*part.get("containers", ()), *part.get("initContainers", ())):
            container |= {"env": [{"name": MARK, "value": MARK}], "command": [MARK], "args": [MARK]}
    if written["kind"] == "Event":
        written["message"] = f"{written.get('message', '')} {CREDENTIALS}"
