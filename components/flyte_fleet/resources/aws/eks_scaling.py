"""Chooses a node group's sizes. EKS needs a node count with every edit of them, and terminates nodes to meet it."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import pulumi
from pulumi_aws import eks

from flyte_fleet.plan.planned import PlannedPool


class Scaling(NamedTuple):
    config: eks.NodeGroupScalingConfigArgs
    # The arguments whose changes Pulumi should ignore.
    ignore: list[str]


class LiveGroups:
    """A cluster's node groups as they are now."""

    def __init__(self, cluster: pulumi.Input[str], region: str | None, parent: pulumi.Resource | None) -> None:
        self._cluster = cluster if isinstance(cluster, str) else None
        self._region = region
        self._parent = parent

    def scaling(self, pool: PlannedPool, name: pulumi.Input[str]) -> Scaling:
        """Return the sizes to ask for, chosen so that no running node is terminated."""
        least, most = pool.spec.min, pool.max_nodes
        fresh = eks.NodeGroupScalingConfigArgs(min_size=least, max_size=most, desired_size=least)
        # Resource options cannot wait for an Output, so a group whose name is an Output is not looked up.
        if isinstance(name, str) and self._names is not None and name not in self._names:
            # A replacement must not inherit the old group's count.
            return Scaling(fresh, [])
        live = self._sizes(name) if isinstance(name, str) and self._names else None
        if live is None or (live.min_size, live.max_size) == (least, most):
            return Scaling(fresh, ["scalingConfig.desiredSize"])
        count = max(int(live.desired_size), least)
        if count > most:
            pulumi.log.warn(
                f"The pool {pool.name} has {count} nodes, so its maximum is set to {count} instead of {most}. "
                "Run `pulumi up` again once the autoscaler has removed the idle ones.",
                self._parent,
            )
        config = eks.NodeGroupScalingConfigArgs(min_size=least, max_size=max(most, count), desired_size=count)
        return Scaling(config, [])

    # A provider's error has no type of its own. A look-up fails if this program has yet to create the cluster. The
    # count in the state is then kept, and a refresh has made that current.

    @cached_property
    def _names(self) -> frozenset[str] | None:
        if self._cluster:
            with suppress(Exception):
                opts = pulumi.InvokeOptions(parent=self._parent)
                return frozenset(eks.get_node_groups(self._cluster, self._region, opts).names)
        return None

    def _sizes(self, name: str) -> eks.outputs.GetNodeGroupScalingConfigResult | None:
        with suppress(Exception):
            opts = pulumi.InvokeOptions(parent=self._parent)
            return eks.get_node_group(self._cluster, name, self._region, opts=opts).scaling_configs[0]
        return None
