"""From each operator's top object to its pods, role by role."""

import jsonpatch
import pytest

from tests.operators.manifests import (
    leader_groups,
    leader_worker_set,
    member,
    pytorch_job,
    replicated,
    spark_application,
    spark_pods,
    state,
    template,
    top_of,
    training_pod,
    workflow,
)
from tests.support.builders import cluster, job, manifest, pending, pod_spec, running, succeeded
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.model.pods import Pod


def owned(written, owner):
    pointer = {key: owner["metadata"][key] for key in ("name", "uid")}
    pointer |= {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    written["metadata"]["ownerReferences"] = [pointer]
    return written


def batch_job(name, replicas, owner, labels, **spec):
    written = job(name, replicas, labels=labels, **spec)
    written["spec"]["template"]["metadata"]["labels"] = labels
    return owned(written, owner)


def pytorch_says_running():
    top = pytorch_job("ft", workers=3)
    pods = [training_pod(top, "master", on="a"), training_pod(top, "worker", 0)]
    return [top, *pods], {"master": (1, 0, 0), "worker": (0, 1, 2)}


def pytorch_without_owner_references():
    top = pytorch_job("ft", workers=1)
    pods = [training_pod(top, role, owned=False) for role in ("master", "worker")]
    return [top, *pods], {"master": (0, 1, 0), "worker": (0, 1, 0)}


def pytorch_without_role_labels():
    top = pytorch_job("ft", workers=1)
    pods = [pending("ft-worker-0", owner=top), running("ft-master-0", on="a", owner=top)]
    return [top, *pods], {"master": (1, 0, 0), "worker": (0, 1, 0)}


def tensorflow_beside_a_namesake():
    roles = {
        "PS": {"template": template(gpus=0)},
        "Worker": {"replicas": 1, "template": template()},
    }
    top = manifest("kubeflow.org/v1", "TFJob", "ft", spec={"tfReplicaSpecs": roles}, status={})
    namesake = pytorch_job("ft")
    objects = [top, training_pod(top, "ps", on="a"), namesake, training_pod(namesake, "worker")]
    return objects, {"ps": (1, 0, 0), "worker": (0, 0, 1)}


def mpi_with_a_launcher_job():
    roles = {
        "Launcher": {"template": template(gpus=0)},
        "Worker": {"replicas": 2, "template": template()},
    }
    top = manifest("kubeflow.org/v2beta1", "MPIJob", "hvd", spec={"mpiReplicaSpecs": roles})
    role = "training.kubeflow.org/job-role"
    launcher = batch_job("hvd-launcher", 1, top, {role: "launcher"}, gpus=0)
    pods = [
        running("hvd-launcher-x", on="a", owner=launcher, labels={role: "launcher"}, gpus=0),
        pending("hvd-worker-0", owner=top, labels={role: "worker"}),
    ]
    return [top, launcher, *pods], {"launcher": (1, 0, 0), "worker": (0, 1, 1)}


def job_set_spec(*jobs):
    return {
        "replicatedJobs": [
            {"name": name, "replicas": replicas, "template": {"spec": job("", width)["spec"]}}
            for name, replicas, width in jobs
        ]
    }


def job_set_with_a_refused_follower():
    spec = job_set_spec(("prepare", 1, 1), ("slice", 2, 2))
    top = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "pre", spec=spec, status={})
    role = "jobset.sigs.k8s.io/replicatedjob-name"
    done = batch_job("pre-prepare-0", 1, top, {role: "prepare"})
    done["status"] = state("Complete")
    jobs = [batch_job(f"pre-slice-{n}", 2, top, {role: "slice"}) for n in range(2)]
    leaders = [pending(f"pre-{n}", owner=jobs[n], labels={role: "slice"}) for n in range(2)]
    return [top, done, *jobs, *leaders], {"slice": (0, 2, 2)}


def train_job(**trainer):
    spec = {"runtimeRef": {"name": "torch"}, "trainer": trainer}
    return manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", "llm", spec=spec, status={})


def training_runtime():
    spec = job_set_spec(("node", 1, 1))
    pod = pod_spec(gpus=1, container={"name": "node"}, nodeSelector={"pool": "h100"})
    spec["replicatedJobs"][0]["template"]["spec"]["template"]["spec"] = pod
    body = {"mlPolicy": {"numNodes": 2}, "template": {"spec": spec}}
    return manifest(
        "trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", None, spec=body
    )


def train_job_before_its_job_set():
    return [train_job(), training_runtime()], {"node": (0, 0, 2)}


def train_job_with_its_job_set():
    top = train_job(numNodes=4)
    spec = job_set_spec(("node", 1, 4))
    made = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "llm", owner=top, spec=spec, status={})
    labels = {"jobset.sigs.k8s.io/replicatedjob-name": "node"}
    nodes = batch_job("llm-node-0", 4, made, labels)
    return [top, made, nodes, pending("llm-0", owner=nodes, labels=labels)], {"node": (0, 1, 3)}


def ray_spec(replicas, hosts=1):
    group = {"groupName": "gpu", "replicas": replicas, "numOfHosts": hosts, "template": template()}
    idle = {"groupName": "spare", "replicas": 3, "suspend": True, "template": template()}
    return {"headGroupSpec": {"template": template(gpus=0)}, "workerGroupSpecs": [group, idle]}


def ray_cluster(name, spec, owner=None, head_on="a", workers_on=(None,)):
    top = manifest("ray.io/v1", "RayCluster", name, owner=owner, spec=spec, status={})
    own = {"ray.io/cluster": name}
    head = own | {"ray.io/node-type": "head", "ray.io/group": "headgroup"}
    worker = own | {"ray.io/node-type": "worker", "ray.io/group": "gpu"}
    return [
        top,
        member(f"{name}-head", head_on, owner=top, labels=head, gpus=0),
        *(member(f"{name}-{n}", on, owner=top, labels=worker) for n, on in enumerate(workers_on)),
    ]


def ray_cluster_of_several_hosts():
    return ray_cluster("tpu", ray_spec(2, hosts=2)), {"head": (1, 0, 0), "gpu": (0, 1, 3)}


def ray_job_whose_cluster_scaled_up():
    status = {"jobDeploymentStatus": "Running", "rayClusterName": "tune-x"}
    top = manifest(
        "ray.io/v1", "RayJob", "tune", spec={"rayClusterSpec": ray_spec(0)}, status=status
    )
    submitter = batch_job("tune", 1, top, {"job-name": "tune"}, gpus=0)
    objects = [top, submitter, *ray_cluster("tune-x", ray_spec(2), top)]
    return objects, {"head": (1, 0, 0), "gpu": (0, 1, 1), "submitter": (0, 0, 1)}


def ray_job_on_a_borrowed_cluster():
    spec = {"clusterSelector": {"ray.io/cluster": "shared"}}
    top = manifest("ray.io/v1", "RayJob", "tune", spec=spec)
    return [top, *ray_cluster("shared", ray_spec(1))], {"headgroup": (1, 0, 0), "gpu": (0, 1, 0)}


def ray_service_in_an_upgrade():
    top = manifest("ray.io/v1", "RayService", "chat", spec={"rayClusterConfig": ray_spec(1)})
    active = ray_cluster("chat-old", ray_spec(1), top, workers_on=["a"])
    upgrade = ray_cluster("chat-new", ray_spec(1), top, workers_on=[])
    return [top, *active, *upgrade], {"head": (2, 0, 0), "gpu": (1, 0, 1)}


def notebook():
    top = manifest("kubeflow.org/v1", "Notebook", "nb", spec={"template": template()})
    stateful = replicated("StatefulSet", "nb", 1, owner=top)
    return [top, stateful, pending("nb-0", owner=stateful)], {"main": (0, 1, 0)}


def inference_service(knative_is_read):
    spec = {"predictor": {"model": {"modelFormat": {"name": "vllm"}}}}
    top = manifest("serving.kserve.io/v1beta1", "InferenceService", "chat", spec=spec, status={})
    labels = {"serving.kserve.io/inferenceservice": "chat", "component": "predictor"}
    chain = [top]
    for kind in ("Service", "Configuration", "Revision"):
        chain.append(manifest("serving.knative.dev/v1", kind, "chat-p", owner=chain[-1]))
    deployment = replicated("Deployment", "chat-p-1", 2, owner=chain[-1], labels=labels)
    replicas = replicated("ReplicaSet", "chat-p-1-a", 2, owner=deployment, labels=labels)
    below = [deployment, replicas, pending("chat-p-1-a-x", owner=replicas, labels=labels)]
    return [*(chain if knative_is_read else [top]), *below], {"predictor": (0, 1, 1)}


def spark_with_executors_owned_by_the_driver():
    top = spark_application("etl")
    return [top, *spark_pods(top, "a", None)], {"driver": (1, 0, 0), "executor": (0, 1, 1)}


def spark_without_the_operator():
    return spark_pods(spark_application("etl"), "a", None), {
        "driver": (1, 0, 0),
        "executor": (0, 1, 0),
    }


def leaders_and_workers():
    top = leader_worker_set("big", groups=2, size=3)
    groups = leader_groups(top, ["a", "b", None], [None])
    return [top, *groups], {"leader": (1, 1, 0), "worker": (1, 1, 2)}


def workflow_at_its_second_step():
    top = workflow("pipe", {"phase": "Running"})
    pods = [succeeded("pipe-1", on="a", owner=top, gpus=0), pending("pipe-2", owner=top, gpus=2)]
    return [top, *pods], {"train": (0, 1, 0)}


def workflow_with_a_refused_step():
    message = 'pods "pipe-2" is forbidden: exceeded quota: gpus'
    step = {"type": "Pod", "phase": "Pending", "templateName": "train", "message": message}
    return [workflow("pipe", {"phase": "Running", "nodes": {"n": step}})], {"train": (0, 0, 1)}


def polyaxon_job(api_version, kind):
    top = manifest(api_version, kind, "plx-1", batchJobSpec={"template": template()})
    made = batch_job("plx-1", 1, top, {})
    return [top, made, pending("plx-1-x", owner=made)], {"main": (0, 1, 0)}


def polyaxon_distributed():
    made = pytorch_job("plx-1", workers=2)
    spec = {"replicaSpecs": made["spec"]["pytorchReplicaSpecs"]}
    top = manifest("polyaxon.com/v1", "KfJob", "plx-1", pytorchJobSpec=spec)
    objects = [top, owned(made, top), training_pod(made, "master")]
    return objects, {"master": (0, 1, 0), "worker": (0, 0, 2)}


def skypilot():
    pods = [
        member(name, on, labels={"skypilot-cluster-name": "sky", "ray-node-type": role})
        for name, on, role in [("sky-z", "a", "head"), ("sky-a", None, "worker")]
    ]
    return pods, {"head": (1, 0, 0), "worker": (0, 1, 0)}


CASES = {
    "PyTorchJob that says Running": pytorch_says_running(),
    "PyTorchJob without owner references": pytorch_without_owner_references(),
    "PyTorchJob without role labels": pytorch_without_role_labels(),
    "TFJob beside a PyTorchJob of the same name": tensorflow_beside_a_namesake(),
    "MPIJob": mpi_with_a_launcher_job(),
    "JobSet": job_set_with_a_refused_follower(),
    "TrainJob before its JobSet": train_job_before_its_job_set(),
    "TrainJob with its JobSet": train_job_with_its_job_set(),
    "RayCluster": ray_cluster_of_several_hosts(),
    "RayJob whose cluster scaled up": ray_job_whose_cluster_scaled_up(),
    "RayJob on a borrowed cluster": ray_job_on_a_borrowed_cluster(),
    "RayService": ray_service_in_an_upgrade(),
    "Notebook": notebook(),
    "InferenceService through Knative": inference_service(knative_is_read=True),
    "InferenceService with Knative unread": inference_service(knative_is_read=False),
    "SparkApplication": spark_with_executors_owned_by_the_driver(),
    "Spark driver alone": spark_without_the_operator(),
    "LeaderWorkerSet": leaders_and_workers(),
    "Workflow": workflow_at_its_second_step(),
    "Workflow with a refused step": workflow_with_a_refused_step(),
    "Polyaxon Operation": polyaxon_job("core.polyaxon.com/v1", "Operation"),
    "Polyaxon Job": polyaxon_job("polyaxon.com/v1", "Job"),
    "Polyaxon KfJob": polyaxon_distributed(),
    "SkyPilot": skypilot(),
}
NOT_ITS_OWN = (
    "TFJob beside a PyTorchJob of the same name",
    "RayJob on a borrowed cluster",
    "Spark driver alone",
)


def work_for(objects, **options):
    snapshot = cluster(*objects)
    return workload_of(snapshot, top_of(snapshot, objects[0]), **options)


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_pods_placed_waiting_and_missing_by_role(objects, expected):
    roles = work_for(objects).pod_sets

    assert {r.name: (len(r.placed), len(r.waiting), r.missing) for r in roles} == expected


@pytest.mark.parametrize("name", [name for name in CASES if name not in NOT_ITS_OWN])
def test_every_pod_leads_back_to_the_top_object(name):
    objects, _ = CASES[name]
    snapshot = cluster(*objects)
    top = top_of(snapshot, objects[0])

    assert {top_owner(snapshot, pod).ref for pod in snapshot.all(Pod)} <= {top.ref}


@pytest.mark.parametrize("objects", [objects for objects, _ in CASES.values()], ids=CASES)
def test_pointers_lead_to_the_pod_spec_and_its_count(objects):
    sets = [role.written for role in work_for(objects).pod_sets if role.written]

    for each in (each for each in sets if each.path and each.shape):
        spec = jsonpatch.JsonPointer(each.path).resolve(objects[0])
        assert spec["containers"][0]["image"] == each.shape.containers[0].image
        for path in each.count_paths:
            assert jsonpatch.JsonPointer(path).resolve(objects[0]) == each.count


def test_a_train_job_overrides_its_runtime():
    top = train_job(numNodes=4, resourcesPerNode={"limits": {"nvidia.com/gpu": 8}})

    (role,) = work_for([top, training_runtime()], draft=True).pod_sets

    assert (role.missing, role.pod.shape.requests) == (4, {"nvidia.com/gpu": 8})
    assert role.pod.shape.node_selector == {"pool": "h100"}


def test_a_train_job_is_not_guessed_at_without_its_runtime():
    assert work_for([train_job(numNodes=4)]).pod_sets == ()


def test_spark_units_become_the_requests_that_spark_makes():
    executor = {
        "coreRequest": "500m",
        "memory": "1g",
        "gpu": {"name": "nvidia.com/gpu", "quantity": 1},
    }
    top = spark_application("etl", executor=executor)

    driver, executors = work_for([top]).pod_sets

    assert driver.pod.shape.requests == {"cpu": 2000, "memory": 2867 << 20}
    assert executors.pod.shape.requests == {"cpu": 500, "memory": 1433 << 20, "nvidia.com/gpu": 1}
    assert (driver.deferred, executors.deferred) == (False, True)


def test_kserve_fills_in_a_cpu_and_two_gibibytes():
    objects, _ = inference_service(knative_is_read=False)

    (role,) = work_for(objects[:1], draft=True).pod_sets

    assert role.pod.shape.requests == {"cpu": 1000, "memory": 2 << 30}


def test_finished_work_misses_no_pod():
    top = pytorch_job("ft", status=state("Created", "Succeeded"))

    assert work_for([top]).needed == 0
