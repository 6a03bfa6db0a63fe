"""From the shared flags to an Explainer. The command line sees what its kubeconfig sees."""

import argparse
import gc
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import msgspec

from whyqueued.access.audience import EVERYTHING
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.load import load_config
from whyqueued.config.redis import RedisConfig
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.kube.dump import read_dump
from whyqueued.model.insights import Insights
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.explain import Ambiguous, Explainer, FixedSource, NotFound


def config_of(args: argparse.Namespace) -> Config:
    return load_config(args.config)


def clusters_of(args: argparse.Namespace, config: Config) -> list[ClusterConfig]:
    """The flags choose one cluster, which keeps its configured name and region."""
    configured = list(config.clusters)
    if name := getattr(args, "cluster", None):
        configured = [each for each in configured if (each.name or "").lower() == name.lower()]
        if not configured:
            raise UserError(f"No cluster named {name} is configured. Did you mean --context?")
    if args.context:
        configured = [c for c in configured if args.context in (c.context, c.name)] or [
            ClusterConfig(context=args.context)
        ]
    chosen = configured or [ClusterConfig()]
    return [msgspec.structs.replace(c, kubeconfig=args.kubeconfig or c.kubeconfig) for c in chosen]


class Session:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.config = config_of(args)
        if getattr(args, "history", None):
            self.config = msgspec.structs.replace(self.config, redis=RedisConfig())
        self.home: str | None = None
        """The namespace of the kubeconfig's context, if it names one."""
        self._bundled: Query | None = None
        # Reading makes millions of objects and no garbage.
        gc.disable()
        try:
            with _progress(f"Reading {'the file' if args.source else 'the cluster'}"):
                self.explainer = self._from_file(args.source) if args.source else self._live()
        finally:
            # Collections then pass them by. A program that calls `main` must get the memory back.
            if args.own_process:
                gc.freeze()
            gc.enable()
        if getattr(args, "history", None):
            from whyqueued.adapters.history_file import read_history
            from whyqueued.services.ledger.from_file import with_history

            past = read_history(args.history)
            self.explainer.insights = with_history(self.explainer.insights, past)

    @cached_property
    def namespaces(self) -> list[str] | None:
        """`None` for all of them."""
        namespace = None if self._args.all_namespaces else self._args.namespace or self.home
        return [namespace] if namespace else None

    def query(self, words: Sequence[str] | str | None) -> Query:
        """A name is sought everywhere. Of several matches, the one in the home namespace wins."""
        words = [words] if isinstance(words, str) else words or []
        if not words and self._bundled:
            return self._bundled
        if not 0 < len(words) <= 2:
            raise UserError("Name one workload: NAME, KIND/NAME or a pod. `list` shows what waits.")
        namespace = None if self._args.all_namespaces else self._args.namespace
        query = Query.parse("/".join(words), namespace)
        try:
            case = self.explainer.locate(query, EVERYTHING)
        except Ambiguous as error:
            at_home = [m for m in error.matches if [m.ref.namespace] == self.namespaces]
            if len(at_home) != 1:
                raise
            return at_home[0].query
        except NotFound as error:
            source = self._args.source
            raise UserError(f"{source}: {error}" if source else str(error)) from None
        return Query.of(case.snapshot.cluster, case.workload.ref)

    def _from_file(self, path: str) -> Explainer:
        if not _is_bundle(path):
            snapshot = read_dump(path)
            clusters = clusters_of(self._args, self.config)
            if len(clusters) == 1:
                snapshot = replace(
                    snapshot, cluster=clusters[0].name or "", region=clusters[0].region
                )
            return Explainer([FixedSource(snapshot)], self.config)
        from whyqueued.bundle.read import read_bundle

        replay = read_bundle(path)
        self._bundled = Query.of(replay.snapshot.cluster, replay.ref)
        self.config = msgspec.structs.replace(self.config, **msgspec.structs.asdict(replay.policy))
        return Explainer([FixedSource(replay.snapshot)], self.config, lambda _: replay.insights)

    def _live(self) -> Explainer:
        sources = [
            _Read(each, self._args.namespace) for each in clusters_of(self._args, self.config)
        ]
        self.home = sources[0].home if len(sources) == 1 else None
        return Explainer(sources, self.config, self._insights())

    def _insights(self) -> Callable[[Snapshot], Insights] | None:
        prometheus = self.config.prometheus
        if not (prometheus.url or prometheus.urls or self.config.redis.url):
            return None
        from whyqueued.services.usage.connect import usage_of

        return usage_of(self.config).read_insights


class _Read:
    """A cluster listed once. One that is down must not keep the others from answering."""

    def __init__(self, cluster: ClusterConfig, namespace: str | None) -> None:
        from whyqueued.kube.client import connect
        from whyqueued.kube.listing import read_cluster

        self.name = cluster.name or cluster.context or ""
        self.home: str | None = None
        self._result: Snapshot | UserError
        try:
            client = connect(cluster)
            self.name, self.home = client.name, client.namespace or None
            self._result = read_cluster(client, [namespace] if namespace else [])
        except UserError as error:
            self._result = error

    def snapshot(self) -> Snapshot:
        if isinstance(self._result, UserError):
            raise self._result
        return self._result


def _is_bundle(path: str) -> bool:
    """Plain dumps are ruled out first, since the code that reads bundles is slow to import."""
    with suppress(OSError):
        if (place := Path(path)).is_file() and place.suffix in (".json", ".yaml"):
            with place.open("rb") as stream:
                if stream.read(2) != b"PK":
                    return False
    from whyqueued.bundle.read import is_bundle

    return is_bundle(path)


def _progress(text: str) -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(text)
