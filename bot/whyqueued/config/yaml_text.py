"""YAML within limits, with times left as the text they were written in."""

from typing import Any

import yaml

MAX_CHARACTERS = 64 << 20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000


class _Loader(yaml.CSafeLoader):
    pass


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


def load_documents(text: str) -> list[Any]:
    """Raises `ValueError` with the cause, and the line where there is one."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"YAML is limited to {MAX_CHARACTERS >> 20} MiB. Save it as JSON.")
    try:
        _check_size(text)
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"not valid YAML, or truncated: {error.problem}{line}.") from None
    except (yaml.YAMLError, KeyError, IndexError):
        raise ValueError("not valid YAML or JSON.") from None


def _check_size(text: str) -> None:
    """Before loading, because deep nesting crashes the C parser and aliases can explode."""
    values = aliased = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            if len(open_collections) > MAX_DEPTH:
                raise ValueError(f"nested too deep: the limit is {MAX_DEPTH} levels.")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            sizes[event.anchor] = len(event.value) // 64
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if aliased > MAX_ALIASED_VALUES:
                raise ValueError(f"too large: aliases repeat over {MAX_ALIASED_VALUES:,} values.")
