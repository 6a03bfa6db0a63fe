"""Objects with all their fields, environment values included. Only `fix` may handle these."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import msgspec
import yaml

from whyqueued.kube.client import KubeClient
from whyqueued.kube.decode import kind_of
from whyqueued.kube.discovery import Discovery
from whyqueued.kube.exports import Manifest
from whyqueued.kube.files import contents_of
from whyqueued.kube.wire import Object, group_of
from whyqueued.model.records import Ref

# kubectl takes these for a boolean or a number, and PyYAML would leave them unquoted.
_NEEDS_QUOTES = re.compile(r"[yYnN]|[-+]?[\d._]+([eE][-+]?\d+)?|[-+]?0[oObBxX][\da-fA-F_]+")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else "'" if _NEEDS_QUOTES.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def in_file(path: str) -> list[Manifest]:
    return [_whole(*each) for each in contents_of(path).items]


def in_dump(path: str, ref: Ref, uid: str) -> Manifest | None:
    """Of several copies, the last."""
    found = None
    for api_version, kind, raw in contents_of(path).items:
        if (kind, group_of(api_version)) == (ref.kind, ref.group):
            meta = msgspec.json.decode(raw, type=Object).metadata
            if (meta.namespace or "default", meta.name, meta.uid) == (ref.namespace, ref.name, uid):
                found = api_version, kind, raw
    return _whole(*found) if found else None


def in_cluster(client: KubeClient, ref: Ref, uid: str) -> Manifest | None:
    kind = kind_of(f"{ref.group}/any", ref.kind)
    root = Discovery(client).root(kind) if kind else None
    if kind is None or root is None:
        return None
    path = f"{root}/namespaces/{quote(ref.namespace)}/{kind.plural}/{quote(ref.name)}"
    found = client.parse(client.get(path), Manifest)
    return found if found["metadata"].get("uid") == uid else None


def as_yaml(manifests: Iterable[Manifest]) -> str:
    return yaml.dump_all(
        manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30
    )


def _whole(api_version: str, kind: str, raw: msgspec.Raw) -> Manifest:
    """The items of a list that the API serves do not name their kind."""
    named = {"apiVersion": api_version, "kind": kind}
    return {**named, **msgspec.json.decode(raw), **named}
