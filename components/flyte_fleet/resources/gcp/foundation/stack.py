"""Puts a foundation on Google Cloud together."""

from __future__ import annotations

import pulumi

from flyte_fleet.resources.cloud_foundation import CloudFoundation, Cluster, Services
from flyte_fleet.resources.gcp.foundation.access import grant_access
from flyte_fleet.resources.gcp.foundation.autopilot import AutopilotCluster
from flyte_fleet.resources.gcp.foundation.bucket import Bucket
from flyte_fleet.resources.gcp.foundation.database import Database
from flyte_fleet.resources.gcp.foundation.identities import node_identity, server_identity, task_identity
from flyte_fleet.resources.gcp.foundation.namespaces import Namespaces
from flyte_fleet.resources.gcp.foundation.network import Network
from flyte_fleet.resources.gcp.foundation.project import Project
from flyte_fleet.resources.gcp.foundation.standard import StandardCluster


class GcpFoundation(CloudFoundation):
    def create_cluster(self) -> Cluster:
        project = Project(self.name, self.settings, self.parent)
        mode = StandardCluster if self.settings.system else AutopilotCluster
        self._gke = gke = mode(project, Network(project), node_identity(project))
        # The control plane can be out of reach while GKE adds the first pool, so Kubernetes objects wait for that.
        return Cluster(gke.resource.name, gke.kubeconfig(), access=gke.create_system_pool())

    def create_services(self, password: pulumi.Output[str], in_cluster: pulumi.ResourceOptions) -> Services:
        gke, project = self._gke, self._gke.project
        namespaces = Namespaces(self.name, in_cluster)
        grant_access(project, namespaces, self.accounts.namespace)
        database, bucket = Database(project, gke.network, password), Bucket(project)
        server = server_identity(project, self.accounts, gke.resource)
        tasks = task_identity(project, self.accounts, gke.resource, bucket.project_number)
        for identity in (server, tasks):
            identity.use_bucket(bucket.name)
        outputs = {
            "project": project.id,
            "database_host": database.host,
            "bucket": bucket.name,
            "node_identity": gke.nodes.email,
            "server_identity": server.email,
            "task_identity": tasks.email,
        }
        guards = gke.guard_database(self.accounts, namespaces)
        streams = any(pool.hardware.fast_pull for pool in self.plan.pools)
        streaming = project.allow_image_streaming(gke.nodes.member) if streams else []
        return Services(outputs, [*database.resources, *guards, *streaming, *server.grants, *tasks.grants])
