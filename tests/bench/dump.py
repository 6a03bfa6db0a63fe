"""Commands on a dump, each as a whole process."""

import msgspec

from tests.bench.measure import Row, compared, in_turn
from tests.bench.synthetic import synthetic_cluster, waiting

_TINY_NODES = 10


def write_dump(path, manifests):
    """Indented as `kubectl get -o json` does it."""
    with path.open("wb") as file:
        file.write(b'{\n    "apiVersion": "v1",\n    "items": [')
        for index, manifest in enumerate(manifests):
            item = msgspec.json.format(msgspec.json.encode(manifest, order="sorted"), indent=4)
            file.write(b"," * bool(index) + (b"\n" + item).replace(b"\n", b"\n        "))
        file.write(b'\n    ],\n    "kind": "List"\n}\n')


def run(folder, run):
    path = folder / "dump.json"
    source = ("--from", path)
    for nodes, repeats in ((_TINY_NODES, 7), (run.nodes // 10, 3)):
        write_dump(path, synthetic_cluster(nodes))
        explain = ("-m", "whyqueued", "explain", "/".join(waiting(nodes)[0]), *source)
        size = f"{nodes:,} nodes, {path.stat().st_size / 1e6:,.0f} MB"
        yield compared(f"`explain --from`, {size}", *in_turn(run.versions, repeats, *explain), 2)

    # Indented, this one would take longer to write than to read.
    items = b",".join(map(msgspec.json.encode, synthetic_cluster(run.nodes)))
    path.write_bytes(b'{"apiVersion":"v1","items":[%s],"kind":"List"}' % items)
    del items
    names, new = waiting(run.nodes), run.versions[1:]
    (one,) = in_turn(new, 1, "-m", "whyqueued", "explain", "/".join(names[0]), *source)
    (every,) = in_turn(new, 1, "-m", "whyqueued", "list", "-A", *source)
    yield Row(
        f"`explain --from`, {run.nodes:,} nodes, {path.stat().st_size / 1e6:,.0f} MB", str(one)
    )
    result = f"{every}: {every.wall / one.wall:.2f} times `explain`"
    measure = f"`list --from` the same, {len(names):,} waiting"
    yield Row(measure, result, ratio="aim: at most twice", met=every.wall <= 2 * one.wall)
