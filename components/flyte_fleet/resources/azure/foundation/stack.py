"""Puts the parts of an Azure foundation together."""

from __future__ import annotations

from itertools import product

import pulumi

from flyte_fleet.resources.azure.foundation import access
from flyte_fleet.resources.azure.foundation.bucket import create_bucket
from flyte_fleet.resources.azure.foundation.cluster import create_cluster, create_system_pool
from flyte_fleet.resources.azure.foundation.context import Context, named
from flyte_fleet.resources.azure.foundation.database import create_database
from flyte_fleet.resources.azure.foundation.identities import create_workload_identity
from flyte_fleet.resources.azure.foundation.in_cluster import create_objects
from flyte_fleet.resources.azure.foundation.network import create_network
from flyte_fleet.resources.cloud_foundation import CloudFoundation, Cluster, Services


class AzureFoundation(CloudFoundation):
    """Deleting a resource group deletes all in it, so the cluster, the database and the bucket have one each."""

    def create_cluster(self) -> Cluster:
        context = self._context = Context(self.name, self.settings, self.parent)
        # A network in use cannot change its range. With the range in their names, a new one gets new groups.
        cidr = str(self.settings.cidr).replace("/", "-")
        group = self._cluster_group = context.group(f"cluster-{cidr}-")
        self._database_group = context.group(f"database-{cidr}-", holds_data=True)
        self._network = create_network(context, self._database_group)

        creator = access.admit_creator(context, group)
        cluster = self._cluster = create_cluster(context, group, self._network, after=[creator])
        assert self.settings.system
        machine = self.plan.declaration.platform.catalogue.find(self.settings.system.machine)
        assert machine
        # The admins' roles take effect while this pool starts.
        system_pool = create_system_pool(context, group, self._network, cluster, machine.name)
        return Cluster(
            name=named(cluster, self.settings.cluster_name),
            kubeconfig=access.kubeconfig(context, group, cluster),
            access=[creator, *access.admit_admins(context, cluster), system_pool],
        )

    def create_services(self, password: pulumi.Output[str], in_cluster: pulumi.ResourceOptions) -> Services:
        context, accounts, cluster, group = self._context, self.accounts, self._cluster, self._cluster_group
        database = create_database(context, self._database_group, self._network, password)
        bucket_group = context.group("bucket-", holds_data=True)
        bucket = create_bucket(context, bucket_group)
        server = create_workload_identity(
            context, group, "server", cluster, [(accounts.namespace, accounts.server)], bucket.account_id
        )
        tasks = create_workload_identity(
            context, group, "tasks", cluster, product(accounts.task_namespaces, accounts.tasks), bucket.account_id
        )
        grants = [*server.grants, *tasks.grants]
        # The lock also holds the roles on the account, so it has to be deleted before them.
        context.lock("storage", bucket.account_id, after=[bucket.container, *grants])
        groups = {"cluster": group, "database": self._database_group, "bucket": bucket_group}
        access.admit_previewers(context, cluster, groups)
        return Services(
            outputs={
                "database_host": database.host,
                "bucket": bucket.name,
                "storage_account": bucket.account_name,
                "server_identity": server.client_id,
                "task_identity": tasks.client_id,
                "subnets": self._network.nodes.id.apply(lambda id_: [id_]),
                "resource_group": group.name,
            },
            ready=[database.resource, bucket.container, *grants, *create_objects(context, accounts, in_cluster)],
            karpenter=[cluster],
        )
