"""`explain --from` against `json.load`, each as a whole process."""

import msgspec

from tests.bench.measure import Row, cost_of, median, python
from tests.bench.synthetic import synthetic_cluster, waiting

# Leaves without freeing what it loaded, which would take seconds more.
_LOAD = "import json, os, sys; kept = json.load(open(sys.argv[1], 'rb')); os._exit(0)"


def write_dump(path, manifests):
    """Indented as `kubectl get -o json` does it."""
    with path.open("wb") as file:
        file.write(b'{\n    "apiVersion": "v1",\n    "items": [')
        for index, manifest in enumerate(manifests):
            item = msgspec.json.format(msgspec.json.encode(manifest, order="sorted"), indent=4)
            file.write(b"," * bool(index) + (b"\n" + item).replace(b"\n", b"\n        "))
        file.write(b'\n    ],\n    "kind": "List"\n}\n')


def run(folder, _):
    path = folder / "dump.json"
    for nodes, repeats in ((500, 5), (5000, 1)):
        write_dump(path, synthetic_cluster(nodes))
        namespace, name = waiting(nodes)[0]
        explain = ["-m", "whyqueued", "explain", name, "-n", namespace, "--from", path]
        ours = median([cost_of(python, *explain) for _ in range(repeats)])
        theirs = median([cost_of(python, "-c", _LOAD, path) for _ in range(repeats)])
        yield Row(
            f"`explain --from` {nodes:,} nodes, {path.stat().st_size / 1e6:,.0f} MB",
            f"{ours}; `json.load` {theirs}",
            "faster than `json.load`",
            ours.wall < theirs.wall,
        )
    path.unlink()
