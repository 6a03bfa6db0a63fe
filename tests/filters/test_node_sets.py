"""Sets and columns of nodes give what plain sets and dictionaries would."""

from collections import Counter
from random import Random

import pytest

from whyqueued.model.node_sets import Column, NodeIndex, in_fewest, split_by_count


def made(seed):
    """An index in which nodes have come and gone, a value for each node, and some of the nodes."""
    chance = Random(seed)
    first = [f"n{i:03}" for i in range(chance.choice([1, 10, 200]))]
    present = {*chance.sample(first, len(first) // 2 + 1), *(f"a{i}" for i in range(seed % 4))}
    index = NodeIndex(first).following(present)
    scale = chance.choice([1, 1000, 1 << 30])
    values = {name: chance.randrange(-1, 9) * scale for name in sorted(present)}
    some = chance.sample(sorted(present), chance.randint(1, len(present)))
    return chance, index, values, some


@pytest.mark.parametrize("seed", range(30))
def test_sets(seed):
    chance, index, values, some = made(seed)
    others = [name for name in values if chance.random() < 0.3]
    nodes = index.set_of([*some, "never seen"])

    assert list(index.all) == sorted(values)
    assert (list(nodes), len(nodes), nodes.first()) == (sorted(some), len(some), min(some))
    assert list(nodes & others) == sorted({*some} & {*others})
    assert list(nodes | others) == sorted({*some} | {*others})
    assert list(nodes - others) == sorted({*some} - {*others})
    assert [name for name in values if name in nodes] == sorted(some)
    counts = Counter([*some, *others, *some[:3]])
    fewest = sorted(name for name in counts if counts[name] == min(counts.values()))
    assert list(in_fewest(map(index.set_of, (some, others, some[:3])))) == fewest


@pytest.mark.parametrize("seed", range(30))
def test_columns_as_built_and_as_updated(seed):
    chance, index, values, some = made(seed)
    by_position = [values.get(name, 0) for name in index.names]
    stale = {n: chance.randrange(1 << 35) for n in map(index.position.get, some)}
    outdated = Column.of(index, [stale.get(n, value) for n, value in enumerate(by_position)])
    values = {name: max(value, 0) for name, value in values.items()}
    among = index.set_of(some)

    for column in (
        Column.of(index, by_position),
        outdated.updated(index, {n: by_position[n] for n in stale}),
    ):
        for amount in {value + step for value in values.values() for step in (-1, 0, 1, 7)}:
            assert list(column.at_least(amount)) == [n for n in values if values[n] >= amount]
        assert column.total(among) == sum(values[name] for name in some)
        assert column.largest(among, 5) == sorted(some, key=lambda n: (-values[n], n))[:5]
        split = split_by_count(among, column.at_least)
        assert {name: n for n, nodes in split.items() for name in nodes} == {
            name: values[name] for name in some
        }
