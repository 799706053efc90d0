"""What a foundation registers for Karpenter on EKS and AKS, and what `check` and `diff` say of it."""

import json
from functools import cache

import pytest

from flyte_fleet import FleetError
from tests.commands.diff.support import edited, files, run
from tests.foundation.support import foundation_stack
from tests.foundation.test_aws import DEPLOYMENT, needs, part, statements, trusted
from tests.support.fake_cloud import EKS_POOL, NODE_CLASSES, NODE_POOL, RELEASE
from tests.support.fleets import assessed
from tests.support.foundation_rules import aws, azure
from tests.support.karpenter_stacks import MODES, karpenter_foundation
from tests.support.mocked import Mocked, run_mocked

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*has been deprecated in favor:DeprecationWarning")]

NODE_GROUPS = {"cpu": {"provisioner": None}, "gpu": {"provisioner": None}}


@cache
def made(kind):
    return run_mocked(karpenter_foundation(kind))


def allowing(action):
    return [each for each in statements(made("eks"), aws.ROLE_POLICY, "karpenter") if action in each["Action"]]


def test_the_controller_runs_on_the_system_pool_with_its_role_and_queue():
    record = made("eks")
    release = part(record, RELEASE, "karpenter")
    values = release.inputs["values"]
    account = f"system:serviceaccount:{release.inputs['namespace']}:{values['serviceAccount']['name']}"
    assert trusted(record, "karpenter") == {"StringEquals": [account]}
    assert "flyte-karpenter-" in values["serviceAccount"]["annotations"]["eks.amazonaws.com/role-arn"]
    assert values["nodeSelector"] == part(record, EKS_POOL, "system").inputs["labels"]
    assert allowing("sqs:ReceiveMessage")[0]["Resource"].endswith(f":{values['settings']['interruptionQueue']}")
    assert {(RELEASE, "foundation-karpenter-crd"), (aws.ROLE_POLICY, "foundation-karpenter")} <= needs(release)
    assert part(record, RELEASE, "karpenter-crd").inputs["version"] == release.inputs["version"]


def test_one_system_node_gets_one_replica():
    record = run_mocked(karpenter_foundation("eks", foundation={"system": {"nodes": 1}}))
    assert part(record, RELEASE, "karpenter").inputs["values"]["replicas"] == 1


def test_the_nodes_share_the_system_pool_s_role_and_so_its_access_entry():
    record = made("eks")
    role = part(record, EKS_POOL, "system").inputs["nodeRoleArn"]
    assert {each.inputs["spec"]["role"] for each in record.of_type(NODE_CLASSES[0])} == {role.rpartition("/")[2]}
    assert [each["Resource"] for each in allowing("iam:PassRole")] == [role]
    assert not record.of_type(aws.ACCESS_ENTRY)


@pytest.mark.parametrize("action", ["ec2:TerminateInstances", "ec2:DeleteLaunchTemplate", "iam:DeleteInstanceProfile"])
def test_the_controller_deletes_only_what_has_its_cluster_s_tag(action):
    (statement,) = allowing(action)
    assert statement["Condition"]["StringEquals"]["aws:ResourceTag/kubernetes.io/cluster/ml"] == "owned"


def test_every_rule_and_nothing_else_may_send_to_the_queue():
    record = made("eks")
    (sends,) = (each for each in statements(record, aws.QUEUE_POLICY, "interruptions") if each["Effect"] == "Allow")
    allowed = {arn.rpartition("/")[2] for arn in sends["Condition"]["ArnEquals"]["aws:SourceArn"]}
    targets = {each.inputs["rule"]: each.inputs["arn"] for each in record.of_type(aws.EVENT_TARGET)}
    assert targets == dict.fromkeys(allowed, sends["Resource"])
    patterns = [json.loads(each.inputs["eventPattern"]) for each in record.of_type(aws.EVENT_RULE)]
    assert len(patterns) == len(targets)
    assert {"source": ["aws.ec2"], "detail-type": ["EC2 Spot Instance Interruption Warning"]} in patterns


def test_cluster_autoscaler_is_installed_only_for_a_node_group():
    assert not made("eks").of_type(DEPLOYMENT)
    assert run_mocked(karpenter_foundation("eks", pools={"gpu": {"provisioner": None}})).of_type(DEPLOYMENT)


def test_a_pool_whose_only_zone_has_no_subnet_stops_the_update_before_any_resource():
    record = Mocked()
    with pytest.raises(FleetError, match="gpu names us-east-1e, which this account lacks or EKS refuses"):
        run_mocked(karpenter_foundation("eks", pools={"gpu": {"zones": ["us-east-1e"]}}), record=record)
    assert not record.of_type(aws.VPC)


@pytest.mark.parametrize(("kind", "outlives"), [("eks", (RELEASE, "karpenter")), ("aks", (azure.CLUSTER, "cluster"))])
def test_each_pool_is_deleted_before_what_ends_its_nodes(kind, outlives):
    pools = made(kind).of_type(NODE_POOL)
    assert len(pools) == 2
    for pool in pools:
        assert (outlives[0], f"foundation-{outlives[1]}") in needs(pool)
        assert not pool.request.deletedWith


def test_on_aks_the_switch_is_all_that_changes_of_the_cluster():
    off, on = (each.one(azure.CLUSTER).inputs for each in (run_mocked(foundation_stack("aks")), made("aks")))
    assert {key for key in on | off if on.get(key) != off.get(key)} == {"nodeProvisioningProfile", "tags"}
    assert on["nodeProvisioningProfile"] == {"mode": "Auto", "defaultNodePools": "None"}


def test_on_aks_the_cluster_may_join_its_nodes_to_their_subnet():
    record = made("aks")
    subnets = {each.inputs["spec"]["vnetSubnetID"] for each in record.of_type(NODE_CLASSES[1])}
    assert subnets == {part(record, azure.ASSIGNMENT, "cluster-subnet-nodes").inputs["scope"]}


@pytest.mark.parametrize(
    ("kind", "edits", "expected"),
    [
        ("eks", {}, set()),
        ("aks", {}, set()),
        ("eks", {"pools": NODE_GROUPS}, set()),
        ("aks", {"pools": NODE_GROUPS}, {"karpenter-beside-groups"}),
        ("aks", {"pools": NODE_GROUPS, "cluster": {"karpenter": None}}, set()),
        ("eks", {"cluster": {"version": "1.37"}}, {"karpenter-too-old"}),
    ],
)
def test_check_says_what_karpenter_lacks(kind, edits, expected):
    found = assessed(karpenter_foundation(kind, **edits)).findings
    assert {one.id for one in found if one.id.startswith("karpenter-")} == expected


@pytest.mark.parametrize("kind", MODES)
def test_diff_follows_the_switch(kind, tmp_path):
    pools, unused = karpenter_foundation(kind), karpenter_foundation(kind, pools=NODE_GROUPS)
    off = edited(unused, cluster={"karpenter": None})
    for old, new, finding_id, status in (
        (off, unused, "karpenter-turned-on", 0),
        (unused, off, "karpenter-turned-off", 0),
        (pools, off, "foundation-edit-refused", 1),
    ):
        answer = run(*files(tmp_path, old, new))
        assert (finding_id in answer.ids, answer.status) == (True, status)
        assert not {"foundation-replaced", "protected-foundation"} & set(answer.ids)


@pytest.mark.parametrize(("kind", "status"), [("eks", 1), ("aks", 0)])
def test_diff_refuses_a_new_cluster_that_would_leave_machines_running(kind, status, tmp_path):
    old = karpenter_foundation(kind, foundation={"protect": False})
    answer = run(*files(tmp_path, old, edited(old, cluster={"name": "moved"})))
    assert (answer.status, "foundation-edit-refused" in answer.ids) == (status, bool(status))
