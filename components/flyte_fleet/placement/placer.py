"""Following a task through Flyte, the API server, the scheduler and the kubelet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from flyte_fleet import keys
from flyte_fleet.admission.by_size import MARK, ClosingSizeTable, SizeTable
from flyte_fleet.admission.policy import read_policy
from flyte_fleet.admission.refusals.policy import read_refusal_policy
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.cluster_resources import objects_of_release
from flyte_fleet.flyte.config import FlyteConfig, load_config
from flyte_fleet.flyte.jobs import Job, build_job_pod
from flyte_fleet.flyte.pod import build_pod, visible_templates
from flyte_fleet.flyte.task import Rejected, Task
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.pods import Demands, PodSpec, container_requests
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import FilterFailure, NodeIndex, filter_failures
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.tolerations import TolerationReader
from flyte_fleet.kube.validation import pod_problem
from flyte_fleet.placement.installation import Installation
from flyte_fleet.placement.namespaces import TaskNamespaces

_TIME_SLICING_LABELS = {label for platform in PLATFORMS.values() for label in platform.time_slicing_labels.items()}
_ONE_SLICE_ONLY = "the node's cards are time-sliced, and its kubelet fails a container that asks for more than one"


@dataclass(frozen=True)
class Denial:
    """A refusal to create a pod: by Kubernetes' own validation, by a quota, by the cloud or by the fleet's policy."""

    by: Literal["api-server", "quota", "cloud", "fleet"]
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class RejectedTask:
    """Flyte, or its SDK, creates no pod for the task."""

    rejected: Rejected

    pod: ClassVar[None] = None
    admitted: ClassVar[None] = None
    demands: ClassVar[None] = None
    denied: ClassVar[None] = None
    schedulable: ClassVar[tuple[str, ...]] = ()
    eligible: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True)
class _SubmittedPod:
    # The pod as Flyte submits it.
    pod: Json
    # Its spec after the routing policy, and what that spec asks of a node.
    admitted: PodSpec
    demands: Demands
    # The pools that pass the scheduler's filters.
    schedulable: tuple[str, ...]

    rejected: ClassVar[None] = None


@dataclass(frozen=True)
class DeniedPod(_SubmittedPod):
    """Flyte submits a pod, and the cluster refuses to create it."""

    denied: Denial

    eligible: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True)
class AdmittedPod(_SubmittedPod):
    """The cluster creates the pod. It stays Pending if no pool is eligible."""

    # The schedulable pools whose kubelet also starts the pod.
    eligible: tuple[str, ...]

    denied: ClassVar[None] = None


# What becomes of a task. All three have the same attributes, so `eligible` can be read without asking which it is.
Placement = RejectedTask | DeniedPod | AdmittedPod


class Placer:
    """Places tasks on one installation, and caches the results."""

    def __init__(self, installation: Installation, config: FlyteConfig | None = None, quotas: bool = True) -> None:
        """A `config` is used in place of the Helm values, as when it was read from a live ConfigMap.

        Without `quotas`, the namespaces' ResourceQuotas and LimitRanges are left aside.
        """
        self.installation = installation
        self._policy = read_policy(installation.manifests)
        self.table = self._policy.table if self._policy else None
        self.refusals = read_refusal_policy(installation.manifests)
        self.config: FlyteConfig | None = None
        self.config_error: Rejected | None = None
        try:
            self.config = config or load_config(
                installation.values, installation.flyte_version, installation.release, installation.namespace
            )
        except Rejected as error:
            self.config_error = error
        templated = () if config else objects_of_release(installation.values, installation.flyte_version)
        manifests = (*templated, *installation.manifests)
        self.templates: Mapping[str, Json] = visible_templates(self.config, manifests) if self.config else {}
        self.namespaces = TaskNamespaces(manifests, self.config) if self.config and quotas else None
        self._reader = TolerationReader(self._shared_tolerations())
        self._index = NodeIndex([node for nodes in installation.pools.values() for node in nodes])
        self._pool_of_node = [name for name, nodes in installation.pools.items() for _ in nodes]
        self._time_sliced = {name for name, nodes in installation.pools.items() if any(map(_is_time_sliced, nodes))}
        self._placed: dict[object, Placement] = {}

    def _shared_tolerations(self) -> Iterator[list[Json]]:
        """Yield the lists that Flyte and the policy copy whole into pods."""
        if self.config:
            yield from (self.config.default_tolerations, self.config.interruptible_tolerations)
            yield from self.config.resource_tolerations.values()
        if isinstance(self.table, SizeTable):
            yield self.table.gpu_tolerations

    def place(self, task: Task) -> Placement:
        key = (*(value for name, value in vars(task).items() if name != "node_selector"), *task.node_selector.items())
        if key not in self._placed:
            self._placed[key] = self._place(task)
        return self._placed[key]

    def _place(self, task: Task) -> Placement:
        if self.config is None:
            assert self.config_error
            return RejectedTask(self.config_error)
        try:
            return self.place_pod(build_pod(self.config, task, self.templates), task.role.name if task.role else "")
        except Rejected as error:
            return RejectedTask(error)

    def place_job(self, job: Job, role: str) -> Placement:
        """Return where the job's pods of that role run."""
        if self.config is None:
            assert self.config_error
            return RejectedTask(self.config_error)
        try:
            return self.place_pod(build_job_pod(self.config, job, role, self.templates), role)
        except Rejected as error:
            return RejectedTask(error)

    def place_pod(self, pod: Json, role: str = "") -> Placement:
        """Return where the pod runs. `role` is given for a job's pod, whose refusal is that of the whole job."""
        admitted: PodSpec = pod["spec"]
        if verdict := self.namespaces.admit(admitted) if self.namespaces else None:
            admitted = verdict.spec
        defaulted, demands = admitted, Demands.of(admitted, self._reader)
        if problem := pod_problem(admitted, demands):
            denial = Denial("api-server", f"the API server refuses the pod: {problem}")
            return DeniedPod(pod, admitted, demands, (), denial)
        if self._policy:
            admitted = self._policy.admit({**pod, "spec": defaulted}, demands.tolerations)
            demands = demands.after_mutation(defaulted, admitted, self._reader)
        demands = demands.with_extended_resource_tolerations()
        schedulable = eligible = self.feasible(demands)
        if self.refusals and (message := self.refusals.refusal(pod, demands, role)):
            return DeniedPod(pod, admitted, demands, schedulable, Denial("fleet", message))
        if (platform := self.installation.platform) and (problem := platform.admission_problem(demands)):
            denial = Denial("cloud", f"{platform.short_title} denies the pod: {problem}")
            return DeniedPod(pod, admitted, demands, schedulable, denial)
        if verdict and verdict.is_refused_everywhere:
            return DeniedPod(pod, admitted, demands, schedulable, Denial("quota", verdict.message))
        if self._time_sliced and _takes_several_gpus(admitted):
            eligible = tuple(name for name in schedulable if name not in self._time_sliced)
        return AdmittedPod(pod, admitted, demands, schedulable, eligible)

    def feasible(self, demands: Demands) -> tuple[str, ...]:
        """Return the pools with a node that passes the scheduler's filters."""
        return tuple(dict.fromkeys(map(self._pool_of_node.__getitem__, self._index.feasible(demands))))

    def reasons(self, placement: Placement, pool: str) -> list[str]:
        """Return why the pool does not take the pod. Of several nodes, the one with the fewest reasons is used."""
        if placement.rejected:
            return [f"Flyte makes no pod: {placement.rejected.message}"]
        if placement.denied or placement.demands is None:
            return [str(placement.denied)]
        if pool in placement.schedulable:
            return [] if pool in placement.eligible else [_ONE_SLICE_ONLY]
        found = closest_refusals(placement.demands, self.installation.pools[pool])
        return [self._reason(refusal, placement, pool) for refusal in found]

    def _reason(self, refusal: FilterFailure, placement: Placement, pool: str) -> str:
        if is_by_policy(refusal):
            return self._routed_away(placement, pool)
        # The PodTemplate of a draining Karpenter pool selects this label, which no node has.
        named = dig(placement.admitted, "nodeSelector", keys.POOL)
        if named and isinstance(refusal.subject, Requirement) and refusal.subject.key == keys.DRAINING:
            return f"the task names the pool {named}, which is draining or has `max: 0`"
        return refusal.message

    def _routed_away(self, placement: Placement, pool: str) -> str:
        """Return why the routing policy keeps the pod off a pool."""
        table = self.table
        if isinstance(table, ClosingSizeTable) and any(table.names[at] == pool for at in table.closed):
            return "the routing policy keeps every task off, since the pool is draining or has `max: 0`"
        if placement.demands and not placement.demands.requests.get(GPU):
            return "the routing policy keeps a task without GPUs off GPU pools, and off pools larger than it needs"
        takers = f" ({listed(placement.schedulable)})" if placement.schedulable else ""
        return f"the routing policy keeps it off, since it fits a smaller pool of the same kind{takers}"


def closest_refusals(demands: Demands, nodes: Iterable[Node]) -> list[FilterFailure]:
    return min((filter_failures(demands, node) for node in nodes), key=len)


def is_by_policy(refusal: FilterFailure) -> bool:
    """Return whether the node is refused by a rule that the routing policy added."""
    return isinstance(refusal.subject, Requirement) and MARK in refusal.subject.values


def _is_time_sliced(node: Node) -> bool:
    by_cloud = any(node.labels.get(key) == value for key, value in _TIME_SLICING_LABELS)
    return by_cloud or node.labels.get(keys.PLUGIN_CONFIG, "").startswith("time-slices-")


def _takes_several_gpus(spec: PodSpec) -> bool:
    containers = (*spec.get("containers", ()), *(spec.get("initContainers") or ()))
    return any(container_requests(container).get(GPU, 0) > 1 for container in containers)
