"""The interface to one cloud's foundation: the network, cluster, database, bucket and identities under a fleet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Literal, NamedTuple

from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import KeyPath, listed

if TYPE_CHECKING:
    from flyte_fleet.clouds.platform import Advice

# The parts that `foundation.protect` guards.
Part = Literal["cluster", "database", "bucket"]
SuppliedKey = Literal["subnets", "node_identity", "resource_group"]
# Given the name of a value that only the cloud knows, such as `bucket`, this returns what stands for it in a plan.
Supply = Callable[[str], object]

DATABASE_NAME = "flyte"
DATABASE_USER = "flyte"


class SystemPool(NamedTuple):
    """The nodes for Flyte's server and the cluster's own pods."""

    machine: str
    nodes: int


class Database(NamedTuple):
    size: str
    disk_gb: int
    high_availability: bool = False


@dataclass(frozen=True)
class FoundationSettings:
    """What a stack file asks of a foundation, with the cloud's defaults filled in."""

    cluster_name: str
    location: str
    kubernetes_minor: int
    # The zones in `cluster.zones`, and those that each pool names for itself.
    zones: tuple[str, ...]
    pool_zones: Mapping[str, tuple[str, ...]]
    # Each pool's machine types and its `max`, by pool name.
    pool_machines: Mapping[str, tuple[str, ...]]
    pool_max: Mapping[str, int]
    cidr: IPv4Network
    # This is None on a platform that has no node pools.
    system: SystemPool | None
    database: Database
    admins: tuple[str, ...]
    previewers: tuple[str, ...]
    # If this is empty, any address may try the Kubernetes API.
    api_access: tuple[IPv4Network, ...]
    protect: bool
    delete_data: bool
    installs_autoscaler: bool
    # The foundation installs Karpenter or switches it on, and these are the pools that it provisions.
    karpenter: bool = False
    karpenter_pools: tuple[str, ...] = ()


@dataclass(frozen=True)
class FlyteAccounts:
    """The Kubernetes service accounts that get a cloud identity."""

    # The namespace of Flyte's server, and its account there.
    namespace: str
    server: str
    # The accounts that tasks run as. Each exists in every one of `task_namespaces`.
    tasks: tuple[str, ...]
    task_namespaces: tuple[str, ...]
    # On Flyte 1, a project that is created later gets namespaces that are not in the list.
    gains_namespaces: bool


def stranded_nodes(pools: Sequence[str]) -> tuple[str, str]:
    """Return the message and the fix for a replacement of the cluster that would leave these pools' nodes running."""
    message = (
        f"this change replaces the cluster, and the machines that Karpenter started for {listed(pools)} "
        "would keep running with nothing to end them"
    )
    fix = "In a change of its own, first remove those pools or give them `provisioner: node-group`."
    return message, fix


class FoundationRules:
    """One platform's defaults and limits for a foundation. They load without Pulumi.

    Paths in what the methods yield start at the top of the stack file, such as `("foundation", "system", "nodes")`.
    """

    default_cidr: str
    default_system: SystemPool | None
    default_database: Database
    # The keys under `cluster` whose values the foundation gives to the pools.
    supplied_keys: tuple[SuppliedKey, ...]
    # What a URL in the bucket starts with, such as `s3`.
    bucket_scheme: str
    # The cloud's identities take no wildcard, so `flyte.projects` has to name every project.
    needs_projects = False
    # The Pulumi config key that names the project or subscription, if the cloud has one.
    account_key: str | None = None
    # The machines that Karpenter started keep running when their cluster is deleted.
    karpenter_nodes_outlive_cluster = False
    # After an edit of that key the provider replaces every part. Otherwise it leaves them in the old account.
    follows_account = False

    def problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        """Yield each setting that the cloud would refuse, or with which Flyte could not run."""
        raise NotImplementedError

    def account_problems(self, accounts: FlyteAccounts) -> Iterator[KeyProblem]:
        """Yield each reason why the cloud cannot give these accounts their identities."""
        return iter(())

    def advise(self, settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
        """Yield the warnings and notes that only this cloud has, each with its key."""
        return iter(())

    def storage_config(self, settings: FoundationSettings, supply: Supply) -> Json:
        """Return the chart's `configuration.storage.providerConfig`."""
        raise NotImplementedError

    def task_network_policy(self, settings: FoundationSettings) -> Json | None:
        """Return the spec of the NetworkPolicy that keeps a namespace's tasks from the database, if one is needed."""
        return None

    def replacing_fields(self, settings: FoundationSettings) -> Mapping[Part, Mapping[str, object]]:
        """Return, for each part, the plain values whose change replaces it, by their stack-file keys."""
        raise NotImplementedError

    def system_zones(self, settings: FoundationSettings) -> tuple[str, ...] | None:
        """Return the zones of the system pool, or None if `cluster.zones` does not decide them."""
        return None

    def refused_edits(self, before: FoundationSettings, after: FoundationSettings) -> Iterator[KeyProblem]:
        """Yield each edit of a deployed foundation that the cloud refuses, such as a smaller disk."""
        return iter(())
