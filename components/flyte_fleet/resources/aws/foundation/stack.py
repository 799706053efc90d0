"""Puts the parts of the foundation on AWS together."""

from __future__ import annotations

import pulumi

from flyte_fleet.clouds.aws.foundation import task_subjects
from flyte_fleet.documents.document import dig
from flyte_fleet.resources.aws.foundation.access import Access
from flyte_fleet.resources.aws.foundation.addons import create_dns, create_node_addons
from flyte_fleet.resources.aws.foundation.autoscaler import install_autoscaler
from flyte_fleet.resources.aws.foundation.bucket import create_bucket
from flyte_fleet.resources.aws.foundation.cluster import create_control_plane
from flyte_fleet.resources.aws.foundation.database import create_database
from flyte_fleet.resources.aws.foundation.karpenter import install_karpenter, refuse_to_strand_nodes
from flyte_fleet.resources.aws.foundation.network import Network
from flyte_fleet.resources.aws.foundation.nodes import Nodes
from flyte_fleet.resources.aws.foundation.roles import AccountTrust, create_role
from flyte_fleet.resources.aws.foundation.scope import Scope
from flyte_fleet.resources.aws.foundation.zones import find_zones, zones_of_pool
from flyte_fleet.resources.aws.kubeconfig import eks_kubeconfig
from flyte_fleet.resources.cloud_foundation import CloudFoundation, Cluster, Services


class AwsFoundation(CloudFoundation):
    def create_cluster(self) -> Cluster:
        scope = self._scope = Scope(self.name, self.settings, self.parent)
        # A zone that a pool cannot have stops the update here, before anything is created.
        zones = find_zones(scope, self.plan)
        self._pool_zones = {pool.name: zones_of_pool(scope, self.plan, pool, zones) for pool in self.plan.created_pools}
        for pool in self.plan.karpenter_pools:
            # A NodePool is ready even if none of its zones has a subnet, and then never starts a node.
            if pool.hardware.zones:
                zones_of_pool(scope, self.plan, pool, zones)
        access = Access(scope, self.plan.declaration.supplies.cluster_fingerprint)
        if access.is_new_cluster:
            refuse_to_strand_nodes(self.plan.declaration)

        self._network = Network(scope, zones)
        cluster = self._cluster = create_control_plane(scope, self._network, access.cluster_tags)
        self._trust = AccountTrust(scope, cluster)
        self._nodes = Nodes(scope, self._network, cluster, create_node_addons(scope, cluster, self._trust))
        self._dns = create_dns(scope, cluster, self._nodes.system_pool)
        kubeconfig = pulumi.Output.all(cluster.endpoint, cluster.certificate_authority).apply(
            lambda known: eks_kubeconfig(self.settings.cluster_name, scope.region, known[0], dig(known[1], "data"))
        )
        return Cluster(cluster.name, kubeconfig, access.grant(cluster))

    def create_services(self, password: pulumi.Output[str], in_cluster: pulumi.ResourceOptions) -> Services:
        scope, accounts, nodes, trust = self._scope, self.accounts, self._nodes, self._trust
        database = create_database(scope, self._network, nodes.system_group, password)
        bucket = create_bucket(scope)
        server_subject = f"system:serviceaccount:{accounts.namespace}:{accounts.server}"
        server = create_role(scope, "server", trust.of(server_subject), statements=bucket.access)
        tasks = create_role(scope, "tasks", trust.of(*task_subjects(accounts)), statements=bucket.access)
        ready = [nodes.system_pool, self._dns, *database.ready, *bucket.ready, *server.grants, *tasks.grants]
        after_dns = in_cluster.merge(pulumi.ResourceOptions(depends_on=[self._dns]))
        if self.settings.installs_autoscaler:
            ready += install_autoscaler(scope, self._cluster, trust, after_dns)
        karpenter: list[pulumi.Resource] = []
        if self.settings.karpenter:
            karpenter = install_karpenter(scope, self._cluster, trust, nodes, self.plan.declaration, after_dns)
        subnets = self._network.private
        outputs: dict[str, pulumi.Input[object]] = {
            "database_host": database.host,
            "bucket": bucket.name,
            "server_identity": server.arn,
            "task_identity": tasks.arn,
            "node_identity": nodes.role.arn,
            "vpc": self._network.vpc.id,
            "node_security_group": nodes.security_group_id,
            "subnets": pulumi.Output.all(*nodes.subnet_ids),
            "pool_subnets": {pool: [subnets[zone].id for zone in zones] for pool, zones in self._pool_zones.items()},
        }
        return Services(outputs, [*ready, *karpenter], [self._cluster, self._dns, *karpenter])
