"""The foundation's arguments against botocore's models. That covers the calls that moto does not serve.

The autoscaler's manifests go to a real Kubernetes API server.
"""

import json

import botocore.session
import pytest
from botocore.validate import validate_parameters

from flyte_fleet.commands.rehearse import api
from tests.foundation import test_aws
from tests.resources.test_api_models import assert_within_model
from tests.support.control_plane import shared_cluster
from tests.support.fake_cloud import EKS_POOL, LAUNCH_TEMPLATE, SCALING_GROUP_TAG
from tests.support.foundation_rules import aws

pytestmark = test_aws.pytestmark


def renamed(**names):
    """Return a function that gives arguments the API's names, and drops those whose name is None."""
    return lambda inputs: {names.get(key, key): value for key, value in inputs.items() if names.get(key, key)}


def capitalized(data):
    if isinstance(data, dict):
        return {key[0].upper() + key[1:]: capitalized(item) for key, item in data.items()}
    return [capitalized(item) for item in data] if isinstance(data, list) else {"true": True}.get(data, data)


def cluster_request(inputs):
    logging = {"clusterLogging": [{"types": inputs["enabledClusterLogTypes"], "enabled": True}]}
    return renamed(vpcConfig="resourcesVpcConfig", enabledClusterLogTypes=None)(inputs) | {"logging": logging}


def template_request(inputs):
    data = renamed(namePrefix=None, tags=None, vpcSecurityGroupIds="securityGroupIds")(inputs)
    return {"LaunchTemplateName": inputs["namePrefix"] + "0" * 26, "LaunchTemplateData": capitalized(data)}


def tag_request(inputs):
    return {
        "Tags": [
            capitalized(inputs["tag"]) | {"Value": inputs["tag"]["value"], "ResourceId": inputs["autoscalingGroupName"]}
        ]
    }


def queue_request(inputs):
    names = {"messageRetentionSeconds": "MessageRetentionPeriod", "sqsManagedSseEnabled": "SqsManagedSseEnabled"}
    attributes = renamed(namePrefix=None, tags=None, **names)(inputs)
    return {"QueueName": inputs["namePrefix"] + "0" * 26, "Attributes": {k: str(v) for k, v in attributes.items()}}


def rule_request(inputs):
    return capitalized(renamed(namePrefix=None, tags=None)(inputs)) | {"Name": inputs["namePrefix"] + "0" * 26}


def target_request(inputs):
    return {"Rule": inputs["rule"], "Targets": [capitalized(renamed(rule=None, targetId="id")(inputs))]}


REQUESTS = {
    aws.QUEUE: ("sqs", "CreateQueue", queue_request),
    aws.EVENT_RULE: ("events", "PutRule", rule_request),
    aws.EVENT_TARGET: ("events", "PutTargets", target_request),
    aws.CLUSTER: ("eks", "CreateCluster", cluster_request),
    aws.ADDON: (
        "eks",
        "CreateAddon",
        renamed(resolveConflictsOnCreate="resolveConflicts", resolveConflictsOnUpdate=None),
    ),
    aws.ACCESS_ENTRY: ("eks", "CreateAccessEntry", renamed()),
    aws.ACCESS_POLICY: ("eks", "AssociateAccessPolicy", renamed()),
    EKS_POOL: (
        "eks",
        "CreateNodegroup",
        renamed(nodeGroupName="nodegroupName", nodeRoleArn="nodeRole", subnetIds="subnets"),
    ),
    LAUNCH_TEMPLATE: ("ec2", "CreateLaunchTemplate", template_request),
    SCALING_GROUP_TAG: ("autoscaling", "CreateOrUpdateTags", tag_request),
}
SESSION = botocore.session.Session()


@pytest.mark.parametrize("type_", REQUESTS)
def test_the_api_s_model_takes_the_request(type_):
    service, operation, to_request = REQUESTS[type_]
    shape = SESSION.get_service_model(service).operation_model(operation).input_shape
    resources = [*test_aws.default().of_type(type_), *test_aws.full().of_type(type_)]
    assert resources
    for resource in resources:
        request = to_request(renamed(region=None)(resource.inputs))
        validate_parameters(request, shape)
        assert_within_model(request, shape)


def test_each_action_in_a_policy_is_one_of_the_service_s_operations():
    # S3 names these two permissions differently from their operations.
    spelt = {"ListBucket": "ListObjectsV2", "ListMultipartUploadParts": "ListParts"}
    policies = [json.loads(each.inputs["policy"]) for each in test_aws.full().of_type(aws.ROLE_POLICY)]
    actions = {action for policy in policies for statement in policy["Statement"] for action in statement["Action"]}
    assert actions
    # Passing a role is a permission with no operation of its own.
    for service, name in (action.split(":") for action in actions - {"iam:PassRole"}):
        assert spelt.get(name, name) in SESSION.get_service_model(service).operation_names


def test_a_real_api_server_takes_the_autoscaler(monkeypatch):
    # A rehearsal makes neither kind, so its client does not know their addresses.
    monkeypatch.setattr(api, "_CLUSTER_SCOPED", ("ClusterRole", "ClusterRoleBinding"))
    own = [each.inputs for each in test_aws.default().resources if each.name.endswith("/cluster-autoscaler")]
    kinds = [shared_cluster().plane.api.create(manifest, dry_run=True)["kind"] for manifest in own]
    assert sorted(kinds) == ["ClusterRole", "ClusterRoleBinding", "Deployment", "Role", "RoleBinding", "ServiceAccount"]
