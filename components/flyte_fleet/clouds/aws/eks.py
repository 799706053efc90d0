"""EKS managed node groups, scaled by Cluster Autoscaler."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flyte_fleet.clouds.allocatable import DEFAULT_MAX_PODS, NodeOverhead
from flyte_fleet.clouds.aws import efa
from flyte_fleet.clouds.aws.allocatable import node_overhead
from flyte_fleet.clouds.aws.capacity import EksCapacity
from flyte_fleet.clouds.aws.catalogue import Ec2Catalogue
from flyte_fleet.clouds.aws.foundation import AwsFoundationRules
from flyte_fleet.clouds.aws.identity import IDENTITY
from flyte_fleet.clouds.aws.karpenter import Ec2Karpenter
from flyte_fleet.clouds.aws.overrides import OVERRIDES
from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.clouds.platform import GpuKeys, Kind, Platform
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import GPU_PRESENT
from flyte_fleet.kube.names import in_domain
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, PODS, read_amounts, write_amounts
from flyte_fleet.kube.taints import Taint

# Without this label, Cluster Autoscaler adds spare nodes while the device plugin starts.
ACCELERATOR_LABEL = "k8s.amazonaws.com/accelerator"
PARTITION_LABEL = "k8s.amazonaws.com/gpu-partition-size"
CAPACITY_LABEL = "eks.amazonaws.com/capacityType"

# Bottlerocket's name for each card that it can partition.
BOTTLEROCKET_MIG_CARDS = {
    "A100": "a100.40gb",
    "A100_80GB": "a100.80gb",
    "H100": "h100.80gb",
    "H200": "h200.141gb",
    "B200": "b200.180gb",
    "RTX_PRO_6000": "rtxpro6000.96gb",
}

_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
_LONGEST_KEY = 63
# An Auto Scaling group holds 50 tags. EKS sets 5, and the fleet needs up to 20.
_MOST_LABELS_AND_TAINTS = 25


def capacity_type(hardware: Hardware) -> str:
    return "CAPACITY_BLOCK" if hardware.capacity_block else "SPOT" if hardware.spot else "ON_DEMAND"


class Eks(Platform):
    kind: Kind = "eks"
    title = "EKS"
    cloud = "aws"
    account_config_keys = ("aws:profile",)
    catalogue = Ec2Catalogue()
    identity = IDENTITY
    foundation = AwsFoundationRules()
    capacity = EksCapacity()
    karpenter = Ec2Karpenter()
    overrides = OVERRIDES
    scope_config_key = "aws:region"
    required_node_keys = {"subnets": "the ids of the nodes' subnets", "node_identity": "the ARN of the nodes' IAM role"}
    unsupported_keys = {"resource_group": "only AKS has resource groups"}
    has_autoscaler = False
    pool_label = "eks.amazonaws.com/nodegroup"
    spot_labels = {CAPACITY_LABEL: "SPOT"}
    reserved_domains = ("eks.amazonaws.com",)
    gpu_keys = GpuKeys(ACCELERATOR_LABEL, PARTITION_LABEL)
    zone_pattern = r"[a-z]+(-[a-z0-9]+){2,6}[a-z]"
    zone_example = "us-east-1a"
    has_zonal_subnets = True
    allows_several_machine_types = True
    longest_pool_name = 63
    replacing_keys = ("zones",)
    disk_range_gb = (20, 16_384)
    most_nodes = 10_000
    zone_rebalancing_fix = (
        "Give each pool one subnet or one zone. Or, each time that such a pool is made or replaced, run: "
        "aws autoscaling suspend-processes --scaling-processes AZRebalance --auto-scaling-group-name GROUP"
    )
    node_cache_fix = (
        "Run Cluster Autoscaler with --node-info-cache-expire-time=10m, or restart it once the pool has no node."
    )

    def node_overhead(self, machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
        return node_overhead(machine, disk_gb, minor)

    def partitions(self, card: Card) -> list[str]:
        # Bottlerocket has no 4g profile for the seven-slice cards, and would create one 7g slice instead.
        offered = card.partitions if card.id in BOTTLEROCKET_MIG_CARDS else {}
        has_seven = 7 in offered.values()
        return [profile for profile in offered if not (has_seven and profile.startswith("4g."))]

    def brings_device_plugin(self, hardware: Hardware) -> bool:
        # A partitioned pool runs Bottlerocket, which makes the slices and has its own plugin.
        return hardware.partition is not None

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        return {CAPACITY_LABEL: capacity_type(hardware)}

    def expected_labels(self, hardware: Hardware) -> dict[str, str]:
        labels = {ACCELERATOR_LABEL: hardware.device, GPU_PRESENT: "true"} if hardware.device else {}
        return labels | ({efa.LABEL: efa.LABEL_VALUE} if hardware.fabric else {})

    def autoscaler_tags(self, labels: Mapping[str, str], taints: Sequence[Taint], node: Node) -> dict[str, str]:
        # Without tags, the autoscaler assumes no disk, whole GPUs, no EFA, and nothing reserved for the kubelet.
        offered = {name: amount for name, amount in node.allocatable.items() if name != PODS}
        return (
            {f"{_TEMPLATE}label/{key}": value for key, value in labels.items()}
            | {f"{_TEMPLATE}taint/{taint.key}": f"{taint.value}:{taint.effect}" for taint in taints}
            | {f"{_TEMPLATE}resources/{name}": quantity for name, quantity in write_amounts(offered).items()}
        )

    def node_at_zero(self, hardware: Hardware, tags: Mapping[str, str], node: Node) -> Node:
        def tagged(section: str) -> dict[str, str]:
            prefix = f"{_TEMPLATE}{section}/"
            return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}

        known = {
            key: value
            for key, value in node.labels.items()
            if in_domain(key, "kubernetes.io") or key in (CAPACITY_LABEL, self.pool_label)
        }
        guessed = {
            CPU: node.capacity[CPU],
            MEMORY: hardware.machine.memory_mib * MIB,
            PODS: DEFAULT_MAX_PODS,
            EPHEMERAL_STORAGE: 0,
            GPU: hardware.gpus,
        }
        return replace(
            node,
            labels=known | tagged("label"),
            taints=tuple(Taint(key, *value.split(":")) for key, value in tagged("taint").items()),
            allocatable=guessed | read_amounts(tagged("resources")),
        )

    def declaration_problems(self, labels: Mapping[str, str], taints: Sequence[Taint]) -> Iterator[KeyProblem]:
        too_long = f"is too long: EKS takes keys of up to {_LONGEST_KEY} characters, prefix included"
        for key, value in labels.items():
            if not value:
                yield ("labels", key), "EKS refuses a label with an empty value", 'Give it one, such as "true".'
            if len(key) > _LONGEST_KEY:
                yield ("labels", key), f"this label's key {too_long}", "Shorten it."
        for position, taint in enumerate(taints):
            if len(taint.key) > _LONGEST_KEY:
                yield ("taints", position), f"this taint's key {too_long}", "Shorten it."
        if len(labels) + len(taints) > _MOST_LABELS_AND_TAINTS:
            yield (
                ("labels",),
                "each label and taint becomes a tag of the Auto Scaling group, and AWS allows 50 tags in all",
                f"Keep at most {_MOST_LABELS_AND_TAINTS} labels and taints of your own on a pool.",
            )
