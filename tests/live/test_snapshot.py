"""What a snapshot inherits from its relatives is what it would have worked out by itself."""

from random import Random

import pytest
from msgspec.structs import replace

from tests.support.builders import NAMESPACE, cluster, node, running
from whyqueued.model.node_tables import free_column, node_partition, node_table
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod


@node_table
def busy(state):
    return state.gpus_used or None


@node_partition
def by_gpus(state):
    return state.gpus_used


def names(pods):
    return sorted(pod.name for pod in pods)


@pytest.fixture
def first():
    nodes = [f"n{i}" for i in range(40)]
    return cluster(*map(node, nodes), *(running(f"on-{name}", on=name) for name in nodes[:20]))


@pytest.mark.parametrize("seed", range(10))
def test_after_any_changes_asked_in_any_order(first, seed):
    chance = Random(seed)
    a_pod, a_node = first.get(Pod, "on-n0", NAMESPACE), first.get(Node, "n0")
    family = [first]
    for _ in range(60):
        name = f"n{chance.randrange(44)}"
        record = chance.choice(
            [
                replace(a_pod, name=f"on-n{chance.randrange(30)}", node=name),
                replace(a_node, name=name),
            ]
        )
        change = {chance.choice(["put", "delete"]): [record]}
        family.append(chance.choice(family[-5:]).apply(**change))

    for snapshot in chance.sample(family, len(family)):
        assert busy(snapshot) == {n: s.gpus_used for n, s in snapshot.nodes.items() if s.gpus_used}
        assert {n: list(each) for n, each in by_gpus(snapshot).groups.items()} == {
            used: [name for name, state in snapshot.nodes.items() if state.gpus_used == used]
            for used in {state.gpus_used for state in snapshot.nodes.values()}
        }
        free = free_column(snapshot, "pods").values(snapshot.index.all)
        assert {name: amount for amount, nodes in free for name in nodes} == {
            name: state.free["pods"] for name, state in snapshot.nodes.items()
        }
        assert snapshot.digest(Pod, NAMESPACE, names) == names(snapshot.all(Pod, NAMESPACE))


def test_a_what_if_judges_only_the_nodes_it_touches(first):
    judged = []

    @node_table
    def judge(state):
        judged.append(state.node.name)

    judge(first)
    judge(first.apply(delete=[first.get(Pod, "on-n3", NAMESPACE)]))

    assert judged == [*first.nodes, "n3"]
