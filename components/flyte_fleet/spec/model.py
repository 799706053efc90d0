"""The keys of a stack file.

No key is required here, so that a section with one faulty key can still be checked for others. `rules` asks for
the ones that are missing.
"""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from flyte_fleet.clouds.platform import Kind
from flyte_fleet.flyte.plugins import Plugin
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.spec.fields import (
    Count,
    Deferred,
    Input,
    Inputs,
    Invalid,
    LabelKey,
    LabelValue,
    Name,
    OneOrMany,
    QuantityText,
    ScalarText,
    SpecModel,
    TaintText,
    Text,
)
from flyte_fleet.spec.workload import WorkloadSpec

CHART_REPOSITORY = "https://flyteorg.github.io/flyte"
Deploy = Literal["none", "pools", "all"]

_OLDEST_KUBERNETES = 20


def _kubernetes_minor(value: object) -> int:
    match = (
        re.fullmatch(r"v?1\.([0-9]{1,3})(\.[0-9]+)?([-+].*)?", str(value)) if isinstance(value, str | float) else None
    )
    if not match:
        raise Invalid("this is not a Kubernetes version", 'Write it in quotes, such as "1.36".')
    if len(match[1]) == 1 and not match[2]:
        raise Invalid(f"Pulumi reads an unquoted {value}0 as the number {value}", f'Quote it: version: "{value}0"')
    if int(match[1]) < _OLDEST_KUBERNETES:
        raise Invalid(f"no cloud runs Kubernetes {value}", "Write the version that `kubectl version` shows.")
    return int(match[1])


def _chart_version(value: object) -> FlyteVersion:
    supported = "Write a whole chart version from 1.13.0 to 1.16.x, or 2.0.29 or later, such as 1.16.8."
    if not isinstance(value, str) or not re.fullmatch(r"v?[0-9]{1,3}(\.[0-9]{1,4}){2}", value):
        raise Invalid("this is not a version of the flyte-binary chart", supported)
    version = FlyteVersion.parse(value)
    if not version.deployable:
        raise Invalid(f"chart {version} is not supported", supported)
    return version


def _secret_values(value: object) -> dict[str, Any] | Deferred:
    if isinstance(value, dict | Deferred):
        return value
    raise Invalid("this must be a map of Helm values", "Set each with `pulumi config set --secret --path`.")


def key(description: str, default: Any = None, **constraints: Any) -> Any:
    return Field(default, description=description, **constraints)


Zones = Annotated[list[ScalarText], OneOrMany]


class ClusterSpec(SpecModel):
    kind: Kind | None = key("Which kind of cluster. It must exist already.")
    name: Input | None = key("The cluster's name in its cloud.")
    location: Text | None = key("Its region; on GKE, its region or zone.")
    minor: Annotated[int, PlainValidator(_kubernetes_minor), WithJsonSchema({"type": ["string", "number"]})] | None = (
        key('Its Kubernetes version, in quotes: "1.36".', alias="version")
    )
    resource_group: Input | None = key("AKS: the cluster's resource group.")
    subnets: Inputs | None = key("Subnets for nodes. EKS needs them; AKS takes one.")
    node_identity: Input | None = key("GKE: the nodes' service account. EKS: their IAM role's ARN.")
    zones: Zones | None = key("Zones for nodes.")
    context: Input | None = key("The kubeconfig context that reaches the cluster.")
    kubeconfig: Input | None = key("A kubeconfig's path or text. With no context either, it comes from the cloud.")
    autoscaler: Literal["external", "none"] | None = key("EKS: whether you run Cluster Autoscaler.")
    device_plugin: Literal["managed", "external"] = key("Who runs NVIDIA's device plugin.", "managed")
    accelerator_label: LabelKey | None = key("The node label that names the GPU model, if nodes already have one.")


class ShapeSpec(SpecModel):
    cpu: QuantityText | None = key("Its vCPUs.")
    memory: QuantityText | None = key("Its memory, such as 64Gi.")
    gpus: Count = key("Its GPUs.", 0)
    accelerator: Text | None = key("Their model.")


class PoolSpec(SpecModel):
    machine: Annotated[list[Text], OneOrMany, WithJsonSchema({"type": ["string", "array"]})] | None = key(
        "The machine type. On EKS, also a list of types with one shape."
    )
    max: Count | None = key("The most nodes in the whole pool.")
    min: Count = key("The fewest nodes in the whole pool.", 0)
    accelerator: Text | None = key("The GPU model, where the machine type does not fix it.")
    gpus: Count | None = key("GPUs on a node, where the machine type does not fix them.")
    spot: bool = key("Use spot capacity.", False)
    spot_for: Literal["interruptible", "all"] | None = key("Which tasks may use a spot pool. Default: interruptible.")
    reservation: Input | None = key("A capacity reservation: its name on GKE, its id on EKS, its group's id on AKS.")
    partition: Text | None = key("A MIG profile, such as 2g.10gb.")
    time_slices: Count | None = key("How many tasks share a card.")
    opt_in: bool = key("Take only tasks that name the pool.", False)
    small_tasks: Literal["refuse", "allow"] = key("Whether to take tasks that a smaller pool could run.", "refuse")
    labels: dict[LabelKey, LabelValue] = key("Your own node labels.", {})
    taints: Annotated[list[TaintText], OneOrMany] = key('Your own taints, as "key=value:NoSchedule".', [])
    draining: bool = key("Keep the nodes, and admit no new task.", False)
    protect: bool = key("Refuse to replace or delete the pool.", False)
    existing: LabelValue | None = key("The cloud's name of a pool made elsewhere. It is never changed.")
    disk_gb: Count | None = key("The boot disk. Default: 200 with GPUs, else 100.")
    zones: Zones | None = key("In place of the cluster's zones.")
    subnets: Inputs | None = key("In place of the cluster's subnets.")
    node_identity: Input | None = key("In place of the cluster's node identity.")
    shape: ShapeSpec | None = key("Describes a machine type that the catalogue lacks.")
    overrides: dict[str, Any] = key("Raw arguments for the cloud's provider.", {})


class FlyteSpec(SpecModel):
    version: Annotated[FlyteVersion, PlainValidator(_chart_version), WithJsonSchema({"type": "string"})] | None = key(
        "The version of the flyte-binary chart."
    )
    release: Name = key("The Helm release's name.", "flyte-binary")
    namespace: Name = key("Flyte's namespace.", "flyte")
    chart: Text = key("The chart's repository, an OCI reference or a local path.", CHART_REPOSITORY)
    adopt: bool = key("Take over the installed release of this name.", False)
    default_accelerator: Text | None = key("The GPU model for tasks that name none.")
    task_identity: Input | None = key("The cloud identity of tasks: a role's ARN, a service account or a client id.")
    plugins: Annotated[list[Plugin], OneOrMany] = key("Flyte's plugins for jobs. You install each one's operator.", [])
    pod_template: dict[str, Any] | None = key("Your own pod spec, as the base of every PodTemplate.")
    values_files: Annotated[list[Text], OneOrMany] = key("Your own Helm values files.", [])
    values: dict[str, Any] = key("Your own Helm values, over those files.", {})
    secret_values: Annotated[
        dict[str, Any] | Deferred, PlainValidator(_secret_values), WithJsonSchema({"type": "object"})
    ] = key("Helm values that hold Pulumi secrets. They reach only the release.", {})


class FleetSpec(SpecModel):
    deploy: Deploy = key("none: export only. pools: also pools and manifests. all: also the release.", "pools")
    accept: Annotated[list[Text], OneOrMany] = key("Warnings that you accept, each as id or id:pool.", [])
    cluster: ClusterSpec = Field(default_factory=ClusterSpec, description="The cluster that the pools join.")
    pools: dict[str, PoolSpec] = key("The node pools, by name.", {})
    flyte: FlyteSpec = Field(default_factory=FlyteSpec, description="The Flyte release.")
    workloads: dict[str, WorkloadSpec] = key("Real tasks whose placement must hold, by name.", {})
