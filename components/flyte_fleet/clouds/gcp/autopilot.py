"""GKE Autopilot: it makes a node for each pod from the pod's selectors, and refuses pods that break its rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet.clouds.capacity import NODE_GROUP
from flyte_fleet.clouds.foundation import FoundationSettings
from flyte_fleet.clouds.gcp.capacity import FLEX_START_LABEL, LOCAL_SSD_LABEL, GkeCapacity
from flyte_fleet.clouds.gcp.foundation import GcpFoundationRules, region_of
from flyte_fleet.clouds.gcp.gke import (
    ACCELERATOR_LABEL,
    FAMILY_LABEL,
    PARTITION_LABEL,
    SHARED_CLIENTS_LABEL,
    SHARING_LABEL,
    SPOT_LABEL,
    Gke,
    is_zone,
)
from flyte_fleet.clouds.gcp.network import divide, no_database_policy
from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.clouds.platform import Advice, Kind
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.cards import CARDS, Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU

COUNT_LABEL = "cloud.google.com/gke-accelerator-count"

# A pod without node selectors runs on a general-purpose node of at most this size.
GENERAL_PURPOSE = Machine("e2-standard-32", 32, 128 * 1024)

GPU_COUNTS = {
    "T4": (1, 2, 4),
    "L4": (1, 2, 4, 8),
    "RTX_PRO_6000": (1, 2, 4, 8),
    "A100": (1, 2, 4, 8, 16),
    "A100_80GB": (1, 2, 4, 8),
    "H100": (1, 2, 4, 8),
    "H100_MEGA": (8,),
    "H200": (8,),
    "B200": (8,),
}
_COUNTS_BY_TYPE = {str(CARDS[card_id].gke_type): counts for card_id, counts in GPU_COUNTS.items()}

_SELECTABLE = {ACCELERATOR_LABEL, COUNT_LABEL, FAMILY_LABEL, PARTITION_LABEL, SHARING_LABEL, SHARED_CLIENTS_LABEL} | {
    SPOT_LABEL,
    FLEX_START_LABEL,
    LOCAL_SSD_LABEL,
    "cloud.google.com/compute-class",
    "cloud.google.com/gke-gpu-driver-version",
    "cloud.google.com/gke-os-distribution",
    "cloud.google.com/gke-placement-group",
    "cloud.google.com/private-node",
    "cloud.google.com/reservation-affinity",
    "cloud.google.com/reservation-name",
    "cloud.google.com/reservation-project",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
}


class AutopilotFoundationRules(GcpFoundationRules):
    kind = "gke-autopilot"
    default_system = None
    supplied_keys = ()

    def problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        yield from super().problems(settings)
        if is_zone(settings.location):
            message = f"{settings.location} is a zone, and an Autopilot cluster spans a region"
            yield ("cluster", "location"), message, f"Write {region_of(settings.location)}."

    def task_network_policy(self, settings: FoundationSettings) -> Json:
        # A project's namespace may be the server's.
        return no_database_policy(divide(settings.cidr), spares_server=True)


class AutopilotCapacity(GkeCapacity):
    """Autopilot serves the keys for which it has a node selector."""

    served = dict.fromkeys(("flex_start", "local_ssd"), (NODE_GROUP,))
    reasons = {
        "fabric": "it gives RDMA only through a ComputeClass",
        "fast_pull": "it already streams every image that it can",
        "node_version": "it upgrades its nodes by itself",
    }

    def machine_problem(self, key: str, machine: Machine) -> str | None:
        if key == "flex_start":
            return None if machine.card else "on Autopilot, flex_start is only for a pool with GPUs"
        # A selector gives no count, so the machine must allow only one.
        listed = Gke.catalogue.find(machine.name)
        if machine.card and listed and (listed.local_ssds or machine.name.startswith(("g2-", "g4-"))):
            return super().machine_problem(key, machine)
        kind = f"with {machine.card.model}" if machine.card else "without GPUs"
        return f"on Autopilot, a node selector cannot say how many local SSDs a node {kind} gets"


class Autopilot(Gke):
    kind: Kind = "gke-autopilot"
    title = "GKE Autopilot"
    foundation = AutopilotFoundationRules()
    capacity = AutopilotCapacity()
    makes_node_per_pod = True
    unsupported_keys = {
        "resource_group": "only AKS has resource groups",
        "subnets": "Autopilot uses the cluster's subnet",
        "node_identity": "Autopilot uses the cluster's node identity",
        "autoscaler": "Autopilot scales by itself",
        "accelerator_label": f"Autopilot needs its own label, {ACCELERATOR_LABEL}",
    }

    @property
    def short_title(self) -> str:
        return "Autopilot"

    def pool_zones(self, zones: Sequence[str], location: str | None) -> Sequence[str]:
        return ()

    def admission_problem(self, demands: Demands) -> str | None:
        return admission_problem(demands)

    def unconfirmed_admission(self, demands: Demands) -> Advice | None:
        if selects_accelerator(demands):
            return None
        message = "accelerator= gives node affinity, and Google documents only node selectors for GPUs on Autopilot"
        return Advice(
            "autopilot-unconfirmed", message, f"If the pod is denied, select {ACCELERATOR_LABEL} in a pod template."
        )


def largest_machine(card: Card, count: int) -> Machine | None:
    """Return the largest node that Autopilot can create with `count` of this card."""
    machines = filter(None, map(Gke.catalogue.find, Gke.catalogue.names()))
    fitting = [
        replace(machine, card=card, gpus=count)
        for machine in machines
        if (machine.card, machine.gpus) == (card, count)
        or (machine.name.startswith("n1-standard") and count in machine.attachable.get(card.id, ()))
    ]
    return max(fitting, key=lambda machine: machine.vcpus, default=None)


def selects_accelerator(demands: Demands) -> bool:
    """Return whether a node selector names the GPU. Google does not document whether affinity alone is enough."""
    return any(rule.key == ACCELERATOR_LABEL for rule in demands.selector)


def admission_problem(demands: Demands) -> str | None:
    """Return why Autopilot's documented rules deny the pod, or None if they admit it."""
    rules = demands.requirements()
    gpus = demands.requests.get(GPU, 0)
    types = [value for rule in rules if (rule.key, rule.operator) == (ACCELERATOR_LABEL, "In") for value in rule.values]
    if gpus and not types:
        return f"autogke-gpu-limitation: the pod asks for a GPU and does not select {ACCELERATOR_LABEL}"
    if not gpus and (types or any(toleration.key == GPU for toleration in demands.tolerations)):
        return "autogke-gpu-limitation: the pod selects or tolerates GPU nodes and asks for no GPU"
    for gpu_type in types:
        if gpu_type not in _COUNTS_BY_TYPE:
            return f"autogke-gpu-limitation: {gpu_type} is none of Autopilot's GPUs ({', '.join(_COUNTS_BY_TYPE)})"
        offered = _COUNTS_BY_TYPE[gpu_type]
        usable = [str(count) for count in offered if count >= gpus]
        is_divided = any(rule.key in (PARTITION_LABEL, SHARING_LABEL) for rule in rules)
        counts = [value for rule in rules if rule.key == COUNT_LABEL for value in rule.values]
        if not is_divided and (not usable or not set(counts) <= set(usable)):
            sizes = ", ".join(map(str, offered))
            return f"autogke-gpu-limitation: a node has {sizes} of {gpu_type}, and must hold the {gpus} asked for"
    for rule in rules:
        if rule.key in _SELECTABLE:
            continue
        if Autopilot().reserves(rule.key):
            return f"autogke-node-affinity-selector-limitation: pods may not select on {rule.key}"
        if not any(toleration.key == rule.key for toleration in demands.tolerations):
            return f"autogke-node-affinity-selector-limitation: the pod selects on {rule.key} and does not tolerate it"
    return None
