"""GKE node pools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pulumi
from pulumi_gcp import container

from flyte_fleet.clouds.gcp.capacity import FLEX_START_DAYS
from flyte_fleet.clouds.gcp.gke import initial_size
from flyte_fleet.clouds.overrides import fold
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.cloud import TAINT_EFFECTS, CloudResources, Dependencies, PoolProblem
from flyte_fleet.resources.deferred import as_input
from flyte_fleet.resources.kubeconfig import exec_kubeconfig
from flyte_fleet.resources.state import StackState

# These cards are newer than some GKE versions' default driver. Editing the list would change existing pools.
_NEED_LATEST_DRIVER = ("H200", "B200", "RTX_PRO_6000")
_LOCAL_SSD = ("ephemeralStorageLocalSsdConfig", "localNvmeSsdBlockConfig")


class GkeResources(CloudResources):
    pool_type = "gcp:container/nodePool:NodePool"
    pool_args = container.NodePoolArgs
    name_output = "name"
    reports_status = False

    def create_pool(
        self, title: str, pool: PlannedPool, parent: pulumi.Resource, after: Dependencies, state: StackState
    ) -> pulumi.CustomResource:
        opts = self.pool_options(pool, parent, ignore=_ignored(pool), after=after)
        return container.NodePool(title, self.overridden(self._args(pool), pool), opts)

    def prerequisites(self, pool: PlannedPool) -> Sequence[PlannedPool]:
        # GKE taints a new GPU pool only if the cluster already has an on-demand pool without GPUs.
        if pool.hardware.card is None:
            return ()
        return [other for other in self.plan.created_pools if not (other.hardware.card or other.hardware.spot)]

    def _args(self, pool: PlannedPool) -> container.NodePoolArgs:
        hardware, reserved = pool.hardware, pool.spec.reservation is not None
        # A reservation has a placement of its own, and flex-start takes only a policy that the user names.
        is_compact = hardware.fabric and not (reserved or hardware.flex_start)
        rdma = container.NodePoolNetworkConfigArgs(accelerator_network_profile="auto")
        return container.NodePoolArgs(
            name=self.name_of(pool),
            cluster=self.cluster_name,
            location=self.cluster.location,
            node_locations=sorted(hardware.zones) or None,
            # This counts nodes in each zone. The autoscaler never raises a pool to `min`, so it starts there.
            initial_node_count=initial_size(pool.node_group)[1],
            autoscaling=container.NodePoolAutoscalingArgs(
                total_min_node_count=pool.spec.min,
                total_max_node_count=pool.max_nodes,
                location_policy="ANY"
                if hardware.card or hardware.spot or hardware.flex_start or reserved
                else "BALANCED",
            ),
            management=container.NodePoolManagementArgs(auto_repair=not hardware.flex_start, auto_upgrade=True),
            upgrade_settings=_upgrade_settings(pool),
            network_config=rdma if hardware.fabric else None,
            placement_policy=container.NodePoolPlacementPolicyArgs(type="COMPACT") if is_compact else None,
            node_config=_node_config(pool),
        )

    def problem(self, pool: PlannedPool, resource: container.NodePool) -> pulumi.Output[PoolProblem | None]:
        """Count the pool's machines, since the provider does not pass on GKE's status."""
        each_zone = initial_size(pool.node_group)[1]

        def read(groups: Sequence[str] | None) -> PoolProblem | None:
            if groups is None:
                return None
            if not groups:
                return PoolProblem("unready", "GKE has made no instance group for it")
            # The groups' target size would mislead: the autoscaler lowers it when it cannot get a machine.
            wanted = min(pool.spec.min, each_zone * len(groups))
            try:
                machines = sum(map(self._machines_in, groups)) if wanted else 0
            except Exception:  # A provider's error has no type of its own.
                return PoolProblem(
                    "unknown", "counting its machines failed. That needs the permission compute.instanceGroups.list"
                )
            report = f"its `min` is {pool.spec.min}, and its instance groups hold {machines}"
            return PoolProblem("unready", report) if machines < wanted else None

        return resource.managed_instance_group_urls.apply(read)

    def _machines_in(self, group: str) -> int:
        # This avoids pulumi_gcp.compute, which takes seconds to import.
        opts = pulumi.InvokeOptions(parent=self.parent)
        found = pulumi.runtime.invoke("gcp:compute/getInstanceGroup:getInstanceGroup", {"selfLink": group}, opts).value
        return len(found.get("instances") or ())

    def inspect_command(self, name: str) -> str:
        return f"gcloud container node-pools describe {name} --cluster CLUSTER --location {self.cluster.location}"

    def pool_labels(self, cluster: str, resource_group: str | None) -> dict[str, Mapping[str, str] | None]:
        opts = pulumi.InvokeOptions(parent=self.parent)
        record = container.get_cluster(name=cluster, location=self.cluster.location, opts=opts)
        return {pool.name: pool.node_configs[0].labels for pool in record.node_pools if pool.node_configs}

    def kubeconfig(self, opts: pulumi.InvokeOutputOptions) -> pulumi.Output[str]:
        record = container.get_cluster_output(name=self.cluster_name, location=self.cluster.location, opts=opts)
        return record.apply(_kubeconfig)


def _ignored(pool: PlannedPool) -> list[str]:
    """Return the arguments whose changes Pulumi should ignore.

    GKE fills in the local SSDs of a machine type that has them, and the provider would then replace the pool.
    """
    blocks = [block for name, block in pool.spec.overrides.items() if fold(name) == "nodeconfig"]
    overridden = {fold(name) for block in blocks if isinstance(block, dict) for name in block}
    if pool.hardware.local_ssd:
        overridden.add(fold(_LOCAL_SSD[0]))
    return ["initialNodeCount", *(f"nodeConfig.{name}" for name in _LOCAL_SSD if fold(name) not in overridden)]


def _upgrade_settings(pool: PlannedPool) -> container.NodePoolUpgradeSettingsArgs | None:
    if pool.hardware.flex_start:
        # Flex-start has only short-lived upgrades. GKE chooses them by itself, and the provider cannot name them.
        return None
    # A full reservation has no machine to spare for a surge.
    surge = 1 if pool.spec.reservation is None else 0
    return container.NodePoolUpgradeSettingsArgs(max_surge=surge, max_unavailable=1 - surge)


def _reservation(pool: PlannedPool) -> container.NodePoolNodeConfigReservationAffinityArgs | None:
    if pool.hardware.flex_start:
        return container.NodePoolNodeConfigReservationAffinityArgs(consume_reservation_type="NO_RESERVATION")
    if not pool.spec.reservation:
        return None
    return container.NodePoolNodeConfigReservationAffinityArgs(
        consume_reservation_type="SPECIFIC_RESERVATION",
        key="compute.googleapis.com/reservation-name",
        values=[as_input(pool.spec.reservation)],
    )


def _node_config(pool: PlannedPool) -> container.NodePoolNodeConfigArgs:
    hardware = pool.hardware
    ssds = container.NodePoolNodeConfigEphemeralStorageLocalSsdConfigArgs(local_ssd_count=hardware.machine.local_ssds)
    return container.NodePoolNodeConfigArgs(
        machine_type=hardware.machine.name,
        image_type="COS_CONTAINERD",
        disk_size_gb=hardware.disk_gb,
        disk_type=hardware.machine.disk_type,
        spot=hardware.spot,
        guest_accelerators=_accelerators(hardware),
        reservation_affinity=_reservation(pool),
        flex_start=hardware.flex_start or None,
        max_run_duration=f"{FLEX_START_DAYS * 24 * 3600}s" if hardware.flex_start else None,
        gpudirect_strategy="RDMA" if hardware.fabric else None,
        gvnic=container.NodePoolNodeConfigGvnicArgs(enabled=True) if hardware.fabric else None,
        ephemeral_storage_local_ssd_config=ssds if hardware.local_ssd else None,
        gcfs_config=container.NodePoolNodeConfigGcfsConfigArgs(enabled=True) if hardware.fast_pull else None,
        labels=dict(pool.labels),
        taints=[
            container.NodePoolNodeConfigTaintArgs(key=taint.key, value=taint.value, effect=TAINT_EFFECTS[taint.effect])
            for taint in pool.taints
        ],
        service_account=as_input(pool.node_identity),
        oauth_scopes=["https://www.googleapis.com/auth/cloud-platform"],
        workload_metadata_config=container.NodePoolNodeConfigWorkloadMetadataConfigArgs(mode="GKE_METADATA"),
        metadata={"disable-legacy-endpoints": "true"},
        shielded_instance_config=container.NodePoolNodeConfigShieldedInstanceConfigArgs(
            enable_secure_boot=True, enable_integrity_monitoring=True
        ),
    )


def _accelerators(hardware: Hardware) -> list[container.NodePoolNodeConfigGuestAcceleratorArgs] | None:
    if hardware.card is None:
        return None
    sharing = container.NodePoolNodeConfigGuestAcceleratorGpuSharingConfigArgs(
        gpu_sharing_strategy="TIME_SHARING", max_shared_clients_per_gpu=hardware.shares_per_card
    )
    driver = container.NodePoolNodeConfigGuestAcceleratorGpuDriverInstallationConfigArgs(
        gpu_driver_version="LATEST" if hardware.card.id in _NEED_LATEST_DRIVER else "DEFAULT"
    )
    return [
        container.NodePoolNodeConfigGuestAcceleratorArgs(
            type=hardware.card.gke_type or hardware.card.device,
            count=hardware.gpus,
            gpu_driver_installation_config=driver,
            gpu_partition_size=hardware.partition,
            gpu_sharing_config=sharing if hardware.time_slices else None,
        )
    ]


def _kubeconfig(record: container.GetClusterResult) -> str:
    # A cluster without IP endpoints gives its DNS name, whose certificate is publicly signed.
    has_own_authority = record.master_auths and not record.endpoint.endswith(".gke.goog")
    return gke_kubeconfig(record.endpoint, record.master_auths[0].cluster_ca_certificate if has_own_authority else None)


def gke_kubeconfig(endpoint: str, authority: str | None) -> str:
    return exec_kubeconfig(
        f"https://{endpoint}",
        authority,
        ["gke-gcloud-auth-plugin"],
        provideClusterInfo=True,
        installHint="Install it with: gcloud components install gke-gcloud-auth-plugin",
    )
