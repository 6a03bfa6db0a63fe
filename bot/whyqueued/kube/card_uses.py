"""The shared cards that a scheduler has given to a pod, from its annotations and labels."""

import re

import msgspec

from whyqueued.kube.wire import Metadata
from whyqueued.model.pods import CardUse, PodShape
from whyqueued.model.shared_gpus import card_number

_HAMI, _VOLCANO = "hami.io/vgpu-devices-allocated", "volcano.sh/vgpu-ids-new"
_KAI_GROUP = "runai-gpu-group"
# Card, vendor, MiB and percent of cores. A MIG instance follows its card's name in brackets.
_USE = re.compile(r"([^,:;\[]+)(?:\[[^,]*)?,[^,]*,(\d{1,10}),(\d{1,10})")


def card_uses(meta: Metadata, shape: PodShape) -> tuple[CardUse, ...]:
    if written := meta.annotations.get(_HAMI) or meta.annotations.get(_VOLCANO):
        by_container = str(msgspec.json.decode(written)).split(";")
        containers = shape.containers
        if len(by_container) > len(containers):
            # Init containers are listed too, and have ended by the time that the others run.
            pairs = zip(by_container, containers, strict=False)
            running = [text for text, each in pairs if each.sidecar or not each.init]
            by_container = running if any(running) else by_container
        found = _USE.findall(";".join(by_container))
        return tuple(CardUse(card_number(card), int(mib), int(cores)) for card, mib, cores in found)
    if _KAI_GROUP in meta.labels or "gpu-fraction-num-devices" in meta.annotations:
        groups = {v for key, v in meta.labels.items() if key.partition("/")[0] == _KAI_GROUP}
        return tuple(CardUse(card_number(each)) for each in sorted(groups))
    return ()
