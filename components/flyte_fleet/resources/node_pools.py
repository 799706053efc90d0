"""The cloud's node pools."""

from __future__ import annotations

import pulumi

from flyte_fleet.resources.clouds.cloud import Cloud


class NodePools(pulumi.ComponentResource):
    pools: dict[str, pulumi.CustomResource]

    def __init__(self, name: str, cloud: Cloud, opts: pulumi.ResourceOptions) -> None:
        super().__init__("flyte-fleet:index:NodePools", name, None, opts)
        self.pools = dict(sorted(cloud.create_pools(name, self).items()))
        self.register_outputs({})
