"""A GKE cluster and its fleet in one program. The pools stay in the stack file, for `flyte-fleet check`."""

import pulumi
from pulumi_gcp import container

from flyte_fleet import Fleet

args = Fleet.config()
declared = args["cluster"]

cluster = container.Cluster(
    "ml",
    name=declared["name"],
    location=declared["location"],
    min_master_version=declared["version"],
    # The default pool stays: Flyte's server and the system pods run there, not on the fleet's pools.
    initial_node_count=2,
    node_config=container.ClusterNodeConfigArgs(machine_type="e2-standard-4"),
    workload_identity_config=container.ClusterWorkloadIdentityConfigArgs(
        workload_pool=f"{pulumi.Config('gcp').require('project')}.svc.id.goog"
    ),
)

# As an Output, the name makes the pools wait for the cluster.
declared["name"] = cluster.name
fleet = Fleet("fleet", args, pulumi.ResourceOptions(depends_on=[cluster]))

pulumi.export("helm_values", fleet.helm_values)
pulumi.export("placement", fleet.placement)
