"""The pods of a job, as Flyte's plugin and then the job's operator build them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.plain_pod import add_accelerator, build_plain_pod
from flyte_fleet.flyte.plugins import Plugin
from flyte_fleet.flyte.resources import container_resources, written_amounts
from flyte_fleet.flyte.task import InlinePod, Task, TaskResources
from flyte_fleet.flyte.templates import merge_specs
from flyte_fleet.kube.resources import CPU, GPU, MEMORY
from flyte_fleet.kube.taints import Toleration

# The Spark operator puts this label on every driver and executor, and its webhook selects pods by it.
SPARK_LABEL = "sparkoperator.k8s.io/launched-by-spark-operator"
# These plugins add a role's own GPUs after Flyte has worked out the pod's tolerations.
ADD_GPUS_LATE: frozenset[Plugin] = frozenset({"ray", "dask", "spark"})

# Each plugin's roles. The first does the work, and the second usually needs no GPU.
ROLES: dict[Plugin, tuple[str, ...]] = {
    "ray": ("worker", "head", "submitter"),
    "dask": ("worker", "scheduler", "runner"),
    "spark": ("executor", "driver"),
    "mpi": ("worker", "launcher"),
    "pytorch": ("worker", "master"),
    "tensorflow": ("worker", "ps", "chief", "evaluator"),
}

_SUBMITTER = {"requests": {CPU: "500m", MEMORY: "200Mi"}, "limits": {CPU: "1", MEMORY: "1Gi"}}


@dataclass(frozen=True)
class Role:
    """What a job's config says about one kind of pod."""

    # Also the limits, unless `limits` is set. For Spark, the totals from `spark_conf`, including the memory overhead.
    resources: TaskResources = field(default_factory=TaskResources)
    # Only Ray on Flyte 2 takes these two.
    accelerator: str | None = None
    partition: str | None = None
    # Only Ray and Spark take these two, in the role's pod template.
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    # The same pod template as the SDK sends it, without its containers.
    pod: InlinePod | None = None
    limits: TaskResources | None = None


@dataclass(frozen=True)
class Job:
    plugin: Plugin
    task: Task
    # A role that is absent has the task's own size.
    roles: Mapping[str, Role] = field(default_factory=dict)


def build_job_pod(config: FlyteConfig, job: Job, role: str, templates: Mapping[str, Json]) -> Json:
    """Return the role's Pod before the routing policy, and for Spark after its operator's webhook. Raises Rejected."""
    build = _BUILDERS.get(job.plugin, _kubeflow_pod)
    return build(config, job.task, role, job.roles.get(role, Role()), templates)


def build_role_pod(config: FlyteConfig, task: Task, templates: Mapping[str, Json]) -> Json:
    """Return the Pod of a task that stands for one role of a job. Raises Rejected."""
    own = task.role
    assert own
    role, of_job = Role(pod=own.pod), replace(task, role=None)
    if own.task_resources:
        role = replace(role, resources=task.requests, limits=task.limits)
        of_job = replace(of_job, requests=own.task_resources[0], limits=own.task_resources[1])
    if own.names_accelerator:
        role = replace(role, accelerator=task.accelerator, partition=task.partition)
    return build_job_pod(config, Job(own.plugin, of_job, {own.name: role}), own.name, templates)


def is_spark_pod(pod: Json) -> bool:
    return SPARK_LABEL in (dig(pod, "metadata", "labels") or ())


def _ray_pod(config: FlyteConfig, task: Task, name: str, role: Role, templates: Mapping[str, Json]) -> Json:
    is_flyte_2 = config.version.major > 1
    if is_flyte_2 and role.accelerator:
        # The role's accelerator replaces the task's, and is applied below.
        pod = build_plain_pod(config, replace(task, accelerator=None, partition=None), templates)
    else:
        pod = build_plain_pod(config, task, templates)
    if name == "submitter":
        return _bare_submitter(config, pod) if is_flyte_2 else pod
    own = {"requests": role.resources, "limits": role.limits or role.resources}
    resources = _resources_of(pod)
    resources = resources | {side: resources[side] | written_amounts(own[side]) for side in own}
    pod = _with_role(pod, role, resources)
    named = role if role.accelerator else task
    if is_flyte_2 and named.accelerator and GPU in resources["limits"]:
        add_accelerator(pod["spec"], config, named.accelerator, named.partition)
    return pod


def _bare_submitter(config: FlyteConfig, pod: Json) -> Json:
    """Return Flyte 2's Ray submitter, which gets neither a pod template nor the default node selector."""
    container = {"name": "ray-job-submitter", "image": "placeholder", "resources": _SUBMITTER}
    optional = {"tolerations": config.default_tolerations, "affinity": config.default_affinity}
    spec = {"restartPolicy": "Never", "containers": [container]}
    return {**pod, "spec": spec | {key: value for key, value in optional.items() if value}}


def _dask_pod(config: FlyteConfig, task: Task, name: str, role: Role, templates: Mapping[str, Json]) -> Json:
    pod = build_plain_pod(config, task if name == "worker" else replace(task, interruptible=False), templates)
    own = Task(role.resources, role.limits or TaskResources())
    if name == "runner" or own == Task():
        return pod
    # Flyte 2 keeps the SDK's resource name "gpu", which Kubernetes rejects.
    gpu_name = GPU if config.version.major == 1 else "gpu"
    resources = container_resources(config, own, True, gpu_name, None)
    return _with_role(pod, Role(), resources)


def _spark_pod(config: FlyteConfig, task: Task, name: str, role: Role, templates: Mapping[str, Json]) -> Json:
    pod = build_plain_pod(config, task if name == "executor" else replace(task, interruptible=False), templates)
    amounts = written_amounts(role.resources)
    if config.version.major > 1 and not (role.node_selector or role.tolerations or role.pod):
        # Flyte 2 hands Spark the task's pod as a template, unless the role has its own.
        amounts = _resources_of(pod)["limits"] | amounts
    pod = _with_role(pod, role, {"requests": amounts, "limits": amounts})
    labels = {**pod["metadata"].get("labels", {}), SPARK_LABEL: "true"}
    return {**pod, "metadata": {**pod["metadata"], "labels": labels}}


def _kubeflow_pod(config: FlyteConfig, task: Task, _: str, role: Role, templates: Mapping[str, Json]) -> Json:
    """Return the pod of a plain task of the role's size. A role cannot drop the task's GPUs or disk."""
    own = role.resources
    if own == TaskResources():
        return build_plain_pod(config, task, templates)
    gpus = own.gpus or task.requests.gpus or task.limits.gpus
    disk = own.ephemeral_storage or task.requests.ephemeral_storage or task.limits.ephemeral_storage
    requests = replace(own, gpus=gpus, ephemeral_storage=disk)
    return build_plain_pod(config, replace(task, requests=requests, limits=TaskResources()), templates)


def _resources_of(pod: Json) -> Json:
    resources: Json = pod["spec"]["containers"][0]["resources"]
    return resources


def _with_role(pod: Json, role: Role, resources: Json) -> Json:
    primary, *others = pod["spec"]["containers"]
    spec = {**pod["spec"], "containers": [{**primary, "resources": resources}, *others]}
    if role.pod:
        spec = merge_specs(spec, role.pod.spec)
    if role.node_selector:
        spec["nodeSelector"] = {**spec.get("nodeSelector", {}), **role.node_selector}
    if role.tolerations:
        spec["tolerations"] = [*spec.get("tolerations", ()), *map(Toleration.manifest, role.tolerations)]
    return {**pod, "spec": spec}


_BUILDERS: dict[Plugin, Callable[[FlyteConfig, Task, str, Role, Mapping[str, Json]], Json]] = {
    "ray": _ray_pod,
    "dask": _dask_pod,
    "spark": _spark_pod,
}
