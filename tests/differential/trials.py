"""Sets our answers against the scheduler's, one world at a time."""

from collections import Counter
from dataclasses import dataclass, field

from tests.differential.store import key_of, snapshot_of
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.workloads.workload import unborn
from whyqueued.model.pods import Pod

_MOST_COPIES = 24


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    rejections: Counter = field(default_factory=Counter)
    """Pairs that one kind of rejection decided alone, and so put to the test."""
    steps: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def add(self, other):
        self.counts += other.counts
        self.rejections += other.rejections
        self.steps += other.steps
        self.failures += other.failures

    def __str__(self):
        sections = {
            "Counts": sorted({**self.counts, "failures": len(self.failures)}.items()),
            "Pairs decided by one rule": self.rejections.most_common(),
            "Steps carried out": self.steps.most_common(),
        }
        return "\n".join(
            f"\n{title}\n" + "\n".join(f"{count:9,} {name}" for name, count in rows)
            for title, rows in sections.items()
        )


def record_of(manifest, snapshot):
    _, namespace, name = key_of(manifest)
    return snapshot.get(Pod, name, namespace)


def compare_verdicts(probes, fitting, snapshot, tally):
    """Each probe is judged as the API server stored it, and as its author wrote it."""
    written = snapshot_of(probes)
    for probe in probes:
        pod = record_of(probe, snapshot)
        theirs = fitting[pod.name]
        fit = fit_of(pod, snapshot)
        draft = fit_of(unborn(record_of(probe, written)), snapshot)
        for node in snapshot.nodes:
            for form, ours in (("stored", fit), ("written", draft)):
                if node not in ours.unknown and (node in ours.fitting) != (node in theirs):
                    said = pod.condition("PodScheduled").message
                    tally.failures.append(
                        f"{pod.name} as {form} on {node}: we say {ours.reasons(node) or 'it fits'};"
                        f" the scheduler says {'it fits' if node in theirs else said}"
                    )
            kinds = {type(each).__name__ for each in fit.reasons(node)}
            if node in fit.unknown:
                tally.counts["pairs not modelled"] += 1
                continue
            tally.counts["pairs"] += 1
            tally.counts["pairs that fit"] += node in theirs
            tally.rejections.update(kinds if len(kinds) == 1 else ())


def compare_replicas(scheduler, probes, snapshot, tally, trials):
    """Submits two more copies than we count, and lets the scheduler bind what it can."""
    fits = ((probe, fit_of(record_of(probe, snapshot), snapshot)) for probe in probes)
    chosen = [(probe, fit) for probe, fit in fits if 0 < (fit.replicas or 0) <= _MOST_COPIES]
    for probe, fit in chosen[:trials]:
        bound = scheduler.binds([probe] * (fit.replicas + 2), fit.replicas if fit.exact else 1)
        scheduler.store.restore()
        tally.counts["exact counts" if fit.exact else "upper bounds"] += 1
        if not fit.exact and bound == fit.replicas:
            tally.counts["upper bounds reached"] += 1
        if bound > fit.replicas or (fit.exact and bound < fit.replicas):
            claim = "exactly" if fit.exact else "at most"
            name = probe["metadata"]["name"]
            tally.failures.append(f"{name}: we count {claim} {fit.replicas}; it bound {bound}")
