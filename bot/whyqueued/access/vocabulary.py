"""Words that name no tenant: those that Kubernetes, its queues and its autoscalers write."""

import re

_WORDS = """
    a able about above absent accelerator accept access accommodate according account acquire across
    action activate active activity actual add additional address admin administrator admission
    admit admitted advertise affinity after again against age agent ahead all allocatable allocate
    allocation allocator allow alone along already also alternative always amd among amount an and
    annotation another anti any anymore anywhere api apiserver appear application applied applies
    apply approve apps are aren argo argument around as ask assign assignment associate assume at
    attach attachment attempt attribute authorization authorize auto automatically autoscaler
    availability available avoid await aware back backfill backoff bad base baseline batch be
    because become been before begin behind being belong below best better between beyond big bind
    binder block book boost borrow both bound break budget build busy but by byte cache calculate
    call can cancel candidate cannot capabilities capability capacity card case cause change check
    child children choose chosen claim class clean clear client close cloud cluster clusterqueue
    code cohort collect combine come compatible complete completion compose compute condition config
    configmap configuration configure conflict connect connection consider constraint consume
    consumer consumption contain container context continue control controller convert cordon core
    correct coscheduling could couldn count cover cpu create creation creator criteria critical
    cronjob csi cuda current custom cycle daemon daemonset deactivate deadline deallocate default
    defer define definition delay delete deletion demand denied deny depend dependent deploy
    deployment deprecate desc deserve desire detach detail detect determine device did didn differ
    different disable disallow disk dispatch disrupt disruption do does doesn domain don done down
    drain driver drop dropped dry due duplicate duration during dynamic each earlier early effect
    effective either elastic eligible else empty enable end enforce enough enqueue ensure entries
    entry ephemeral equal err error evaluate evaluation even event every evict eviction exact exceed
    except exclude exclusive execution executor exhaust exist exit expect expire explicit extend
    extender external extra fail failure fair false far feasible feature fetch few fewer field
    filter final finalizer find finish first fit fix flag flavor follow for forbid forbidden force
    format found fraction fractional free from fulfil fulfill full further gang gate general
    generate generation get give given global go gone good got gpu grace greater group guarantee had
    hami handle hard has hash hasn have haven head headroom health healthy held help helpful here
    hidden hierarchy high higher highest hit hold hook host hostname hour how hugepages hypernode id
    idle if ignore image immediate immutable in inactive inadmissible include incoming incompatible
    incomplete increase index indicate info inform information init initial initialize inqueue
    inside install instance instead insufficient integer interface internal interval into invalid
    is isn issue it item its job jobset join just kai karpenter keep kept key kill kind know known
    kube kubeflow kubelet kubernetes kueue label lack large larger last late later latest launch
    launcher leader leaf least leave left lend length less level life lift like limit line list
    live load local localqueue lock long longer look lost low lower lowest machine made main make
    manage manager manual many map mark master match max maximum may mean meet member mem memory
    message met metadata mib mig might migrate min minimum minute misconfigure mismatch miss mode
    model modified modify more most mount move mps much multi multiple must mutex my name namespace
    necessary need negative neither network never new next nil no node nodeclaim nodeclass nodepool
    nominal nominate non none nor normal not nothing now null numa number nvidia object observe
    obtain occupied occur of off offer ok old older on once one ongoing only onto open operation
    operator option or order origin original other otherwise our out outside over overcommit
    overhead overused own owner parallel parallelism parent parse part partial participate
    partition pass past patch path pause pend per percent perform period permanent permission
    permit permitted persistent persistentvolume persistentvolumeclaim phase pick pid pipeline place
    placeholder placement plain plan please plugin plus pod podgroup podset point policies policy
    pool port position possible possibly post postfilter potential prebind predicate preempt
    preemptable preemptee preemptible preemption preemptor prefer preference prefilter prepare
    present pressure prevent previous prior prioritization prioritize priority privileged probe
    problem proceed process profile progress proper proportion provide provider provision
    provisioner put pv pvc queue quota rack range rank rate rather ratio ray rdma re reach
    reactivate read readiness ready real reason receive reclaim reclaimable reclamation reconcile
    record recover recovery recreate redacted reduce refer reference refuse region register
    registration reissue reject rejection relate release remain remote remove replace replacement
    replica replicaset report request requeue require requirement reservation reserve reset resize
    resolve resource resourceclaim resourceflavor resourcequota respond response restart restrict
    restriction result resume retried retries retrieve retry return revision risk role roll room
    root round rpc rule run runnable running runtime safe same satisfied satisfies satisfy scale
    schedulable schedule scheduler scope score second secret security see seem seen select selection
    selector semaphore send sent separate server service serviceaccount session set setting several
    share shortage should shut shutdown side sidecar signal similar simulate since single size skew
    skip skipped slice slot small smaller so soft some soon source space spark spec specific
    specified specify spot spread stale standard start state statefulset static status stay step
    still stop stopped storage storageclass strategy strict sub subgroup submit submitted succeed
    success successful such sufficient suitable sum supply support suspend swap sync system tag
    taint take taken target task template temporary terminal terminate termination than that the
    their them then there therefore these they this those though threshold through throttle time
    timeout timestamp to together tolerate toleration too top topology total tpu track transition
    tried trigger true try turn two type uid unable unallocated unavailable unbound unchanged under
    unexpected unfit unhealthy unique unit unknown unless unlimited unmanaged unreachable unready
    unreserved unresolvable unsatisfied unschedulable unschedule unset unsupported unsuspend until
    untolerated unused up update upgrade upon usable usage use user valid validate validation value
    vcore vendor verify version vgpu via victim violate violation volcano volume wait want warn was
    wasn way we webhook weight well were what when where whether which while whole whose why will
    with within without won work worker workflow workload would wouldn write written wrong yet you
    your yunikorn zero zone
    already-exists anti-affinity back-off best-effort cluster-autoscaler cluster-wide
    default-scheduler ephemeral-storage gang-scheduling gpu-fraction gpu-memory hami-scheduler
    higher-priority hugepages-1gi hugepages-2mi in-flight in-place in-use kai-scheduler
    kube-scheduler kube-system kueue-system lower-priority multi-attach node-pool non-default
    non-empty non-existent non-leaf non-preemptable non-preemptible non-zero not-ready on-demand
    over-quota pod-group re-admitted read-only scale-down scale-up sub-group top-level
    topology-aware volcano-system
"""
_LISTED = frozenset(_WORDS.split())
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly")
_NUMBER = re.compile(
    r"\d[\d./]*([a-zA-Z]{1,3}|e\d+)?|(\d+[hm])+[\d.]+s|\d{4}-\d\d-\d\d(T\d\d)?"
    r"|v\d[\d.]*((alpha|beta)\d)?"
)
# An object's name has no capitals, so `CamelCase` and `UPPER_CASE` are codes.
_CODE = re.compile(r"[A-Za-z][a-z0-9_]*[A-Z]\w*", re.ASCII)
_PROJECT_KEY = re.compile(
    r"([\w-]+\.)*(kubernetes\.io|k8s\.io|x-k8s\.io|volcano\.sh|karpenter\.sh|nvidia\.com|amd\.com"
    r"|kb\.io|cilium\.io|cloud\.google\.com|gke\.io|k8s\.aws|amazonaws\.com|azure\.com)(/[\w.-]+)?"
)
_LONGEST_NUMBER = 24


def is_common(word: str) -> bool:
    """A listed word or a form of one, a number, a code, or a field path made of those."""
    lower = word.lower()
    if len(word) == 1 or lower in _LISTED or _CODE.fullmatch(word):
        return True
    stems = (lower.removesuffix(ending) for ending in _ENDINGS if lower.endswith(ending))
    if any(stem in _LISTED or f"{stem}e" in _LISTED for stem in stems):
        return True
    if is_number(word) or _PROJECT_KEY.fullmatch(word):
        return True
    return "." in word and "/" not in word and all(map(is_common, filter(None, word.split("."))))


def is_number(word: str) -> bool:
    """Also a quantity, a duration, a date or an API version."""
    return len(word) <= _LONGEST_NUMBER and _NUMBER.fullmatch(word) is not None
