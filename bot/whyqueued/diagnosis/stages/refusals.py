"""The API server's refusals to create a pod, as the controllers passed them on."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.stages.creation import creation
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import parse_quantity
from whyqueued.model.records import Ref

_MAX_LENGTH = 4000
_NAME = r'"?(?P<name>[\w.:/-]{1,253})"?'
_PATTERNS = tuple(
    (re.compile(pattern), cause, by)
    for pattern, cause, by in (
        (rf"failed calling webhook {_NAME}", Cause.ADMISSION_DENIED, "broken webhook"),
        (r'admission plugin "(?P<name>\w{1,99})" failed', Cause.ADMISSION_DENIED, "broken webhook"),
        (rf"admission webhook {_NAME}", Cause.ADMISSION_DENIED, "webhook"),
        (r"ValidatingAdmissionPolicy '(?P<name>[^']{1,253})", Cause.ADMISSION_DENIED, "policy"),
        (rf"violates PodSecurity {_NAME}", Cause.ADMISSION_DENIED, "Pod Security"),
        (rf"exceeded quota: {_NAME}", Cause.NAMESPACE_QUOTA_EXCEEDED, "ResourceQuota"),
        (r"insufficient quota to match these scopes", Cause.NAMESPACE_QUOTA_EXCEEDED, "scope"),
        (r"failed quota: (?P<name>[\w.-]{1,253})", Cause.REQUESTS_NOT_ALLOWED, "ResourceQuota"),
        (
            r"usage per (Container|Pod)|limit to request ratio",
            Cause.REQUESTS_NOT_ALLOWED,
            "LimitRange",
        ),
        (rf"serviceaccount {_NAME} not found", Cause.REFERENCE_MISSING, "ServiceAccount"),
        (rf"no PriorityClass with name {_NAME}", Cause.REFERENCE_MISSING, "PriorityClass"),
        (rf"RuntimeClass {_NAME} not found", Cause.REFERENCE_MISSING, "RuntimeClass"),
        (
            r"RayCluster (?:\S{1,253}/)?(?P<name>\S{1,253}) set in the clusterSelector is not",
            Cause.REFERENCE_MISSING,
            "RayCluster",
        ),
        (r" is invalid\b|Spec is not valid", Cause.REQUEST_INVALID, "validation"),
        (r" cannot create resource ", Cause.ADMISSION_DENIED, "permission"),
        (r" is forbidden: ", Cause.ADMISSION_DENIED, "other"),
    )
)
_FOR_AN_ADMINISTRATOR = ("broken webhook", "permission", "scope")
_AMOUNTS = re.compile(r"requested: (\S+), used: \S+, limited: (\S+)")
_AMOUNT = re.compile(r"([\w./-]+)=(\d{1,19}[a-zA-Z]{0,2})")
_JOBSET_FOLLOWER_WEBHOOKS = ("vpod.kb.io", "mpod.kb.io")
# Events carry whole seconds, and a batch of pods is created side by side.
_SAME_BATCH_SECONDS = 5


class Refused(Fact, frozen=True):
    by: str
    name: str
    said: Quote
    lasting: bool


class RefusedEarlier(Fact, frozen=True):
    said: Quote


def creation_blockers(case: Case) -> tuple[list[Finding], list[Finding]]:
    """The refusals that a controller has met, and those that it has yet to meet."""
    computed = creation(case)
    if case.draft or case.simulated:
        return [], computed
    met: list[Finding] = []
    outdated: list[Finding] = []
    for refusal in refusals(case):
        causes = [refusal.cause]
        if refusal.cause is Cause.REQUEST_INVALID:
            # A LimitRange's default limit makes a larger request invalid.
            causes.append(Cause.REQUESTS_NOT_ALLOWED)
        if same := [each for each in computed if each.cause in causes]:
            met += (replace(each, basis=Basis.OBSERVED) for each in same)
            computed = [each for each in computed if each not in same]
        elif isinstance(refusal.fact, Refused) and _now_has_room(case, refusal.fact):
            outdated.append(replace(refusal, fact=RefusedEarlier(refusal.fact.said)))
        else:
            met.append(refusal)
    return met, computed + outdated


def refusals(case: Case) -> list[Finding]:
    """The newest for each cause, newest first."""
    found: dict[Cause, Finding] = {}
    quotes = (quote for each in case.workload.controllers for quote in _complaints(case, each))
    for quote in sorted(quotes, key=lambda each: each.at or case.snapshot.now, reverse=True):
        refusal = read_refusal(quote)
        if refusal and not _awaits_leader(case, refusal):
            found.setdefault(refusal.cause, refusal)
    return list(found.values())


def read_refusal(quote: Quote) -> Finding | None:
    # Volcano prints a Go struct, which escapes the quotation marks.
    text = quote.text[:_MAX_LENGTH].replace("\\", "")
    for pattern, cause, by in _PATTERNS:
        if match := pattern.search(text):
            name = match.groupdict().get("name") or ""
            broken = by == "broken webhook"
            passes = broken or (cause is Cause.NAMESPACE_QUOTA_EXCEEDED and not _over_limit(text))
            verdict = None if passes else Verdict.CHANGE_JOB
            return finding(
                cause,
                Refused(by, name, quote, lasting=not passes),
                basis=Basis.OBSERVED,
                verdict=Verdict.NEEDS_ADMIN if by in _FOR_AN_ADMINISTRATOR else verdict,
                never=not passes,
                culprit=Ref("Webhook", "", name) if broken else None,
            )
    return None


def _over_limit(text: str) -> bool:
    """What was asked for would not fit the quota even with nothing else using it."""
    match = _AMOUNTS.search(text)
    if match is None:
        return False
    asked, limits = (dict(_AMOUNT.findall(each)) for each in match.groups())
    try:
        return any(parse_quantity(asked.get(r, "0")) > parse_quantity(n) for r, n in limits.items())
    except ValueError:
        return False


def _now_has_room(case: Case, refused: Refused) -> bool:
    """The quota that refused its pods is known, and our own arithmetic has just passed them."""
    quota = case.snapshot.get(ResourceQuota, refused.name, case.workload.namespace)
    about_pods = "exceeded quota" in refused.said.text and "pods " in refused.said.text
    return (
        quota is not None
        and about_pods
        and any(pod_set.missing for pod_set in case.workload.pod_sets)
    )


def _complaints(case: Case, controller: Controller) -> Iterator[Quote]:
    workload, snapshot = case.workload, case.snapshot
    if controller.message:
        yield Quote(controller.ref, controller.message)
    alive = any(pod_set.placed or pod_set.waiting for pod_set in workload.pod_sets)
    if (
        alive
        and not any(pod_set.missing for pod_set in workload.pod_sets)
        and not controller.on_demand
    ):
        return
    for condition in controller.conditions:
        if condition.message and condition.true == ("Fail" in condition.type):
            yield Quote(controller.ref, condition.message, condition.reason, condition.since)
    templates = [each for each in controller.pod_sets if each.shape]
    if templates and not any(each.count for each in templates):
        return
    made = (each.created or 0.0 for each in snapshot.owned_by(controller) if isinstance(each, Pod))
    last_success = max(made, default=0.0)
    for event in snapshot.events_about(controller):
        if event.warning and event.last >= last_success - _SAME_BATCH_SECONDS:
            yield Quote(controller.ref, event.message, event.reason, event.last, event.count)


def _awaits_leader(case: Case, refusal: Finding) -> bool:
    """JobSet refuses followers on purpose until their leader has a node."""
    fact = refusal.fact
    by_jobset = isinstance(fact, Refused) and fact.name in _JOBSET_FOLLOWER_WEBHOOKS
    return by_jobset and refusal.verdict is not Verdict.NEEDS_ADMIN and bool(case.workload.pods)
