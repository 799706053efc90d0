"""The security group and the placement group of a pool with EFA, whichever provisioner starts its nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_aws import ec2, eks, vpc

from flyte_fleet.clouds.aws import efa
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.cloud import subnet_list
from flyte_fleet.resources.deferred import as_input, when_known
from flyte_fleet.spec.declaration import Declaration


@dataclass(frozen=True)
class PoolFabric:
    interfaces: list[ec2.LaunchTemplateNetworkInterfaceArgs]
    placement: ec2.LaunchTemplatePlacementArgs | None
    # A node must not start before all of these exist.
    resources: list[pulumi.Resource]


def create_fabric(
    title: str, pool: PlannedPool, declaration: Declaration, fleet: pulumi.Resource | None, after: Any
) -> PoolFabric:
    """Register the groups as the fleet's own children, so that they stay when the pool changes its provisioner."""
    cluster = declaration.spec.cluster
    region = cluster.location
    # A Karpenter pool is edited in place, which `protect` allows, and an edit may need other groups.
    is_protected = pool.spec.protect and pool.is_node_group
    opts = pulumi.ResourceOptions(parent=fleet, depends_on=after, protect=is_protected or None)
    tags = when_known(cluster.name, lambda name: efa.fabric_tags(name, pool.name))
    network, cluster_group = _network(declaration, fleet, after)
    group = ec2.SecurityGroup(
        f"{title}/fabric",
        region=region,
        name_prefix="flyte-fabric-",
        description="EFA traffic between the nodes of one pool",
        vpc_id=network,
        tags=tags,
        opts=opts,
    )
    # EFA's traffic has no IP address, so no rule for an address range allows it, not even outwards.
    resources: list[pulumi.Resource] = [
        rule(
            f"{title}/fabric",
            region=region,
            description="All traffic within the pool",
            security_group_id=group.id,
            referenced_security_group_id=group.id,
            ip_protocol="-1",
            opts=opts,
        )
        for rule in (vpc.SecurityGroupIngressRule, vpc.SecurityGroupEgressRule)
    ]
    interfaces = [
        ec2.LaunchTemplateNetworkInterfaceArgs(
            network_card_index=interface.card,
            device_index=interface.device,
            interface_type=interface.type,
            # Once a template names any group, EKS no longer adds the cluster's, and a node could not join.
            security_groups=[cluster_group, group.id],
            delete_on_termination="true",
        )
        for interface in efa.interfaces(pool.hardware.machine)
    ]
    if not efa.has_placement_group(pool.hardware, pool.spec.reservation is not None):
        return PoolFabric(interfaces, None, [group, *resources])
    name = when_known(
        [cluster.name, [] if pool.hardware.zones else pool.subnets],
        lambda known: efa.group_name(known[0], pool.name, pool.hardware, subnet_list(known[1])),
    )
    # The old group cannot be deleted until its last node has gone.
    opts = opts.merge(pulumi.ResourceOptions(delete_before_replace=False))
    placement = ec2.PlacementGroup(
        f"{title}/fabric", region=region, name=name, strategy="cluster", tags=tags, opts=opts
    )
    in_group = ec2.LaunchTemplatePlacementArgs(group_name=placement.name)
    return PoolFabric(interfaces, in_group, [group, *resources, placement])


def _network(
    declaration: Declaration, fleet: pulumi.Resource | None, after: Any
) -> tuple[pulumi.Input[str], pulumi.Input[str]]:
    """Return the ids of the cluster's VPC and of its own security group."""
    if declaration.foundation:
        return as_input(declaration.supplies("vpc")), as_input(declaration.supplies("node_security_group"))
    # The look-up waits, since the user's own program may have yet to create the cluster.
    cluster, opts = declaration.spec.cluster, pulumi.InvokeOutputOptions(parent=fleet, depends_on=after)
    config = eks.get_cluster_output(as_input(cluster.name), cluster.location, opts=opts).vpc_config
    return config.vpc_id, config.cluster_security_group_id
