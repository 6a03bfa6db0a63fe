"""Operators' objects, as their controllers write them."""

from tests.support.builders import manifest, pending, pod_spec, running
from whyqueued.model.controllers import Controller
from whyqueued.model.records import Ref


def template(labels=None, **spec):
    return {"metadata": {"labels": labels or {}}, "spec": pod_spec(**spec)}


def state(*true, **more):
    return {"conditions": [{"type": each, "status": "True"} for each in true], **more}


def top_of(snapshot, written):
    meta = written["metadata"]
    group = written["apiVersion"].rpartition("/")[0]
    found = snapshot.resolve(Ref(written["kind"], meta["namespace"], meta["name"], group))
    assert found is not None, snapshot.unread
    assert isinstance(found, Controller) or written["kind"] == "Pod"
    return found


def replicated(kind, name, replicas, *, owner=None, labels=None, age=3600, strategy=None, **spec):
    body = {"replicas": replicas, "template": template(labels, **spec), "strategy": strategy}
    status = {"observedGeneration": 1}
    more = {"owner": owner, "labels": labels, "age": age}
    return manifest("apps/v1", kind, name, **more, spec=body, status=status)


def pytorch_job(name, workers=2, *, status=None, namespace="ml", gpus=8, **spec):
    roles = {
        "Master": {"replicas": 1, "template": template(gpus=gpus)},
        "Worker": {"replicas": workers, "template": template(gpus=gpus)},
    }
    body = {"pytorchReplicaSpecs": roles, **spec}
    status = status or state("Created", "Running")
    return manifest("kubeflow.org/v1", "PyTorchJob", name, namespace, spec=body, status=status)


def training_pod(job, role, index=0, *, on=None, owned=True, gpus=8):
    meta = job["metadata"]
    labels = {
        "training.kubeflow.org/job-name": meta["name"],
        "training.kubeflow.org/replica-type": role,
    }
    more = {"labels": labels, "owner": job if owned else None, "namespace": meta["namespace"]}
    return member(f"{meta['name']}-{role}-{index}", on, gpus=gpus, **more)


def member(name, on, **more):
    return running(name, on=on, **more) if on else pending(name, **more)


def spark_application(name, status=None, **spec):
    body = {
        "type": "Python",
        "image": "example.com/spark:3",
        "driver": {"cores": 2, "memory": "2g"},
        "executor": {"cores": 2, "memory": "4g", "instances": 2},
        **spec,
    }
    written = {"applicationState": status or {"state": "RUNNING"}}
    return manifest(
        "sparkoperator.k8s.io/v1beta2", "SparkApplication", name, spec=body, status=written
    )


def spark_pods(app, driver_on, *executors_on):
    name = app["metadata"]["name"]
    own = {"sparkoperator.k8s.io/app-name": name}
    size = {"gpus": 0, "cpu": 2}
    driver = member(
        f"{name}-driver", driver_on, owner=app, labels=own | {"spark-role": "driver"}, **size
    )
    labels = own | {"spark-role": "executor"}
    executors = [
        member(f"{name}-exec-{index}", on, owner=driver, labels=labels, **size)
        for index, on in enumerate(executors_on)
    ]
    return [driver, *executors]


def leader_worker_set(name, groups, size, **spec):
    templates = {
        "size": size,
        "leaderTemplate": template(gpus=8, cpu=2),
        "workerTemplate": template(gpus=8),
    }
    body = {"replicas": groups, "leaderWorkerTemplate": templates, **spec}
    return manifest(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        name,
        spec=body,
        status=state("Progressing"),
    )


def leader_groups(top, *groups):
    """Each group lists the nodes of its leader and then its workers; `None` is pending."""
    name = top["metadata"]["name"]
    own = {"leaderworkerset.sigs.k8s.io/name": name}
    first = own | {"leaderworkerset.sigs.k8s.io/worker-index": "0"}
    leaders = replicated("StatefulSet", name, len(groups), owner=top, labels=first, gpus=8, cpu=2)
    objects = [leaders]
    for number, (leader_on, *workers_on) in enumerate(groups):
        group = {"leaderworkerset.sigs.k8s.io/group-index": str(number)}
        prefix = f"{name}-{number}"
        leader = member(prefix, leader_on, owner=leaders, labels=first | group, gpus=8, cpu=2)
        objects.append(leader)
        if workers_on:
            labels = own | group
            workers = replicated(
                "StatefulSet", prefix, len(workers_on), owner=leader, labels=labels, gpus=8
            )
            objects.append(workers)
            for index, on in enumerate(workers_on, 1):
                mine = labels | {"leaderworkerset.sigs.k8s.io/worker-index": str(index)}
                objects.append(member(f"{prefix}-{index}", on, owner=workers, labels=mine, gpus=8))
    return objects


def workflow(name, status, **spec):
    container = pod_spec(gpus=2)["containers"][0]
    templates = [{"name": "all", "steps": []}, {"name": "train", "container": container}]
    body = {"templates": templates, **spec}
    return manifest("argoproj.io/v1alpha1", "Workflow", name, spec=body, status=status)
