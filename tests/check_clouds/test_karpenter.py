"""A foundation with Karpenter under the real engine. The stand-ins refuse to delete a NodePool without Karpenter."""

import pytest

from tests.foundation import lifecycle
from tests.foundation.support import provider_config
from tests.foundation.test_azure_engine import refresh_as_the_provider_does
from tests.support.engine import Project
from tests.support.fake_cloud import CLUSTER_TYPES, NODE_POOL, RELEASE
from tests.support.foundation_rules import aws, azure
from tests.support.karpenter_stacks import MODES, karpenter_foundation

pytestmark = pytest.mark.slow

NODE_GROUPS = {"cpu": {"provisioner": None}, "gpu": {"provisioner": None}}


def config(kind, **edits):
    return karpenter_foundation(kind, foundation={"protect": False, "delete_data": True}, **edits) | provider_config(
        kind
    )


def node_pools(project):
    return sorted(each["id"] for each in project.cloud.objects(NODE_POOL))


@pytest.mark.parametrize("kind", MODES)
def test_from_an_empty_account_to_another_cluster_and_back(kind, tmp_path):
    project = Project(tmp_path, config(kind))
    assert NODE_POOL in {step.type for step in project.preview().changes}
    project.up()
    assert project.preview().changes == []

    if kind == "eks":
        project.cloud.take_calls()
        project.configure(config(kind, cluster={"name": "moved"}))
        assert "[foundation-edit-refused]" in project.up(succeeds=False).text
        assert project.cloud.take_calls() == []
        project.configure(config(kind, pools=NODE_GROUPS))
        project.up()
    project.configure(config(kind, cluster={"name": "moved"}))
    project.up()
    assert node_pools(project) == ["moved|cpu", "moved|gpu"]

    project.cloud.edit_object(NODE_POOL, "gpu", "moved", tasks=1)
    project.destroy(succeeds=False)
    assert [each for each in project.cloud.objects() if each["type"] in CLUSTER_TYPES]
    project.cloud.edit_object(NODE_POOL, "gpu", "moved", tasks=0)
    project.destroy()
    assert lifecycle.billed(project) == []


@pytest.mark.parametrize("kind", MODES)
def test_turning_it_on_and_off_keeps_the_cluster_and_its_node_groups(kind, tmp_path):
    def update(**edits):
        if kind == "aks":
            refresh_as_the_provider_does(project)
        project.configure(config(kind, **edits))
        assert not [step for step in project.up().changes if step.op == "replace"]
        assert project.cloud.pools() == groups
        return [each["inputs"] for each in project.cloud.objects(azure.CLUSTER)]

    project = Project(tmp_path, config(kind, cluster={"karpenter": None}, pools=NODE_GROUPS))
    project.up()
    groups = project.cloud.pools()

    extra = {"machine": config(kind)["pools"]["cpu"]["machine"], "max": 2, "provisioner": "karpenter", "opt_in": True}
    for cluster in update(pools=NODE_GROUPS | {"extra": extra}):
        assert [pool["name"] for pool in cluster["agentPoolProfiles"]] == ["bootstrap"]
    assert node_pools(project) == ["ml|extra"]

    update(pools=NODE_GROUPS)
    for cluster in update(cluster={"karpenter": None}, pools=NODE_GROUPS):
        assert cluster["nodeProvisioningProfile"]["mode"] == "Manual"
    assert [each["inputs"]["name"] for each in project.cloud.objects(RELEASE)] == ["flyte-binary"]
    assert project.cloud.objects(aws.QUEUE) == []
    assert project.preview().changes == []


def test_a_failed_release_of_karpenter_is_tried_again(tmp_path):
    project = Project(tmp_path, config("eks"))
    project.cloud.fail_late("Release::foundation-karpenter")
    project.up(succeeds=False)
    assert node_pools(project) == []
    project.up()
    assert {each.get("health", "well") for each in project.cloud.objects(RELEASE)} == {"well"}
    assert node_pools(project) == ["ml|cpu", "ml|gpu"]
