"""A cluster, its nodes, and a Pulumi project that deploys to it with the real Kubernetes provider."""

import json
import os
import subprocess

from flyte_fleet.commands.rehearse.servers import LOOPBACK
from flyte_fleet.documents.document import nested
from flyte_fleet.flyte.values import merge_values
from tests.e2e import services
from tests.e2e.cluster import Cluster
from tests.e2e.kubelet import Kubelet
from tests.e2e.programs import CHART_VERSIONS, from_path
from tests.support.engine import PROVIDERS, REPOSITORY, Project
from tests.support.foundation_rules.aws import VPC
from tests.support.stacks import without_none
from tests.support.tools import tool_path

DATABASE_KEYS = {1: ("configuration", "database"), 2: ("configuration", "database", "postgres")}
SERVER = "/apis/apps/v1/namespaces/flyte/deployments/flyte-binary"

# The API server here is older than 1.36, so the test's program asks for the policy in the version that it serves.
_SERVED_POLICY = "import flyte_fleet.admission.policy\nflyte_fleet.admission.policy._API_VERSION = {!r}\n"


def fleet(major, name):
    """Return a stack on EKS with every kind of pool. Its database and buckets are called after `name`."""
    database = {"host": LOOPBACK, "port": 5432, "dbname": name, "username": "flyte", "options": "sslmode=disable"}
    s3 = {"region": services.REGION, "authType": "iam", "endpoint": services.S3_ENDPOINT, "disableSSL": True}
    storage = {"provider": "s3", "metadataContainer": f"{name}-metadata", "providerConfig": {"s3": s3}}
    values = merge_values(
        nested(DATABASE_KEYS[major], database),
        nested(("configuration", "storage"), storage),
        nested(("serviceAccount", "annotations"), {"eks.amazonaws.com/role-arn": services.SERVER_ROLE}),
        nested(("configuration", "storage", "userDataContainer"), f"{name}-data")
        if major == 1
        else nested(("flyte-core-components", "runs", "storagePrefix"), f"s3://{name}-metadata"),
    )
    return {
        "deploy": "all",
        # Here every pod shares one network, so the database really is on the server's own address.
        "accept": ["no-database"],
        "cluster": {
            "kind": "eks",
            "name": "ml",
            "location": services.REGION,
            "version": "1.36",
            "subnets": ["subnet-a"],
            "node_identity": "arn:aws:iam::123456789012:role/nodes",
            "autoscaler": "external",
            "context": "local",
        },
        "pools": {
            "cpu": {"machine": "m6i.2xlarge", "max": 4},
            "cpu-large": {"machine": "m6i.8xlarge", "max": 4},
            "cpu-spot": {"machine": "m6i.2xlarge", "max": 4, "spot": True},
            "l4": {"machine": "g6.2xlarge", "max": 4},
            "l4-x4": {"machine": "g6.12xlarge", "max": 2, "taints": ["dedicated=flyte:NoSchedule"]},
            "a100-mig": {"machine": "p4d.24xlarge", "max": 1, "partition": "2g.10gb"},
            "h100": {
                "machine": "p5.48xlarge",
                "max": 1,
                "opt_in": True,
                "zones": [f"{services.REGION}a"],
                "fabric": True,
            },
        },
        "flyte": {
            "version": CHART_VERSIONS[major],
            "chart": services.CHART_REPOSITORY,
            "default_accelerator": "L4",
            "task_identity": services.TASK_ROLE,
            "values": values,
        },
    }


class RealProject(Project):
    """Only the cloud's own provider is a stand-in."""

    def __init__(self, folder, cluster, name=None):
        self.kubeconfig = folder / "kubeconfig"
        program = _SERVED_POLICY.format(cluster.policy_api_version) + (REPOSITORY / "__main__.py").read_text()
        super().__init__(folder, None, program, [each for each in PROVIDERS if each != "kubernetes"], name=name)
        (folder / "bin" / "pulumi-resource-kubernetes").symlink_to(from_path("pulumi-resource-kubernetes"))
        self.kubeconfig.write_text(cluster.kubeconfig.read_text())

    def environment(self):
        # A list, as people with several clusters have.
        return super().environment() | {"KUBECONFIG": f"{self.kubeconfig}{os.pathsep}{self.kubeconfig}.absent"}

    def rename_context(self, name):
        """The old context is gone afterwards."""
        config = json.loads(self.kubeconfig.read_text())
        config["contexts"][0]["name"] = config["current-context"] = name
        self.kubeconfig.write_text(json.dumps(config))


class Deployment:
    def __init__(self, folder, cleanup, runs_programs=True):
        self.cluster = Cluster(cleanup)
        self.kubelet = Kubelet(self.cluster, folder / "pods", cleanup, runs_programs)
        self.project = RealProject(folder, self.cluster)
        self._password = self.project.encrypt(services.DATABASE_PASSWORD)

    def configure(self, config):
        """Write the stack file, with the database's password as a Pulumi secret."""
        major = int(config["flyte"]["version"][0])
        secret = nested(("flyte", "secret_values", *DATABASE_KEYS[major], "password"), self._password)
        self.config = config
        # EFA's security group is made in the cluster's network.
        if any(pool.get("fabric") for pool in config["pools"].values()) and not self.project.cloud.objects(VPC):
            self.project.cloud.add(VPC, f"vpc-{config['cluster']['name']}", {})
        self.project.configure(merge_values(config, secret))

    def edit(self, **edits):
        """The edits merge in key by key, and None removes a key."""
        self.configure(without_none(merge_values(self.config, edits)))

    def up(self, *flags, succeeds=True):
        try:
            return self.project.up(*flags, succeeds=succeeds)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            error.add_note(self.kubelet.logs())
            raise

    def helm(self, *arguments):
        command = [tool_path("helm"), "--namespace", "flyte", *arguments]
        done = subprocess.run(command, env=self.project.environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def release(self):
        """Return the release's newest revision, as Helm lists it."""
        return json.loads(self.helm("history", "flyte-binary", "--output", "json"))[-1]

    def server_pod(self):
        """Return the name of the server's pod, once Kubernetes has finished any restart."""

        def settled():
            deployment = self.cluster.call("GET", SERVER)
            status = deployment["status"]
            is_current = status.get("observedGeneration") == deployment["metadata"]["generation"]
            return is_current and status.get("updatedReplicas") == status.get("readyReplicas") == 1

        self.cluster.wait_for("Flyte's server", settled)
        pods = "/api/v1/namespaces/flyte/pods?labelSelector=app.kubernetes.io/component=flyte-binary"
        (pod,) = self.cluster.items(pods)
        return pod["metadata"]["name"]
