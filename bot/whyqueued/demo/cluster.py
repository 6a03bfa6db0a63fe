"""The sample cluster: three pools, the work on them, and four jobs that wait."""

from whyqueued.demo.manifests import HOUR, Job, Manifest, Pool, job, node, queue

H100 = Pool("h100-train", "NVIDIA-H100-80GB-HBM3", "p5.48xlarge", gpus=8, cpu=192, memory_gib=2000)
A100 = Pool("a100-shared", "NVIDIA-A100-SXM4-80GB", "p4de.24xlarge", 8, cpu=96, memory_gib=1100)
L4 = Pool("l4-vision", "NVIDIA-L4", "g6.12xlarge", gpus=4, cpu=48, memory_gib=190)

NODES = {H100: 6, A100: 3, L4: 3}
QUEUES = {H100: (48, "BestEffortFIFO"), A100: (24, "StrictFIFO"), L4: (2, "BestEffortFIFO")}
BROKEN_NODE = "l4-3"

JOBS = (
    # Fragmentation: 19 H100s are free, but never 8 on one node.
    Job("nlp", "llama-ft", "user-a", H100, replicas=2, gpus=8, hours=3.2, state="unplaced"),
    Job("nlp", "reward-model", "user-b", H100, 1, 8, hours=30, on=("h100-1",), limit_hours=36),
    Job("nlp", "distill-8b", "user-a", H100, 1, 4, hours=9, on=("h100-2",), limit_hours=12),
    Job("nlp", "tokenizer-sweep", "user-b", H100, 1, 4, hours=120, on=("h100-3",)),
    Job("vision", "clip-pretrain", "user-c", H100, 2, 4, hours=52, on=("h100-4", "h100-5")),
    Job("vision", "video-embed", "user-d", H100, 1, 5, hours=6, on=("h100-6",), limit_hours=24),
    # Head-of-line blocking: 6 A100s are free, but a 24-GPU job is first in a strict line.
    Job("nlp", "pretrain-13b", "user-b", A100, replicas=3, gpus=8, hours=5, state="queued"),
    Job("nlp", "eval-small", "user-a", A100, replicas=1, gpus=1, hours=0.7, state="queued"),
    Job("nlp", "rlhf-rollouts", "user-b", A100, 2, 8, 20, on=("a100-1", "a100-2"), limit_hours=24),
    Job("vision", "detector-tune", "user-c", A100, 1, 2, hours=4, on=("a100-3",), limit_hours=8),
    # An expired order: the L4s are there, but the pool's quota is down to 2.
    Job("vision", "segment-train", "user-c", L4, replicas=1, gpus=4, hours=26, state="queued"),
    Job("vision", "ocr-batch", "user-d", L4, replicas=1, gpus=2, hours=70, on=("l4-1",)),
)
_NO_QUOTA = "couldn't assign flavors to pod set main: insufficient"
MESSAGES = {
    "llama-ft": "0/12 nodes are available: 1 node(s) were unschedulable, 5 node(s) didn't match "
    "Pod's node affinity/selector, 6 Insufficient nvidia.com/gpu.",
    "pretrain-13b": f"{_NO_QUOTA} unused quota for nvidia.com/gpu in flavor a100-shared, "
    "18 more needed",
    "segment-train": f"{_NO_QUOTA} quota for nvidia.com/gpu in flavor l4-vision, "
    "request > maximum capacity (4 > 2)",
}


def manifests(now: float) -> list[Manifest]:
    namespaces = sorted({each.namespace for each in JOBS})
    found: list[Manifest] = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in namespaces
    ]
    for pool, count in NODES.items():
        for name in (f"{pool.short_name}-{number}" for number in range(1, count + 1)):
            found.append(node(name, pool, now, now - 7 * HOUR if name == BROKEN_NODE else None))
    for pool, (quota, strategy) in QUEUES.items():
        found += queue(pool, quota, strategy, namespaces)
    for each in JOBS:
        found += job(each._replace(message=MESSAGES.get(each.name, "")), now)
    return found
