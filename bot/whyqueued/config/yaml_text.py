"""YAML within limits, with times left as the text they were written in."""

from itertools import pairwise
from typing import Any

import yaml

MAX_CHARACTERS = 64 << 20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_CHARACTERS_IN_A_VALUE = 16  # A long string counts as many values, since each alias copies it.
_ODD_STARTS = {"`": "a Markdown code fence", "\t": "a tab, where YAML needs spaces"}
_TOO_DEEP = f"nested too deep: the limit is {MAX_DEPTH} levels."


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML loaders keep the last of two equal keys, and lose the first without a word."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"the key `{key.value[:60]}` is given twice, at line {line}.")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """To kubectl `12:30` is text, not a number in base 60."""
    if ":" in node.value:
        return node.value
    return yaml.CSafeLoader.yaml_constructors[node.tag](loader, node)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
for _tag in ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float"):
    _Loader.add_constructor(_tag, _number)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


def load_documents(text: str) -> list[Any]:
    """Raises `ValueError` with the cause, and the line where there is one."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"YAML is limited to {MAX_CHARACTERS >> 20} MiB. Save it as JSON.")
    try:
        _check_size(text)
        loader = _Loader(text)
        documents: list[Any] = []
        while loader.check_node():
            documents += map(loader.construct_document, _appended_outputs(loader.get_node()))
        return documents
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            raise ValueError(_TOO_DEEP) from None
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        odd = _ODD_STARTS.get(text[error.problem_mark.index :][:1]) if error.problem_mark else None
        raise ValueError(f"not valid YAML, or truncated: {odd or error.problem}{line}.") from None
    except (yaml.YAMLError, KeyError, IndexError):
        raise ValueError("not valid YAML or JSON.") from None


def _appended_outputs(document: yaml.Node | None) -> list[Any]:
    """`kubectl get -o yaml >> file` writes no `---`: each `apiVersion` starts another object."""
    pairs = document.value if isinstance(document, yaml.MappingNode) else []
    starts = [index for index, (key, _) in enumerate(pairs) if key.value == "apiVersion"]
    if document is None or len(starts) < 2:
        return [document]
    bounds = pairwise([0, *starts[1:], len(pairs)])
    return [yaml.MappingNode(document.tag, pairs[start:end]) for start, end in bounds]


def _check_size(text: str) -> None:
    """Before loading, because deep nesting crashes the C parser and aliases can explode."""
    values = aliased = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        values += 1
        if isinstance(event, yaml.ScalarEvent):
            values += len(event.value) // _CHARACTERS_IN_A_VALUE
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            if len(open_collections) > MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            sizes[event.anchor] = len(event.value) // _CHARACTERS_IN_A_VALUE
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if aliased > MAX_ALIASED_VALUES:
                raise ValueError(f"too large: aliases repeat over {MAX_ALIASED_VALUES:,} values.")
