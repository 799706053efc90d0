"""The keys of a stack file, each defined once.

The checks for required and secret keys, the JSON Schema and the types in resources/args.py all come from these fields.
After an edit, run `python -m scripts.generate`.
"""

from __future__ import annotations

import re
from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PlainValidator, model_validator

from flyte_fleet.clouds.platform import Kind
from flyte_fleet.findings import InvalidValue, listed
from flyte_fleet.flyte.plugins import Plugin
from flyte_fleet.flyte.versions import DEPLOYABLE, FlyteVersion
from flyte_fleet.spec.fields import (
    Accepts,
    Count,
    Deferred,
    Input,
    Inputs,
    LabelKey,
    LabelValue,
    MayBeSecret,
    Name,
    OneOrMany,
    QuantityText,
    Required,
    ScalarText,
    SizeText,
    SpecModel,
    TaintText,
    Text,
    key,
)
from flyte_fleet.spec.workload import WorkloadSpec

CHART_REPOSITORY = "https://flyteorg.github.io/flyte"
Deploy = Literal["none", "pools", "all"]

_OLDEST_KUBERNETES = 20
_MOST_DOLLARS = 10**12


def _kubernetes_minor(value: object) -> int:
    match = (
        re.fullmatch(r"v?1\.([0-9]{1,3})(\.[0-9]+)?([-+].*)?", str(value)) if isinstance(value, str | float) else None
    )
    if not match:
        raise InvalidValue("this is not a Kubernetes version", 'Write it in quotes, such as "1.36".')
    if len(match[1]) == 1 and not match[2]:
        raise InvalidValue(f"Pulumi reads an unquoted {value}0 as the number {value}", f'Quote it: "{value}0".')
    if int(match[1]) < _OLDEST_KUBERNETES:
        raise InvalidValue(f"no cloud runs Kubernetes {value}", "Write the version that `kubectl version` shows.")
    return int(match[1])


def _chart_version(value: object) -> FlyteVersion:
    supported = f"Write all three numbers of a supported version ({DEPLOYABLE}), such as 1.16.8."
    if not isinstance(value, str) or not re.fullmatch(r"v?[0-9]{1,3}(\.[0-9]{1,4}){2}", value):
        raise InvalidValue("this is not a version of the flyte-binary chart", supported)
    version = FlyteVersion.parse(value)
    if not version.deployable:
        raise InvalidValue(f"chart {version} is not supported", supported)
    return version


def _secret_values(value: object) -> dict[str, Any] | Deferred:
    if isinstance(value, dict | Deferred):
        return value
    raise InvalidValue("this must be a map of Helm values", "Set each with `pulumi config set --secret --path`.")


def _address_range(value: object) -> IPv4Network:
    example = 'Write an address and a prefix length, such as "203.0.113.0/24". One address is "203.0.113.7/32".'
    try:
        network = IPv4Network(value if isinstance(value, str) else "", strict=False)
    except ValueError:
        raise InvalidValue("this is not a range of IPv4 addresses", example) from None
    if "/" in str(value) and str(value).partition("/")[0] != str(network.network_address):
        raise InvalidValue(f"{value} does not start at its range's first address", f'Write "{network}".')
    return network


def _dollars(value: object) -> float:
    """Accept a number, also as the text that `pulumi config set` writes."""
    is_text = isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", value)
    amount = float(str(value)) if is_text else value
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise InvalidValue("this is not a number of US dollars", "Write it with no $ and no comma, such as 1500.")
    if not 0 <= amount <= _MOST_DOLLARS:
        raise InvalidValue(f"this must be from 0 to {_MOST_DOLLARS:,} US dollars", "Write a number in that range.")
    return float(amount)


Dollars = Annotated[float, PlainValidator(_dollars), Accepts("float", {"type": ["number", "string"], "minimum": 0})]
AddressRange = Annotated[IPv4Network, PlainValidator(_address_range), Accepts("str", {"type": "string"})]
KubernetesMinor = Annotated[int, PlainValidator(_kubernetes_minor), Accepts("str", {"type": ["string", "number"]})]
ChartVersion = Annotated[FlyteVersion, PlainValidator(_chart_version), Accepts("str", {"type": "string"})]
Machines = Annotated[list[Text], OneOrMany, Accepts("str | Sequence[str]", {"type": ["string", "array"]})]
SecretValues = Annotated[
    dict[str, Any] | Deferred,
    PlainValidator(_secret_values),
    MayBeSecret(),
    Accepts("Input[Mapping[str, Any]]", {"type": "object"}),
]
Zones = Annotated[list[ScalarText], OneOrMany]


class ClusterSpec(SpecModel):
    """The cluster that the node pools join."""

    kind: Annotated[Kind | None, Required(f"Set it to {listed(get_args(Kind), last='or')}.")] = key(
        "The kind of cluster.", noun="cluster kind"
    )
    name: Input | None = key("The cluster's name in its cloud. Required unless deploy is none.")
    location: Text | None = key("The cluster's region. On GKE, its region or zone.")
    minor: Annotated[KubernetesMinor | None, Required('Add the Kubernetes version: version: "1.36"')] = key(
        'The cluster\'s Kubernetes version, in quotes, such as "1.36".', alias="version"
    )
    resource_group: Input | None = key("AKS only: the cluster's resource group.")
    subnets: Inputs | None = key("The ids of the nodes' subnets. EKS requires them, and AKS takes at most one.")
    node_identity: Input | None = key("On GKE, the nodes' service account. On EKS, the ARN of their IAM role.")
    zones: Zones | None = key("The zones in which nodes are created.")
    context: Input | None = key("The kubeconfig context of the cluster.")
    kubeconfig: Input | None = key(
        "The path or the text of a kubeconfig. If neither this nor context is set, the cloud's API supplies one."
    )
    autoscaler: Literal["managed", "external", "none"] | None = key(
        "EKS only: external if you run Cluster Autoscaler. With a foundation the default is managed, which installs it."
    )
    karpenter: Literal["self-managed", "node-auto-provisioning"] | None = key(
        "How Karpenter runs: self-managed on EKS, node-auto-provisioning on AKS. A foundation sets it up."
    )
    device_plugin: Literal["managed", "external"] = key(
        "Who runs NVIDIA's device plugin: external if you run it or the GPU Operator yourself.", "managed"
    )
    accelerator_label: LabelKey | None = key("The node label that names the GPU model, if your nodes already have one.")


class ShapeSpec(SpecModel):
    """The hardware of a machine type that is not in the catalogue."""

    cpu: Annotated[QuantityText | None, Required("Add the number of vCPUs, such as cpu: 8.")] = key(
        "The machine's number of vCPUs."
    )
    memory: Annotated[SizeText | None, Required("Add the memory with its unit, such as memory: 32Gi.")] = key(
        "The machine's memory, such as 64Gi."
    )
    gpus: Count = key("The machine's number of GPUs.", 0)
    accelerator: Text | None = key("The model of those GPUs, such as L4.")


class PoolSpec(SpecModel):
    """One node pool."""

    machine: Machines | None = key(
        "The machine type. EKS also takes a list of types with the same hardware, and Karpenter a list of sizes."
    )
    provisioner: Literal["node-group", "karpenter"] = key(
        "What starts the pool's nodes: a managed node group, or Karpenter.", "node-group", noun="provisioner"
    )
    max: Count | None = key("The maximum number of nodes, over all zones. Required for a pool that the fleet creates.")
    min: Count = key("The minimum number of nodes, over all zones.", 0)
    accelerator: Text | None = key("The GPU model, if the machine type does not determine it.")
    gpus: Count | None = key("The number of GPUs on each node, if the machine type does not determine it.")
    spot: bool = key("Use spot capacity.", False)
    spot_for: Literal["interruptible", "all"] | None = key("Which tasks may use a spot pool. Default: interruptible.")
    reservation: Input | None = key("A capacity reservation: its name on GKE, its id on EKS, its group's id on AKS.")
    capacity_block: Input | None = key("EKS only: the id of an EC2 Capacity Block.")
    flex_start: bool = key("GKE only: wait for capacity with flex-start. Such a node lasts 7 days at most.", False)
    fabric: bool = key("Add the network for training across nodes: EFA, GKE's RDMA or InfiniBand.", False)
    local_ssd: bool = key("Use the machine's local NVMe disks as ephemeral storage.", False)
    fast_pull: bool = key("Start containers sooner, with image streaming or parallel pulls.", False)
    node_version: KubernetesMinor | None = key(
        'EKS only: the nodes\' Kubernetes version, in quotes, such as "1.36". Raising it replaces the nodes in turn.'
    )
    partition: Text | None = key("The MIG profile that each GPU is split into, such as 2g.10gb.")
    time_slices: Count | None = key("How many tasks share each GPU by time-slicing.")
    opt_in: bool = key("Run only tasks that name this pool as their pod template.", False)
    projects: Annotated[list[Name], OneOrMany] | None = key("On an opt-in pool: the Flyte projects that may name it.")
    small_tasks: Literal["refuse", "allow"] = key("Whether to run tasks that would fit a smaller pool.", "refuse")
    labels: dict[LabelKey, LabelValue] = key("Extra node labels.", {})
    taints: Annotated[list[TaintText], OneOrMany] = key('Extra node taints, each as "key=value:NoSchedule".', [])
    draining: bool = key("Keep the nodes, but send no new task to them.", False)
    protect: bool = key("Refuse any update that would replace or delete the pool.", False)
    existing: LabelValue | None = key("The cloud's name for a pool that you manage. The fleet never changes it.")
    disk_gb: Count | None = key("The size of the boot disk in GB. Default: 200 with GPUs, otherwise 100.")
    zones: Zones | None = key("This pool's zones, instead of cluster.zones.")
    subnets: Inputs | None = key("This pool's subnets, instead of cluster.subnets.")
    node_identity: Input | None = key("This pool's node identity, instead of cluster.node_identity.")
    shape: ShapeSpec | None = key("The hardware of the machine type, if it is not in the catalogue.")
    price_per_hour: Dollars | None = key("What one node costs an hour, in US dollars, in place of the list price.")
    overrides: Annotated[dict[str, Any], MayBeSecret()] = key("Extra arguments for the pool's Pulumi resource.", {})

    @model_validator(mode="after")
    def _without_unused_shape(self) -> Self:
        """Drop a shape that has no machine type to describe, so that its required keys are not asked for."""
        return self.model_copy(update={"shape": None}) if self.shape and not self.machine else self


class FlyteSpec(SpecModel):
    """The Helm release of Flyte."""

    version: Annotated[ChartVersion | None, Required("Add the chart's version: version: 1.16.8")] = key(
        "The version of the flyte-binary chart, such as 1.16.8."
    )
    release: Name = key("The name of the Helm release.", "flyte-binary")
    namespace: Name = key("The namespace that Flyte runs in.", "flyte")
    chart: Text = key("Where the chart comes from: a repository, an OCI reference or a local path.", CHART_REPOSITORY)
    adopt: bool = key("Take over an installed Helm release of the same name.", False)
    default_accelerator: Text | None = key("The GPU model for tasks that ask for a GPU but name no model.")
    task_identity: Input | None = key("The cloud identity of tasks: a role's ARN, a service account or a client id.")
    projects: Annotated[list[Name], OneOrMany] = key("The projects that Flyte creates when it starts.", [])
    fail_fast: bool = key("Fail a task at once, with the reason, if no pool could ever run it.", False)
    plugins: Annotated[list[Plugin], OneOrMany] = key(
        "The Flyte plugins to enable. You install their operators.", [], noun="plugin"
    )
    pod_template: dict[str, Any] | None = key("A pod spec that every task's pod is based on.")
    values_files: Annotated[list[Text], OneOrMany] = key("The paths of your own Helm values files.", [])
    values: dict[str, Any] = key("Your own Helm values. They override values_files.", {})
    secret_values: SecretValues = key("Helm values that hold Pulumi secrets. Only the Helm release gets them.", {})


class NetworkSpec(SpecModel):
    """The foundation's private network."""

    cidr: AddressRange | None = key("The network's address range. Choose one that no network you will peer with uses.")


class SystemSpec(SpecModel):
    """The pool for Flyte's server and the cluster's own pods."""

    machine: Text | None = key("The machine type.")
    nodes: Count | None = key("The number of nodes, over all zones.")


class DatabaseSpec(SpecModel):
    """The foundation's Postgres database."""

    size: Text | None = key("The cloud's name for the database's machine, such as db.t4g.medium on AWS.")
    disk_gb: Count | None = key("The size of its disk in GB. It can grow later, but not shrink.")
    high_availability: bool = key("Keep a standby in another zone, which doubles the price.", False)


class FoundationSpec(SpecModel):
    """What the fleet stands on: a network, the cluster, a database, a bucket and identities."""

    protect: bool = key("Refuse to delete or replace the cluster, the database and the bucket.", True)
    delete_data: bool = key("Once deployed, let `destroy` empty the bucket and drop the database's backups.", False)
    admins: Annotated[list[Text], OneOrMany] = key("The cloud identities that may change the cluster.", [])
    previewers: Annotated[list[Text], OneOrMany] = key("The cloud identities that may run `pulumi preview`.", [])
    api_access: Annotated[list[AddressRange], OneOrMany] | None = key(
        "The address ranges that may reach the Kubernetes API. Without it, any address may try to log in."
    )
    network: NetworkSpec = Field(default_factory=NetworkSpec, description="The private network.")
    system: SystemSpec = Field(default_factory=SystemSpec, description="The pool for Flyte's server and system pods.")
    database: DatabaseSpec = Field(default_factory=DatabaseSpec, description="The Postgres database.")


class BudgetSpec(SpecModel):
    """The most that the stack may cost a month, in US dollars."""

    idle: Dollars | None = key("The limit with every pool at its min.")
    peak: Dollars | None = key("The limit with every pool at its max.")


class FleetSpec(SpecModel):
    """The whole fleet: the keys under `flyte-fleet:` in a stack file."""

    deploy: Deploy = key(
        "What to create. none: only outputs. pools: also node pools and manifests. all: also the Helm release.", "pools"
    )
    accept: Annotated[list[Text], OneOrMany] = key("Warnings to silence, each as id or id:pool.", [])
    foundation: FoundationSpec | None = key("Also create the network, cluster, database, bucket and identities.")
    cluster: ClusterSpec = Field(default_factory=ClusterSpec, description="The cluster that the pools join.")
    pools: Annotated[dict[str, PoolSpec], Required("Add one, such as cpu: {machine: n2-standard-16, max: 10}.")] = key(
        "The node pools, by name.", {}
    )
    flyte: FlyteSpec = Field(default_factory=FlyteSpec, description="The Flyte release, and your own Helm values.")
    monthly_budget: BudgetSpec | None = key("Limits in US dollars. `diff` fails a change that raises a cost past one.")
    workloads: dict[str, WorkloadSpec] = key("Tasks, by name. The check fails if one has nowhere to run.", {})
