"""A fleet's machines as kwok's instance types, with the overhead that Karpenter's real providers assume.

The rules are those of `pkg/providers/instancetype` in each provider. They are written out here, and read the node class
as the provider does, so that a mistake in the model's copy shows.
"""

from math import ceil, inf

from moto.ec2.models.instance_types import INSTANCE_TYPES

from flyte_fleet.clouds.allocatable import tiered
from flyte_fleet.clouds.karpenter import CAPACITY_LABEL
from flyte_fleet.documents.document import dig
from flyte_fleet.kube.names import INSTANCE_TYPE_LABEL, ZONE_LABEL
from flyte_fleet.kube.pods import container_requests
from flyte_fleet.kube.quantity import GIB, MIB, Quantity
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, PODS, write_amounts

# kwok takes these off every instance type.
_KWOK_MILLICPUS, _KWOK_BYTES = 100, 10 * MIB
_PRICE_PER_CPU = {"on-demand": 0.05, "spot": 0.02, "reserved": 0.001}


def _on_aws(machine, node_class):
    record, interfaces = INSTANCE_TYPES[machine.name], node_class.get("networkInterfaces")
    network, millicpus = record["NetworkInfo"], record["VCpuInfo"]["DefaultVCpus"] * 1000
    efa_only = [each for each in interfaces or () if each["interfaceType"] == "efa-only"]
    usable = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
    usable -= sum(each["networkCardIndex"] == 0 for each in efa_only)
    by_interfaces = usable * (network["Ipv4AddressesPerInterface"] - 1) + 2
    pods = dig(node_class, "kubelet", "maxPods") or by_interfaces
    memory = record["MemoryInfo"]["SizeInMiB"] - (64 if machine.arch == "arm64" else 0)
    disk = Quantity.parse(node_class["blockDeviceMappings"][0]["ebs"]["volumeSize"]).units
    if node_class.get("instanceStorePolicy") == "RAID0":
        disk = record["InstanceStorageInfo"]["TotalSizeInGB"] * 10**9
    return {
        CPU: millicpus - int(tiered(millicpus, ((1000, 0.06), (2000, 0.01), (4000, 0.005), (inf, 0.0025)))),
        MEMORY: (memory - ceil(memory * 0.075) - (255 + 11 * pods) - 100) * MIB,
        EPHEMERAL_STORAGE: disk - ceil(disk / 10) - GIB,
        PODS: pods,
        GPU: sum(gpu["Count"] for gpu in dig(record, "GpuInfo", "Gpus") or ()),
        "vpc.amazonaws.com/efa": len(efa_only) if interfaces else dig(network, "EfaInfo", "MaximumEfaInterfaces") or 0,
    }


def _on_azure(machine, node_class):
    gib, millicpus = machine.memory_mib / 1024, machine.vcpus * 1000
    reserved = int(1024 * tiered(gib, ((4, 0.25), (8, 0.2), (16, 0.1), (128, 0.06), (inf, 0.02)))) + 750
    return {
        CPU: millicpus - int(tiered(millicpus, ((1000, 0.06), (2000, 0.04), (4000, 0.02), (inf, 0.01)))),
        MEMORY: int(gib) * GIB - ceil(int(gib) * GIB * 0.075) - reserved * MIB,
        EPHEMERAL_STORAGE: node_class["osDiskSizeGB"] * 10**9,
        PODS: node_class.get("maxPods", 250),
        GPU: machine.gpus,
    }


_PROVIDERS = {"EC2NodeClass": _on_aws, "AKSNodeClass": _on_azure}


class InstanceTypes:
    """kwok has one list for all NodePools, so the pools that share a machine must agree on what it offers."""

    def __init__(self, plans):
        self._plan, self._machines, self._zones = plans[0], {}, {"any"}
        # What the provider expects a node of each machine to offer.
        self.allocatable = {}
        for plan in plans:
            for pool in plan.karpenter_pools:
                node_class, _ = plan.pool_manifests[pool.name]
                self._zones |= {node.labels[ZONE_LABEL] for node in pool.nodes if ZONE_LABEL in node.labels}
                for machine in pool.hardware.machines:
                    offered = _PROVIDERS[node_class["kind"]](machine, node_class["spec"])
                    assert self.allocatable.setdefault(machine.name, offered) == offered, machine.name
                    self._machines[machine.name] = machine

    def for_kwok(self, sold_out=()):
        """Return the instance types. No offering has a capacity type that is in `sold_out`."""
        return [
            {
                "name": name,
                "architecture": machine.arch,
                "operatingSystems": ["linux"],
                # A NodePool's limit counts whole CPUs, so the rest of their reserve is in `daemon_sets`.
                "resources": write_amounts(
                    self.allocatable[name]
                    | {CPU: machine.vcpus * 1000, MEMORY: self.allocatable[name][MEMORY] + _KWOK_BYTES}
                ),
                "offerings": [
                    _offering(capacity, zone, price * machine.vcpus)
                    for capacity, price in _PRICE_PER_CPU.items()
                    for zone in sorted(self._zones)
                    if capacity not in sold_out
                ],
            }
            for name, machine in self._machines.items()
        ]

    def daemon_sets(self):
        """Yield a DaemonSet for each machine. With the fleet's own, it requests all that the model leaves to agents."""
        declaration = self._plan.declaration
        own = [
            container_requests(container)
            for manifest in self._plan.device_plugin
            for container in dig(manifest, "spec", "template", "spec", "containers") or ()
        ]
        for name, machine in self._machines.items():
            agents = declaration.platform.node_overhead(machine, 100, declaration.kubernetes_minor).daemons
            reserve = machine.vcpus * 1000 - self.allocatable[name][CPU] - _KWOK_MILLICPUS
            total = {
                CPU: int(agents.millicpus) + reserve,
                MEMORY: int(agents.memory_mib * MIB),
                EPHEMERAL_STORAGE: int(agents.disk_gib * GIB),
            }
            yield _daemon_set(name, {key: total[key] - sum(each.get(key, 0) for each in own) for key in total})


def _offering(capacity, zone, price):
    labels = {CAPACITY_LABEL: capacity, ZONE_LABEL: zone}
    requirements = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return {"Price": price, "Requirements": requirements}


def _daemon_set(machine, requests):
    labels = {"agents-of": machine}
    pod = {
        "nodeSelector": {INSTANCE_TYPE_LABEL: machine},
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "agents", "image": "agents", "resources": {"requests": write_amounts(requests)}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": machine.lower().replace("_", "-"), "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }
