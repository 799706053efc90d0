"""The AKS cluster and its system pool."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi_azure_native import containerservice as aks

from flyte_fleet.clouds.azure.network import DNS_SERVICE_ADDRESS, POD_RANGE, SERVICE_RANGE
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.resources.azure.foundation.context import Context, Group, digest, named
from flyte_fleet.resources.azure.foundation.identities import create_identity
from flyte_fleet.resources.azure.foundation.network import Network
from flyte_fleet.resources.azure.foundation.roles import Role, assign
from flyte_fleet.resources.state import FOUNDATION, StackState

_CLUSTER = "azure-native:containerservice:ManagedCluster"
_GROUP = "azure-native:resources:ResourceGroup"
_BOOTSTRAP_POOL = "bootstrap"
_BOOTSTRAP_MACHINE = "Standard_D4s_v5"
_DISK_GB = 64
_MAX_PODS = 110
_PROVISIONING_TAG = "flyte-fleet-node-provisioning"


class _ManagedCluster(aks.ManagedCluster):
    """The SDK's class takes a list of identities and insists on a map back, so it fails under mocks that echo."""

    @property
    @pulumi.getter
    def identity(self) -> pulumi.Output[Any]:
        identity: pulumi.Output[Any] = pulumi.get(self, "identity")
        return identity


def create_cluster(
    context: Context, group: Group, network: Network, after: Sequence[pulumi.Resource]
) -> aks.ManagedCluster:
    settings = context.settings
    identity = create_identity(context, group, "cluster")
    joins = [
        assign(context, f"cluster-subnet-{name}", Role.NETWORK_CONTRIBUTOR, identity, subnet.id)
        for name, subnet in (("api", network.api), ("system", network.system), ("nodes", network.nodes))
    ]
    stem = re.sub(r"[^a-z0-9]+", "-", settings.cluster_name.lower())[:40].rstrip("-")
    state = StackState(FOUNDATION)
    mode = _provisioning_mode(context, state.outputs(_CLUSTER, context.title("cluster")))
    # AKS's default NodePools have no taint and no limit, so they would start nodes for any pending pod.
    provisioning = aks.ManagedClusterNodeProvisioningProfileArgs(mode=mode, default_node_pools="None")
    # A refresh copies every pool of the cluster into this argument, which is no reason for an update. But an update
    # sends what is ignored too, and that would reset the fleet's pools to what the last refresh saw.
    ignored = [] if _is_edited(context, group, state, mode) else ["agentPoolProfiles"]
    return _ManagedCluster(
        context.title("cluster"),
        resource_group_name=group.name,
        resource_name_=settings.cluster_name,
        location=settings.location,
        kubernetes_version=_version(context),
        dns_prefix=stem,
        # AKS's own choice can be longer than the 80 characters that it allows.
        node_resource_group=group.unique_name(f"{stem}-nodes-", settings.cluster_name),
        sku=aks.ManagedClusterSKUArgs(name="Base", tier="Standard"),
        identity=aks.ManagedClusterIdentityArgs(
            type=aks.ResourceIdentityType.USER_ASSIGNED, user_assigned_identities=[identity.id]
        ),
        enable_rbac=True,
        aad_profile=aks.ManagedClusterAADProfileArgs(managed=True, enable_azure_rbac=True),
        disable_local_accounts=True,
        oidc_issuer_profile=aks.ManagedClusterOIDCIssuerProfileArgs(enabled=True),
        security_profile=aks.ManagedClusterSecurityProfileArgs(
            workload_identity=aks.ManagedClusterSecurityProfileWorkloadIdentityArgs(enabled=True)
        ),
        api_server_access_profile=aks.ManagedClusterAPIServerAccessProfileArgs(
            # Nodes reach the API inside the network, whatever the ranges are.
            enable_vnet_integration=True,
            subnet_id=network.api.id,
            # AKS keeps the old ranges unless it is sent an empty list.
            authorized_ip_ranges=list(map(str, settings.api_access)),
        ),
        # Node auto-provisioning needs this overlay and Cilium too, and a change of either replaces the cluster.
        network_profile=aks.ContainerServiceNetworkProfileArgs(
            network_plugin="azure",
            network_plugin_mode="overlay",
            network_dataplane="cilium",
            network_policy="cilium",
            pod_cidr=str(POD_RANGE),
            service_cidr=str(SERVICE_RANGE),
            dns_service_ip=str(DNS_SERVICE_ADDRESS),
            load_balancer_sku="standard",
            outbound_type="loadBalancer",
        ),
        # By default AKS reimages every node about once a week, which ends the tasks on it.
        auto_upgrade_profile=aks.ManagedClusterAutoUpgradeProfileArgs(
            upgrade_channel="none", node_os_upgrade_channel="Unmanaged"
        ),
        node_provisioning_profile=provisioning if mode else None,
        tags={_PROVISIONING_TAG: mode} if mode else None,
        agent_pool_profiles=[_bootstrap_pool(network)],
        opts=context.options(after=[*after, *joins], ignore=ignored, protected=True),
    )


def _provisioning_mode(context: Context, deployed: Json | None) -> str | None:
    """Return the mode of node auto-provisioning, or None for a cluster on which the stack has never switched it on.

    An update that leaves the mode out may keep it on. So a tag remembers that `Manual` has to be sent.
    """
    if context.settings.karpenter:
        return "Auto"
    return "Manual" if dig(deployed, "tags", _PROVISIONING_TAG) else None


def _is_edited(context: Context, group: Group, state: StackState, mode: str | None) -> bool:
    """Return whether the state has this cluster, and the stack file now asks for something else of it."""
    settings = context.settings
    deployed = state.outputs(_CLUSTER, context.title("cluster"))
    if deployed is None:
        return False
    ranges = dig(deployed, "apiServerAccessProfile", "authorizedIPRanges") or ()
    return (
        state.outputs(_GROUP, group.title) is None
        or deployed.get("name", settings.cluster_name) != settings.cluster_name
        or deployed.get("location") != settings.location
        or deployed.get("kubernetesVersion") != _version(context)
        or set(ranges) != set(map(str, settings.api_access))
        or dig(deployed, "tags", _PROVISIONING_TAG) != mode
        or mode not in (None, dig(deployed, "nodeProvisioningProfile", "mode"))
    )


def _bootstrap_pool(network: Network) -> aks.ManagedClusterAgentPoolProfileArgs:
    """Return the pool that AKS needs inside a new cluster's arguments. It cannot be edited there, so it is fixed.

    It names no Kubernetes version, since AKS refuses an update that names one for only some pools.
    """
    return aks.ManagedClusterAgentPoolProfileArgs(
        name=_BOOTSTRAP_POOL,
        mode="System",
        type="VirtualMachineScaleSets",
        os_type="Linux",
        vm_size=_BOOTSTRAP_MACHINE,
        count=1,
        os_disk_size_gb=_DISK_GB,
        max_pods=_MAX_PODS,
        vnet_subnet_id=network.system.id,
        enable_node_public_ip=False,
        node_taints=["CriticalAddonsOnly=true:NoSchedule"],
    )


def create_system_pool(
    context: Context, group: Group, network: Network, cluster: aks.ManagedCluster, machine: str
) -> aks.AgentPool:
    """Register the pool of `foundation.system`. Another machine gives another name, so the new pool starts first."""
    assert context.settings.system
    pool = aks.AgentPool(
        context.title("system"),
        resource_group_name=group.name,
        resource_name_=named(cluster, context.settings.cluster_name),
        agent_pool_name=f"system{digest(6, machine)}",
        mode="System",
        type="VirtualMachineScaleSets",
        os_type="Linux",
        os_sku="Ubuntu",
        orchestrator_version=_version(context),
        vm_size=machine,
        count=context.settings.system.nodes,
        enable_auto_scaling=False,
        os_disk_size_gb=_DISK_GB,
        max_pods=_MAX_PODS,
        vnet_subnet_id=network.system.id,
        enable_node_public_ip=False,
        opts=context.options(),
    )
    # A lock on the cluster would pass to every pool, and none could be replaced. One on a part blocks the whole.
    context.lock("cluster", pool.id)
    return pool


def _version(context: Context) -> str:
    return f"1.{context.settings.kubernetes_minor}"
