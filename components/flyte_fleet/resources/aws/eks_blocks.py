"""Compares a pool with its Capacity Block. EKS calls a group active even if its block can start no node."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import pulumi
from pulumi_aws import ec2

from flyte_fleet.clouds.aws.capacity import BLOCK_DRAIN_MINUTES
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.spec.declaration import Declaration

_NOT_BEGUN = ("scheduled", "payment-pending", "pending", "assessing", "delayed")


def check_block(
    block_id: str, pool: PlannedPool, replaces_pool: bool, declaration: Declaration, parent: pulumi.Resource | None
) -> None:
    """Log the block's dates. Stop the update if it would delete a pool in favour of one that can start no node."""

    def found(finding_id: str, message: str, fix: str) -> Finding:
        return finding(
            finding_id, message, fix, declaration.source.where("pools", pool.name, "capacity_block"), pool.name
        )

    region, opts = declaration.spec.cluster.location, pulumi.InvokeOptions(parent=parent)
    try:
        block = ec2.get_capacity_block_reservation(id=block_id, region=region, opts=opts)
    except Exception:
        # A provider's error has no type of its own.
        block = None
    if block is None or not block.state:
        message = f"EC2 did not describe the Capacity Block of the pool {pool.name}, so its dates are not known"
        fix = "Check the id and the region, and allow the deployer ec2:DescribeCapacityReservations."
        warn(found("capacity-block-unread", message, fix), declaration)
    elif problem := _problem(block, pool):
        message, fix = f"the pool {pool.name} can start no node: {problem[0]}", problem[1]
        if replaces_pool:
            message += ". The update would delete the pool that it replaces"
            fail_update(found("capacity-block-replaces-pool", message, f"{fix} Or add it under a new pool name."))
        else:
            warn(found("capacity-block-inactive", f"{message}. Its tasks wait", fix), declaration)
    else:
        message = (
            f"the Capacity Block of the pool {pool.name} ends on {_when(block.end_date)}. Its nodes are drained from "
            f"{_when(block.end_date, BLOCK_DRAIN_MINUTES)}, and tasks on them are interrupted"
        )
        if pool.max_nodes > (block.instance_count or pool.max_nodes):
            message += f". It holds only {int(block.instance_count)} machines, and the pool's max is {pool.max_nodes}"
        warn(found("capacity-block-ends", message, "Have long tasks save checkpoints before then."), declaration)


def _problem(block: ec2.GetCapacityBlockReservationResult, pool: PlannedPool) -> tuple[str, str] | None:
    """Return why the block gives the pool no node now, and the fix."""
    hardware = pool.hardware
    if block.instance_type and block.instance_type != hardware.machine.name:
        message = f"its Capacity Block holds {block.instance_type}, not {hardware.machine.name}"
        return message, f"Write `machine: {block.instance_type}`."
    if block.availability_zone and hardware.zones and block.availability_zone not in hardware.zones:
        message = f"its Capacity Block is in {block.availability_zone}, not {hardware.zones[0]}"
        return message, f"Write `zones: [{block.availability_zone}]`."
    if block.state in _NOT_BEGUN:
        message = f"its Capacity Block has not begun. It runs from {_when(block.start_date)} to {_when(block.end_date)}"
        return message, "Wait until it begins."
    if block.state != "active":
        return f"EC2 gives the state of its Capacity Block as {block.state}", "Name another block, or remove the pool."
    return None


def _when(timestamp: str | None, minutes_before: int = 0) -> str:
    if not timestamp:
        return "an unknown date"
    moment = datetime.fromisoformat(timestamp).astimezone(UTC) - timedelta(minutes=minutes_before)
    return f"{moment:%Y-%m-%d at %H:%M} UTC"
