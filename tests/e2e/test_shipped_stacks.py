"""Each shipped stack is deployed on its own chart, and the real API server says what its accounts may do.

Their databases and buckets are in a cloud, so here no program runs in their pods.
"""

import shutil

import pytest
import yaml

from flyte_fleet.commands.rehearse.api import Refused, collection
from flyte_fleet.documents.document import dig
from flyte_fleet.flyte.values import merge_values
from tests.e2e.deployment import Deployment
from tests.e2e.karpenter_status import KarpenterStatus
from tests.e2e.services import CHART_REPOSITORY
from tests.support.engine import REPOSITORY

STACKS = {
    path.stem.removeprefix("Pulumi."): yaml.safe_load(path.read_text())["config"]
    for path in REPOSITORY.glob("stacks/Pulumi.*.yaml")
}
# By storage provider: the scheme of its URLs, and the annotation that gives an account its cloud identity.
CLOUDS = {
    "s3": ("s3", "eks.amazonaws.com/role-arn"),
    "gcs": ("gs", "iam.gke.io/gcp-service-account"),
    "azure": ("abfs", "azure.workload.identity/client-id"),
}
JOBS = {
    "pytorch": ("kubeflow.org", "pytorchjobs"),
    "tensorflow": ("kubeflow.org", "tfjobs"),
    "mpi": ("kubeflow.org", "mpijobs"),
    "ray": ("ray.io", "rayjobs"),
    "spark": ("sparkoperator.k8s.io", "sparkapplications"),
    "dask": ("kubernetes.dask.org", "daskjobs"),
}
CONFIG_MAPS = "/api/v1/namespaces/flyte/configmaps"


def deploy(written, crds, folder, cleanup):
    deployment = Deployment(folder, cleanup, runs_programs=False)
    if "karpenter" in written["flyte-fleet:cluster"]:
        KarpenterStatus(deployment.cluster, crds["aws"], cleanup)
    for path in REPOSITORY.glob("stacks/*.values.yaml"):
        shutil.copy(path, deployment.project.stack_file.parent)
    config = {key.removeprefix("flyte-fleet:"): value for key, value in written.items()}
    deployment.configure(merge_values(config, {"cluster": {"context": "local"}, "flyte": {"chart": CHART_REPOSITORY}}))
    deployment.up()
    return deployment


def make_project_namespace(cluster, token):
    """Apply Flyte 1's cluster resource templates with the server's own rights, as it does for each project."""
    namespace = "flytesnacks-development"
    templates = cluster.call("GET", f"{CONFIG_MAPS}/flyte-binary-cluster-resource-templates")["data"]
    for _, text in sorted(templates.items()):
        manifest = yaml.safe_load(text.replace("{{ namespace }}", namespace))
        path = collection(manifest["apiVersion"], manifest["kind"], namespace)
        try:
            cluster.call("POST", path, manifest, token)
        except Refused as refusal:
            if refusal.status != 409:
                raise
            cluster.call("PATCH", f"{path}/{manifest['metadata']['name']}", manifest, token)
    return namespace


@pytest.mark.usefixtures("services")
@pytest.mark.parametrize("name", sorted(name for name, stack in STACKS.items() if stack["flyte-fleet:deploy"] == "all"))
def test_the_server_may_start_a_task_that_can_reach_its_bucket(name, crds, tmp_path, cleanup):
    deployment = deploy(STACKS[name], crds, tmp_path, cleanup)
    cluster, assessment, flyte = deployment.cluster, deployment.project.assessment(), deployment.config["flyte"]
    is_flyte_1 = flyte["version"].startswith("1")
    storage = assessment.plan.user_values["configuration"]["storage"]
    scheme, annotation = CLOUDS[storage["provider"]]
    files = cluster.call("GET", f"{CONFIG_MAPS}/flyte-binary-config")["data"]
    config = merge_values(*(yaml.safe_load(text) for _, text in sorted(files.items())))
    server = cluster.call("GET", f"/api/v1/namespaces/flyte/pods/{deployment.server_pod()}")
    token = cluster.token_of("flyte", server["spec"]["serviceAccountName"])
    namespace = make_project_namespace(cluster, token) if is_flyte_1 else config["actions"]["kubernetes"]["namespace"]

    def identity_of(pod):
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/serviceaccounts/{pod['spec']['serviceAccountName']}"
        return cluster.call("GET", path)["metadata"]["annotations"][annotation]

    assert [str(finding) for finding in assessment.findings if finding.severity != "note"] == []
    assert identity_of(server) not in ("", flyte["task_identity"])
    for row in assessment.placements:
        pod = row.placement.pod | {"metadata": row.placement.pod["metadata"] | {"name": "task"}}
        admitted = cluster.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod, token)
        assert identity_of(admitted) == flyte["task_identity"]

    data_prefix = config["propeller"]["rawoutput-prefix"] if is_flyte_1 else config["runs"]["storagePrefix"]
    data_bucket = storage.get("userDataContainer", storage["metadataContainer"])
    variables = merge_values(*dig(config, "plugins", "k8s", "default-env-vars") or [{}])
    assert config["storage"]["container"] == storage["metadataContainer"]
    assert data_prefix.split("/")[:3] == [f"{scheme}:", "", data_bucket]
    assert data_bucket == storage["metadataContainer"] or config["storage"]["enable-multicontainer"]
    assert is_flyte_1 or variables["_U_EP_OVERRIDE"] == "flyte-binary-http.flyte:8090"
    if storage["provider"] == "azure":
        assert variables["AZURE_STORAGE_ACCOUNT_NAME"] == storage["providerConfig"]["azure"]["account"]
        assert server["metadata"]["labels"]["azure.workload.identity/use"] == "true"
        assert merge_values(*config["plugins"]["k8s"]["default-labels"])["azure.workload.identity/use"] == "true"

    assert cluster.may(token, "watch", "", "podtemplates", "flyte")
    may_create = {plugin for plugin, job in JOBS.items() if cluster.may(token, "create", *job, namespace)}
    assert may_create == set(flyte.get("plugins", ()))
