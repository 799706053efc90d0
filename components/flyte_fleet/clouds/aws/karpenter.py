"""Self-managed Karpenter on EKS. Source: aws/karpenter-provider-aws, version 1.14."""

from __future__ import annotations

import re
from collections.abc import Sequence

from flyte_fleet.clouds.allocatable import CPU_TIERS, DEFAULT_MAX_PODS, EVICTION_MIB, local_storage_gib, tiered
from flyte_fleet.clouds.aws import efa
from flyte_fleet.clouds.aws.node_config import disk_throughput, node_config
from flyte_fleet.clouds.karpenter import KarpenterRules, NodeClassInputs, expected_memory_mib
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, Amounts

# EKS puts this tag on the security group that it creates with each cluster.
CLUSTER_TAG = "aws:eks:cluster-name"

_DISCOVERY_TAG = "karpenter.sh/discovery"
_UNNAMED_CLUSTER = "CLUSTER_NAME"
# Graviton machines keep this much memory for contiguous allocations.
_ARM_MIB = 64
_MOST_SUBNETS = 30
_ID_PREFIXES = {"subnets": "subnet", "reservation": "cr"}


class Ec2Karpenter(KarpenterRules):
    mode = "self-managed"
    title = "Karpenter"
    setup = "Install Karpenter 1.x with its karpenter-crd chart."
    class_api_version = "karpenter.k8s.aws/v1"
    class_kind = "EC2NodeClass"
    class_keys = ("name", "subnets", "node_identity")
    foundation_stand_ins = {"subnets": "<foundation-subnet-ids>", "node_security_group": "<foundation-sg-id>"}

    def node_class(self, inputs: NodeClassInputs) -> Json:
        # What the stack leaves out follows the names in Karpenter's own installation guide.
        cluster = inputs.cluster_name or _UNNAMED_CLUSTER
        subnets: list[Json] = [{"id": subnet} for subnet in inputs.subnets or ()]
        hardware, group = inputs.hardware, inputs.node_security_group
        disk: Json = {
            "volumeSize": f"{hardware.disk_gb}Gi",
            "volumeType": "gp3",
            "encrypted": True,
            "deleteOnTermination": True,
        }
        if throughput := disk_throughput(hardware):
            disk["throughput"] = throughput
        spec: Json = {
            # The alias picks the NVIDIA image for a machine with GPUs.
            "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "role": (inputs.node_identity or f"KarpenterNodeRole-{cluster}").rpartition("/")[2],
            "subnetSelectorTerms": subnets or [{"tags": {_DISCOVERY_TAG: cluster}}],
            "securityGroupSelectorTerms": [{"id": group} if group else {"tags": {CLUSTER_TAG: cluster}}],
            "blockDeviceMappings": [{"deviceName": "/dev/xvda", "rootVolume": True, "ebs": disk}],
            # With a limit of one hop, pods cannot reach the node's IAM role.
            "metadataOptions": {"httpEndpoint": "enabled", "httpTokens": "required", "httpPutResponseHopLimit": 1},
        }
        if inputs.reservation:
            spec["capacityReservationSelectorTerms"] = [{"id": inputs.reservation}]
        if hardware.local_ssd:
            spec["instanceStorePolicy"] = "RAID0"
        if user_data := node_config(hardware, with_storage=False):
            spec["userData"] = user_data
        if hardware.fabric:
            # Without this list, a node gets EFA only if the pods that it is started for ask for it.
            spec["networkInterfaces"] = [
                {"networkCardIndex": one.card, "deviceIndex": one.device, "interfaceType": one.type}
                for one in efa.interfaces(hardware.machine)
            ]
            spec["securityGroupSelectorTerms"].append({"tags": efa.fabric_tags(cluster, inputs.pool)})
        if efa.has_placement_group(hardware, bool(inputs.reservation)):
            name = efa.group_name(cluster, inputs.pool, hardware, inputs.subnets or ())
            spec["placementGroupSelector"] = {"name": name}
        return spec

    def needs_cloud(self, hardware: Hardware) -> bool:
        return bool(hardware.fabric or hardware.capacity_block or hardware.zones)

    def expected_allocatable(self, machine: Machine, hardware: Hardware) -> Amounts:
        memory = expected_memory_mib(machine.memory_mib - (_ARM_MIB if machine.arch == "arm64" else 0))
        reserved = 255 + 11 * (machine.max_pods or DEFAULT_MAX_PODS) + EVICTION_MIB
        return {
            CPU: machine.vcpus * 1000 - int(tiered(machine.vcpus * 1000, CPU_TIERS)),
            MEMORY: max(0, memory - reserved) * MIB,
            EPHEMERAL_STORAGE: (local_storage_gib(machine) or hardware.disk_gb) * GIB * 9 // 10 - GIB,
        }

    def id_problem(self, key: str, ids: Sequence[str]) -> tuple[str, str] | None:
        if key == "node_identity":
            fix = "Write its whole ARN, such as arn:aws:iam::111122223333:role/ml-nodes."
            return ("this ends before the role's name", fix) if any(one.endswith("/") for one in ids) else None
        prefix = _ID_PREFIXES[key]
        if wrong := next((one for one in ids if not re.match(f"{prefix}-[0-9a-z]+$", one)), None):
            return f"{wrong[:80]!r} is not an id that Karpenter accepts", f"Write it like {prefix}-0a1b2c3d4e5f60718."
        if len(set(ids)) > _MOST_SUBNETS:
            message = f"this lists {len(set(ids))} subnets, and a node class takes at most {_MOST_SUBNETS}"
            return message, "Give the pool a shorter list of its own."
        return None
