"""AKS user node pools."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

import pulumi
import yaml
from pulumi_azure_native import containerservice

from flyte_fleet.clouds.azure.aks import ADDED_TAGS, SPOT_TAINT, instance_profile
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.cloud import CloudResources, Dependencies, PoolProblem, subnet_list
from flyte_fleet.resources.deferred import as_input, when_known
from flyte_fleet.resources.state import StackState

# Pay up to the on-demand price, so that no node is evicted over price alone.
_ON_DEMAND_PRICE = -1


class AksResources(CloudResources):
    pool_type = "azure-native:containerservice:AgentPool"
    pool_args = containerservice.AgentPoolArgs
    name_output = "name"

    def create_pool(
        self, title: str, pool: PlannedPool, parent: pulumi.Resource, after: Dependencies, state: StackState
    ) -> pulumi.CustomResource:
        # Given an Args object, the SDK mistakes the cluster's `resource_name` for the resource's own.
        args = dict(vars(self.overridden(self._args(pool), pool)))
        args["resource_name_"] = args.pop("resource_name")
        is_unedited = _is_unedited_since_first_release(state.outputs(self.pool_type, title), args)
        ignored = ["count", *(("nodeLabels", "nodeTaints", "tags") if is_unedited else ())]
        return containerservice.AgentPool(title, self.pool_options(pool, parent, ignore=ignored, after=after), **args)

    def _args(self, pool: PlannedPool) -> containerservice.AgentPoolArgs:
        hardware = pool.hardware
        driver = containerservice.GPUProfileArgs(driver=containerservice.GPUDriver.INSTALL)
        return containerservice.AgentPoolArgs(
            agent_pool_name=self.name_of(pool),
            resource_group_name=as_input(self.cluster.resource_group),
            resource_name=self.cluster_name,
            mode=containerservice.AgentPoolMode.USER,
            type=containerservice.AgentPoolType.VIRTUAL_MACHINE_SCALE_SETS,
            os_type=containerservice.OSType.LINUX,
            os_sku=containerservice.OSSKU.UBUNTU,
            vm_size=hardware.machine.name,
            os_disk_size_gb=hardware.machine.ephemeral_gib or hardware.disk_gb,
            os_disk_type=containerservice.OSDiskType.EPHEMERAL if hardware.local_ssd else None,
            gpu_profile=driver if hardware.card else None,
            gpu_instance_profile=instance_profile(hardware.partition) if hardware.partition else None,
            enable_auto_scaling=True,
            count=pool.spec.min,
            min_count=pool.spec.min,
            max_count=pool.max_nodes,
            scale_set_priority=containerservice.ScaleSetPriority.SPOT if hardware.spot else None,
            scale_set_eviction_policy=containerservice.ScaleSetEvictionPolicy.DELETE if hardware.spot else None,
            spot_max_price=_ON_DEMAND_PRICE if hardware.spot else None,
            capacity_reservation_group_id=as_input(pool.spec.reservation),
            availability_zones=sorted(hardware.zones) or None,
            vnet_subnet_id=when_known(pool.subnets, lambda subnets: subnet_list(subnets)[0]) if pool.subnets else None,
            node_labels=dict(pool.labels),
            # The autoscaler ignores a taint without '=', so even one with no value gets it.
            node_taints=[f"{taint.key}={taint.value}:{taint.effect}" for taint in pool.taints],
            tags=dict(pool.autoscaler_tags) or None,
        )

    def problem(self, pool: PlannedPool, resource: containerservice.AgentPool) -> pulumi.Output[PoolProblem | None]:
        def read(state: str | None) -> PoolProblem | None:
            # A later scale-up that finds no machines also leaves a pool Failed.
            is_healthy = state in (None, "Succeeded")
            return None if is_healthy else PoolProblem("unready", f"AKS gives its provisioning state as {state}")

        return resource.provisioning_state.apply(read)

    def inspect_command(self, name: str) -> str:
        return f"az aks nodepool show --resource-group GROUP --cluster-name CLUSTER --name {name}"

    def pool_labels(self, cluster: str, resource_group: str | None) -> dict[str, Mapping[str, str] | None]:
        record = containerservice.get_managed_cluster(resource_group, cluster, pulumi.InvokeOptions(parent=self.parent))
        return {pool.name: pool.node_labels for pool in record.agent_pool_profiles or ()}

    def kubeconfig(self, opts: pulumi.InvokeOutputOptions) -> pulumi.Output[str]:
        credentials = containerservice.list_managed_cluster_user_credentials_output(
            resource_group_name=as_input(self.cluster.resource_group),
            resource_name=self.cluster_name,
            format="exec",
            opts=opts,
        )
        return credentials.apply(lambda found: _with_cli_login(base64.b64decode(found.kubeconfigs[0].value).decode()))


def _is_unedited_since_first_release(deployed: Json | None, args: Mapping[str, Any]) -> bool:
    """Return whether 0.1.0 made the pool, and nobody has edited it since.

    Such a pool lacks the tags for CPU, memory and disk, and the spot label and taint. It gets them with its next edit,
    so that upgrading flyte-fleet alone sends nothing to a pool.
    """
    if deployed is None or ADDED_TAGS & (deployed.get("tags") or {}).keys():
        return False

    def summary(name: object, least: object, most: object, labels: Any, taints: Any, tags: Any) -> object:
        return (
            (name, least, most),
            {key: value for key, value in (labels or {}).items() if key != SPOT_TAINT.key},
            {taint for taint in taints or () if not taint.startswith(SPOT_TAINT.key)},
            {key: value for key, value in (tags or {}).items() if key not in ADDED_TAGS},
        )

    name = deployed.get("name") or deployed.get("agentPoolName")
    held = map(deployed.get, ("minCount", "maxCount", "nodeLabels", "nodeTaints", "tags"))
    wanted = map(args.get, ("agent_pool_name", "min_count", "max_count", "node_labels", "node_taints", "tags"))
    return summary(name, *held) == summary(*wanted)


def _with_cli_login(kubeconfig: str) -> str:
    """Make the kubeconfig log in through the Azure CLI. Entra ID's default asks for a device code."""
    config = yaml.safe_load(kubeconfig)
    for user in dig(config, "users") or ():
        arguments = dig(user, "user", "exec", "args") or []
        if "--server-id" in arguments:
            server = arguments[arguments.index("--server-id") + 1]
            arguments[:] = ["get-token", "--login", "azurecli", "--server-id", server]
    return json.dumps(config)
