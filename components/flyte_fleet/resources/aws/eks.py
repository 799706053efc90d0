"""EKS managed node groups, each with its launch template and the tags that let it scale from zero."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

import pulumi
from pulumi_aws import autoscaling, ec2, eks

from flyte_fleet.clouds import karpenter
from flyte_fleet.clouds.aws import bottlerocket
from flyte_fleet.clouds.aws.eks import capacity_type
from flyte_fleet.clouds.aws.node_config import disk_throughput, node_config
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import fault, listed
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.plan.node_versions import nodes_behind, refused_roll
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.aws.eks_blocks import check_block
from flyte_fleet.resources.aws.eks_fabric import PoolFabric, create_fabric
from flyte_fleet.resources.aws.eks_scaling import LiveGroups
from flyte_fleet.resources.aws.kubeconfig import eks_kubeconfig
from flyte_fleet.resources.cloud import TAINT_EFFECTS, CloudResources, Dependencies, PoolProblem, subnet_list
from flyte_fleet.resources.deferred import as_input, defer, when_known
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.kubernetes import type_token
from flyte_fleet.resources.reporting import warn
from flyte_fleet.resources.state import StackState
from flyte_fleet.spec.declaration import Declaration

_ROOT_DEVICE = "/dev/xvda"
_NODE_POOL = type_token(karpenter.API_VERSION, karpenter.NODE_POOL)
# A group is still CREATING when the provider has given up waiting for it.
_NOT_STARTED = ("CREATING", "CREATE_FAILED", "DELETING", "DELETE_FAILED")


class EksResources(CloudResources):
    pool_type = "aws:eks/nodeGroup:NodeGroup"
    pool_args = eks.NodeGroupArgs
    name_output = "nodeGroupName"

    def check_pools(self, prefix: str, state: StackState) -> None:
        def check(pool: PlannedPool, known: Sequence[Any]) -> None:
            name, block = known
            old_name = dig(state.outputs(self.pool_type, f"{prefix}-{pool.name}"), "nodeGroupName")
            leaves_karpenter = name and state.outputs(_NODE_POOL, f"{prefix}/{pool.name}")
            replaces_pool = bool(leaves_karpenter) or old_name not in (None, name)
            check_block(block, pool, replaces_pool, self.plan.declaration, self.parent)

        for pool in (pool for pool in self.plan.pools if pool.hardware.capacity_block):
            name = defer(self.name_of(pool)) if pool.is_node_group else None
            when_known([name, pool.spec.capacity_block], partial(check, pool))
        # A NodePool is ready even if none of its zones has a subnet. A foundation has checked its own subnets.
        for pool in () if self.plan.declaration.foundation else self.plan.karpenter_pools:
            self._subnets(pool)

    def create_fabric(self, title: str, pool: PlannedPool, opts: pulumi.ResourceOptions) -> Sequence[pulumi.Resource]:
        return create_fabric(title, pool, self.plan.declaration, self.parent, opts.depends_on).resources

    def create_pool(
        self, title: str, pool: PlannedPool, parent: pulumi.Resource, after: Dependencies, state: StackState
    ) -> pulumi.CustomResource:
        name, hardware = self.name_of(pool), pool.hardware
        declaration, old_group = self.plan.declaration, state.outputs(self.pool_type, title) or {}
        version = when_known(defer(name), partial(_version, pool, old_group, declaration))
        fabric = create_fabric(title, pool, declaration, self.parent, after) if hardware.fabric else None
        after = [*after, *(fabric.resources if fabric else ())]
        template = self._launch_template(title, name, pool, fabric, parent, after)
        scaling = self._live_groups.scaling(pool, name)
        args = eks.NodeGroupArgs(
            node_group_name=name,
            cluster_name=self.cluster_name,
            region=self.cluster.location,
            node_role_arn=as_input(pool.node_identity),
            subnet_ids=self._subnets(pool),
            # EKS wants a Capacity Block's machine type in the template, and refuses it in both places.
            instance_types=None if hardware.capacity_block else [machine.name for machine in hardware.machines],
            ami_type=_image(hardware),
            capacity_type=capacity_type(hardware),
            version=version if hardware.node_minor else None,
            # A new version would recreate the nodes in place. The template is replaced with its group instead.
            launch_template=eks.NodeGroupLaunchTemplateArgs(id=template.id, version="1"),
            scaling_config=scaling.config,
            labels=dict(pool.labels),
            taints=[
                eks.NodeGroupTaintArgs(key=taint.key, value=taint.value, effect=TAINT_EFFECTS[taint.effect])
                for taint in pool.taints
            ],
        )
        # The foundation chooses a zone by what EC2 offers today. A group stays where it is when that changes.
        is_placed = declaration.foundation and old_group.get("nodeGroupName") == name
        opts = self.pool_options(pool, parent, [*scaling.ignore, *(["subnetIds"] if is_placed else [])], after)
        return eks.NodeGroup(title, self.overridden(args, pool), opts)

    @cached_property
    def _live_groups(self) -> LiveGroups:
        return LiveGroups(as_input(self.cluster.name), self.cluster.location, self.parent)

    @cached_property
    def _zone_of(self) -> Callable[[str], pulumi.Output[str]]:
        """Return a function that looks up a subnet's zone, once for each subnet."""
        region, opts = self.cluster.location, pulumi.InvokeOptions(parent=self.parent)
        return cache(lambda subnet: ec2.get_subnet_output(id=subnet, region=region, opts=opts).availability_zone)

    def _launch_template(
        self,
        title: str,
        name: pulumi.Input[str],
        pool: PlannedPool,
        fabric: PoolFabric | None,
        parent: pulumi.Resource,
        after: Dependencies,
    ) -> ec2.LaunchTemplate:
        hardware = pool.hardware
        settings = bottlerocket.mig_settings(hardware) or node_config(hardware)
        disk = ec2.LaunchTemplateBlockDeviceMappingEbsArgs(
            volume_size=hardware.disk_gb,
            volume_type="gp3",
            throughput=disk_throughput(hardware),
            encrypted="true",
            delete_on_termination="true",
        )
        disks = {_ROOT_DEVICE: disk}
        reserved = pool.spec.capacity_block or pool.spec.reservation
        market = ec2.LaunchTemplateInstanceMarketOptionsArgs(market_type="capacity-block")
        if hardware.partition:
            system = ec2.LaunchTemplateBlockDeviceMappingEbsArgs(
                volume_type="gp3", encrypted="true", delete_on_termination="true"
            )
            disks = {_ROOT_DEVICE: system, bottlerocket.DATA_DEVICE: disk}
        target = ec2.LaunchTemplateCapacityReservationSpecificationCapacityReservationTargetArgs(
            capacity_reservation_id=as_input(reserved)
        )
        reservation = ec2.LaunchTemplateCapacityReservationSpecificationArgs(capacity_reservation_target=target)
        args = ec2.LaunchTemplateArgs(
            # This is only a prefix, because template names are shared by all the clusters of an account.
            name_prefix=f"{name}-" if isinstance(name, str) else pulumi.Output.concat(name, "-"),
            region=self.cluster.location,
            block_device_mappings=[
                ec2.LaunchTemplateBlockDeviceMappingArgs(device_name=device, ebs=ebs) for device, ebs in disks.items()
            ],
            # With a limit of one hop, pods cannot reach the node's IAM role.
            metadata_options=ec2.LaunchTemplateMetadataOptionsArgs(
                http_endpoint="enabled", http_tokens="required", http_put_response_hop_limit=1
            ),
            capacity_reservation_specification=reservation if reserved else None,
            instance_market_options=market if hardware.capacity_block else None,
            instance_type=hardware.machine.name if hardware.capacity_block else None,
            network_interfaces=fabric.interfaces if fabric else None,
            placement=fabric.placement if fabric else None,
            user_data=base64.b64encode(settings.encode()).decode() if settings else None,
        )
        opts = pulumi.ResourceOptions(
            parent=parent,
            depends_on=list(after),
            protect=pool.spec.protect or None,
            # A group uses only version 1 of its template, and another cluster has other security groups.
            replace_on_changes=["namePrefix", *(["networkInterfaces", "placement"] if fabric else [])],
            delete_before_replace=False,
        )
        return ec2.LaunchTemplate(title, args, opts)

    def _subnets(self, pool: PlannedPool) -> pulumi.Input[list[str]]:
        """Return those of the pool's subnets that are in its zones."""
        if self.plan.declaration.foundation:
            by_pool: Mapping[str, list[pulumi.Input[str]]] = as_input(self.plan.declaration.supplies("pool_subnets"))
            return pulumi.Output.all(*by_pool[pool.name])
        subnets, zones = when_known(pool.subnets, subnet_list), pool.hardware.zones
        if not zones:
            return subnets

        def in_zones(subnet_zones: dict[str, str]) -> list[str]:
            if kept := [subnet for subnet, zone in subnet_zones.items() if not zone or zone in zones]:
                return kept
            at = ("pools", pool.name, "zones") if pool.spec.zones else ("cluster", "zones")
            message = f"no subnet of the pool {pool.name} is in {listed(zones, last='or')}"
            fix = f"Add a subnet there, or name a zone that has one: {listed(sorted(set(subnet_zones.values())))}."
            raise FleetRunError([fault(self.plan.declaration.source.where(*at), message, fix)])

        def narrowed(ids: list[str]) -> pulumi.Output[list[str]]:
            return pulumi.Output.all(**{subnet: self._zone_of(subnet) for subnet in ids}).apply(in_zones)

        return pulumi.Output.from_input(subnets).apply(narrowed)

    def finish_pool(self, title: str, pool: PlannedPool, resource: eks.NodeGroup, opts: pulumi.ResourceOptions) -> None:
        """Tag the Auto Scaling group for the autoscaler, since EKS does not copy a node group's tags to it."""
        scaling_group = resource.resources.apply(lambda made: dig(made, 0, "autoscaling_groups", 0, "name"))
        for key, value in pool.autoscaler_tags.items():
            args = autoscaling.TagArgs(
                autoscaling_group_name=scaling_group,
                region=self.cluster.location,
                tag=autoscaling.TagTagArgs(key=key, value=value, propagate_at_launch=False),
            )
            autoscaling.Tag(f"{title}/{key}", args, opts)

    def problem(self, pool: PlannedPool, resource: eks.NodeGroup) -> pulumi.Output[PoolProblem | None]:
        def read(status: str | None) -> PoolProblem | None:
            report = f"EKS gives its status as {status}"
            if status in _NOT_STARTED:
                return PoolProblem("failed", report)
            return PoolProblem("degraded", report) if status == "DEGRADED" else None

        return resource.status.apply(read)

    def inspect_command(self, name: str) -> str:
        return f"aws eks describe-nodegroup --cluster-name CLUSTER --nodegroup-name {name} --query nodegroup.health"

    def pool_labels(self, cluster: str, resource_group: str | None) -> dict[str, Mapping[str, str] | None]:
        region, opts = self.cluster.location, pulumi.InvokeOptions(parent=self.parent)
        names = eks.get_node_groups(cluster, region, opts).names
        return {name: eks.get_node_group(cluster, name, region, opts=opts).labels for name in names}

    def kubeconfig(self, opts: pulumi.InvokeOutputOptions) -> pulumi.Output[str]:
        record = eks.get_cluster_output(name=self.cluster_name, region=self.cluster.location, opts=opts)

        def write(name: str, found: eks.GetClusterResult) -> str:
            authority = dig(found.certificate_authorities, 0, "data")
            return eks_kubeconfig(name, self.cluster.location or found.region, found.endpoint, authority)

        name: pulumi.Output[str] = pulumi.Output.from_input(self.cluster_name)
        return record.apply(lambda found: name.apply(lambda known: write(known, found)))


def _version(pool: PlannedPool, old_group: Json, declaration: Declaration, name: str) -> str | None:
    """Return the group's version. Refuse a downgrade, and an upgrade of a protected pool, which Pulumi would allow."""
    now = pool.hardware.node_minor
    if name == old_group.get("nodeGroupName") and (match := re.fullmatch(r"1\.(\d+)", old_group.get("version") or "")):
        was = int(match[1])
        if now is None and was < declaration.kubernetes_minor:
            warn(nodes_behind(pool, was, declaration), declaration)
        elif now not in (None, was) and (refusal := refused_roll(pool, was, pool.spec.protect, declaration)):
            raise FleetRunError([refusal])
    return f"1.{now}" if now else None


def _image(hardware: Hardware) -> str:
    arch = "ARM_64" if hardware.machine.arch == "arm64" else "x86_64"
    if hardware.partition:
        return f"BOTTLEROCKET_{arch}_NVIDIA"
    return f"AL2023_{arch}_{'NVIDIA' if hardware.card else 'STANDARD'}"
