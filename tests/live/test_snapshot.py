"""What a snapshot inherits from its relatives is what it would have worked out by itself."""

from random import Random

import pytest
from msgspec.structs import replace

from tests.support.builders import NAMESPACE, cluster, node, running
from whyqueued.model.node_tables import free_column, node_partition
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod


def busy(states):
    return {name: state.gpus_used for name, state in states.items() if state.gpus_used}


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
        assert snapshot.per_node("busy", busy) == busy(snapshot.nodes)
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

    def judge(states):
        judged.append(list(states))
        return busy(states)

    first.per_node("judged", judge)
    first.apply(delete=[first.get(Pod, "on-n3", NAMESPACE)]).per_node("judged", judge)

    assert judged == [list(first.nodes), ["n3"]]
