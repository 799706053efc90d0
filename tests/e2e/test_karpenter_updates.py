"""Karpenter's pools with the real Pulumi CLI, Kubernetes provider and CRDs. Each test leaves a sound stack."""

from contextlib import ExitStack

import pytest

from tests.e2e.deployment import Deployment
from tests.e2e.karpenter_status import NODE_CLASSES, NODE_POOLS, KarpenterStatus
from tests.support.karpenter_stacks import karpenter_stack


@pytest.fixture(scope="module")
def deployment(isolated, crds, tmp_path_factory):
    with ExitStack() as cleanup:
        deployment = Deployment(tmp_path_factory.mktemp("karpenter"), cleanup, runs_programs=False)
        deployment.configure(karpenter_stack("eks", deploy="pools", cluster={"context": "local"}))
        deployment.without_crds = deployment.up(succeeds=False)
        deployment.karpenter = KarpenterStatus(deployment.cluster, crds["aws"], cleanup)
        deployment.up()
        yield deployment


def objects(deployment, path=NODE_POOLS):
    return {each["metadata"]["name"]: each for each in deployment.cluster.items(path)}


def test_a_cluster_without_karpenter_is_told_so(deployment):
    assert "[karpenter-missing]" in deployment.without_crds.messages("error")


def test_a_second_up_changes_nothing(deployment):
    assert objects(deployment).keys() == objects(deployment, NODE_CLASSES).keys() == {"cpu", "gpu"}
    assert deployment.up().changes == []


def test_edits_and_draining_are_in_place(deployment):
    before = objects(deployment)
    edits = {"labels": {"team": "ml"}, "machine": ["m6i.2xlarge", "m6i.4xlarge"], "disk_gb": 300}
    deployment.edit(pools={"cpu": edits, "gpu": {"draining": True}}, flyte={"default_accelerator": None})
    deployment.up()
    after = objects(deployment)
    assert [each["metadata"]["uid"] for each in after.values()] == [each["metadata"]["uid"] for each in before.values()]
    assert after["cpu"]["spec"]["template"]["metadata"]["labels"]["team"] == "ml"
    assert after["gpu"]["spec"]["limits"] == {"nodes": "0", "cpu": "0"}

    deployment.edit(pools={"cpu": {"labels": None}})
    deployment.up()
    assert "team" not in objects(deployment)["cpu"]["spec"]["template"]["metadata"]["labels"]


def test_a_class_that_is_not_ready_stops_a_removal_until_it_is_repaired(deployment):
    def is_ready():
        return objects(deployment)["cpu"]["status"]["conditions"][-1]["status"] == "True"

    deployment.karpenter.missing_subnets = {"subnet-b"}
    deployment.cluster.wait_for("the class to fail", lambda: not is_ready())
    deployment.edit(pools={"gpu": None})
    assert "SubnetsReady is False" in deployment.up(succeeds=False).messages("error")
    assert "gpu" in objects(deployment)

    deployment.edit(cluster={"subnets": ["subnet-a"]})
    deployment.up()
    assert objects(deployment).keys() == objects(deployment, NODE_CLASSES).keys() == {"cpu"}


def test_destroy_removes_them(deployment):
    deployment.project.destroy()
    assert objects(deployment) == objects(deployment, NODE_CLASSES) == {}
