"""The parts of Kueue's own configuration that decide admission."""

from collections.abc import Mapping
from fractions import Fraction

from whyqueued.diagnosis.queues.settings import Written, read_settings
from whyqueued.model.quantities import Resources, parse_quantity, to_amount, total
from whyqueued.model.records import Labels, Ref
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot

FINAL_SHARE = "LessThanOrEqualToFinalShare"


class _Requeuing(Written, frozen=True):
    timestamp: str = "Eviction"


class _PodsReady(Written, frozen=True):
    enable: bool | None = None
    block_admission: bool | None = None
    requeuing_strategy: _Requeuing = _Requeuing()


class _Integrations(Written, frozen=True):
    frameworks: tuple[str, ...] = ("batch/job",)
    external_frameworks: tuple[str, ...] = ()


class _Namespaces(Written, frozen=True):
    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()


class _Transformation(Written, frozen=True):
    input: str = ""
    strategy: str = "Retain"
    outputs: dict[str, str | float] = {}

    def __post_init__(self) -> None:
        for each in self.outputs.values():
            parse_quantity(str(each))


class _Resources(Written, frozen=True):
    exclude_resource_prefixes: tuple[str, ...] = ()
    transformations: tuple[_Transformation, ...] = ()
    quota_check_strategy: str = ""


class _FairSharing(Written, frozen=True):
    enable: bool | None = None
    preemption_strategies: tuple[str, ...] = ()


class _UsageOrder(Written, frozen=True):
    resource_weights: dict[str, float] = {}


class Settings(Written, frozen=True):
    api_version: str = ""
    manage_jobs_without_queue_name: bool = False
    managed_jobs_namespace_selector: _Namespaces = _Namespaces()
    integrations: _Integrations = _Integrations()
    wait_for_pods_ready: _PodsReady = _PodsReady()
    resources: _Resources = _Resources()
    admission_fair_sharing: _UsageOrder = _UsageOrder()
    fair_sharing: _FairSharing | None = None

    @property
    def shares_fairly(self) -> bool:
        """In v1beta2 the section's presence turns it on."""
        section, older = self.fair_sharing, self.api_version.endswith("v1beta1")
        return section is not None and (bool(section.enable) or not older)

    @property
    def fair_strategies(self) -> tuple[str, ...]:
        written = self.fair_sharing.preemption_strategies if self.fair_sharing else ()
        return written or (FINAL_SHARE, "LessThanInitialShare")

    @property
    def ignores_uncovered(self) -> bool:
        return self.resources.quota_check_strategy == "IgnoreUndeclared"

    @property
    def blocks_until_ready(self) -> bool:
        waiting = self.wait_for_pods_ready
        if self.api_version.endswith("v1beta1"):
            return bool(waiting.enable) and waiting.block_admission is not False
        return bool(waiting.block_admission)

    @property
    def managed_namespaces(self) -> Selector:
        written = self.managed_jobs_namespace_selector
        return Selector(Selector.of(written.match_labels).requirements + written.match_expressions)

    def handles(self, workload: Ref) -> bool:
        """Frameworks are written `batch/job`, `pod` or `Kind.version.group`."""
        kinds = [each.rpartition("/")[2] for each in self.integrations.frameworks]
        kinds += [each.partition(".")[0] for each in self.integrations.external_frameworks]
        return workload.kind.lower() in map(str.lower, kinds)

    def counted(self, requests: Resources) -> Resources:
        """A pod's requests as they are charged to quota."""
        rules = {each.input: each for each in self.resources.transformations}
        parts: list[Mapping[str, int]] = []
        for name, amount in requests.items():
            if name.startswith(self.resources.exclude_resource_prefixes):
                continue
            rule = rules.get(name, _Transformation())
            if rule.strategy != "Replace":
                parts.append({name: amount})
            units = Fraction(amount, 1000 if name == "cpu" else 1)
            for output, factor in rule.outputs.items():
                parts.append({output: to_amount(output, units * parse_quantity(str(factor)))})
        return total(parts)

    def weighted(self, consumed: Resources) -> float:
        weights = self.admission_fair_sharing.resource_weights
        return sum(
            weights.get(name, 1.0) * (amount / 1000 if name == "cpu" else amount)
            for name, amount in consumed.items()
        )


def settings_of(snapshot: Snapshot) -> Settings | None:
    return read_settings(snapshot, "kueue-system", "kueue-manager-config", Settings)
