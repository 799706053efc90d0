"""The stack file's keys, as types for a Python program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from pulumi import Input


class ClusterArgs(TypedDict, total=False):
    kind: Literal["gke", "gke-autopilot", "eks", "aks"]
    name: Input[str]
    location: str
    version: str
    resource_group: Input[str]
    subnets: Input[Sequence[Input[str]]]
    node_identity: Input[str]
    zones: Sequence[str]
    context: Input[str]
    kubeconfig: Input[str]
    autoscaler: Literal["external", "none"]
    device_plugin: Literal["managed", "external"]
    accelerator_label: str


class ShapeArgs(TypedDict, total=False):
    cpu: str | float
    memory: str
    gpus: int
    accelerator: str


class PoolArgs(TypedDict, total=False):
    machine: str | Sequence[str]
    max: int
    min: int
    accelerator: str
    gpus: int
    spot: bool
    spot_for: Literal["interruptible", "all"]
    reservation: Input[str]
    partition: str
    time_slices: int
    opt_in: bool
    small_tasks: Literal["refuse", "allow"]
    labels: Mapping[str, str]
    taints: Sequence[str]
    draining: bool
    protect: bool
    existing: str
    disk_gb: int
    zones: Sequence[str]
    subnets: Input[Sequence[Input[str]]]
    node_identity: Input[str]
    shape: ShapeArgs
    overrides: Mapping[str, Any]


class FlyteArgs(TypedDict, total=False):
    version: str
    release: str
    namespace: str
    chart: str
    adopt: bool
    default_accelerator: str
    task_identity: Input[str]
    plugins: Sequence[Literal["pytorch", "tensorflow", "mpi", "ray", "spark", "dask"]]
    pod_template: Mapping[str, Any]
    values_files: Sequence[str]
    values: Mapping[str, Any]
    secret_values: Input[Mapping[str, Any]]


class ResourcesArgs(TypedDict, total=False):
    gpus: int
    cpu: str | float
    memory: str
    ephemeral_storage: str


class WorkloadArgs(ResourcesArgs, total=False):
    limits: ResourcesArgs
    accelerator: str
    partition: str
    interruptible: bool
    pod_template_name: str
    node_selector: Mapping[str, str]
    tolerations: Sequence[Mapping[str, str | int]]
    expect: Sequence[str]


class FleetArgs(TypedDict, total=False):
    """The keys under `flyte-fleet:` in a stack file. A plain dict does as well."""

    deploy: Literal["none", "pools", "all"]
    accept: Sequence[str]
    cluster: ClusterArgs
    pools: dict[str, PoolArgs]
    flyte: FlyteArgs
    workloads: dict[str, WorkloadArgs]
