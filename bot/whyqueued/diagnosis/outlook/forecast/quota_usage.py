"""GPU quota while one future plays out: nested cohorts, with borrowing and lending limits."""

from collections.abc import Sequence
from copy import copy

from whyqueued.diagnosis.outlook.forecast.line import NONE, GpuQuota


class QuotaUsage:
    def __init__(self, quotas: Sequence[GpuQuota]) -> None:
        self._parent = [each.parent for each in quotas]
        self._total = [each.nominal for each in quotas]
        self._kept = [0.0] * len(quotas)
        """What it does not lend to its parent."""
        paths = [self._path(quota) for quota in range(len(quotas))]
        for quota in sorted(range(len(quotas)), key=lambda each: -len(paths[each])):
            self._kept[quota] = max(self._total[quota] - quotas[quota].lending_limit, 0)
            if self._parent[quota] != NONE:
                self._total[self._parent[quota]] += self._total[quota] - self._kept[quota]
        self._most = [n + each.borrowing_limit for n, each in zip(self._total, quotas, strict=True)]
        self._used = [0.0] * len(quotas)
        self._weight = [each.weight for each in quotas]
        self.root = [path[-1] for path in paths]

    def copy(self) -> "QuotaUsage":
        usage = copy(self)
        usage._used = self._used.copy()
        return usage

    def available(self, quota: int) -> float:
        parent, used = self._parent[quota], self._used[quota]
        if parent == NONE:
            return self._total[quota] - used
        own, above = self._kept[quota] - used, self.available(parent)
        reachable = (own if own > 0 else 0) + (above if above > 0 else 0)
        allowed = self._most[quota] - used
        return reachable if reachable < allowed else allowed

    def borrows(self, quota: int, gpus: float) -> bool:
        return self._used[quota] + gpus > self._total[quota]

    def share(self, quota: int) -> float:
        return 0 if quota == NONE else self._used[quota] / self._weight[quota]

    def charge(self, quota: int, gpus: float) -> None:
        """A negative charge releases. A parent is charged only for what exceeds the kept part."""
        while quota != NONE and gpus:
            before = self._used[quota] - self._kept[quota]
            after = before + gpus
            self._used[quota] += gpus
            gpus = (after if after > 0 else 0) - (before if before > 0 else 0)
            quota = self._parent[quota]

    def _path(self, quota: int) -> list[int]:
        path = [quota]
        while self._parent[path[-1]] != NONE:
            path.append(self._parent[path[-1]])
        return path
