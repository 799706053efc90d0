"""What Karpenter's controller may do in the account. It changes only what carries its cluster's tag."""

from __future__ import annotations

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.resources.aws.foundation.roles import allow
from flyte_fleet.resources.aws.foundation.scope import Scope

_LAUNCH = ("ec2:RunInstances", "ec2:CreateFleet")
_CREATE = (*_LAUNCH, "ec2:CreateLaunchTemplate")
# The kinds of EC2 resources that a launch names, and those that it creates.
_USED = ("security-group", "subnet", "capacity-reservation", "placement-group")
_CREATED = ("fleet", "instance", "volume", "network-interface", "launch-template", "spot-instances-request")
# AWS has no way to limit these to some resources.
_DESCRIBED = (
    *("CapacityReservations", "Images", "Instances", "InstanceStatus", "InstanceTypeOfferings", "InstanceTypes"),
    *("LaunchTemplates", "PlacementGroups", "SecurityGroups", "SpotPriceHistory", "Subnets"),
)
_CLUSTER_TAG = "eks:eks-cluster-name"
_SPOT = "spot.amazonaws.com"


def controller_statements(
    scope: Scope, cluster: pulumi.Input[str], node_role: pulumi.Input[str], queue: pulumi.Input[str]
) -> list[Json]:
    """Return the statements of the controller's policy. The last three arguments are ARNs."""
    in_region = {"StringEquals": {"aws:RequestedRegion": scope.region}}
    to_ec2 = {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}
    return [
        *_instances(scope),
        *_instance_profiles(scope),
        allow(["iam:PassRole"], node_role, Condition=to_ec2),
        allow(["eks:DescribeCluster"], cluster),
        allow(["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"], queue),
        allow([f"ec2:Describe{kind}" for kind in _DESCRIBED], "*", Condition=in_region),
        allow(["ssm:GetParameter"], f"{scope.arn_prefix}:ssm:{scope.region}::parameter/aws/service/*"),
        allow(["pricing:GetProducts", "iam:ListInstanceProfiles"], "*"),
        # An account has one role for spot, so no stack can own it. With this right, EC2 creates it if it is missing.
        allow(
            ["iam:CreateServiceLinkedRole"],
            f"{scope.arn_prefix}:iam::*:role/aws-service-role/{_SPOT}/AWSServiceRoleForEC2Spot",
            Condition={"StringEquals": {"iam:AWSServiceName": _SPOT}},
        ),
    ]


def _instances(scope: Scope) -> list[Json]:
    name = scope.settings.cluster_name

    def arns(*kinds: str, account: str = "*") -> list[str]:
        return [f"{scope.arn_prefix}:ec2:{scope.region}:{account}:{kind}/*" for kind in kinds]

    owner, maker = {f"kubernetes.io/cluster/{name}": "owned"}, "karpenter.sh/nodepool"
    is_own = _tagged("Resource", owner, maker)
    will_be_own = _tagged("Request", owner | {_CLUSTER_TAG: name}, maker)
    while_creating = {"StringEquals": {"ec2:CreateAction": [action.removeprefix("ec2:") for action in _CREATE]}}
    only_names = {
        "StringEqualsIfExists": {f"aws:RequestTag/{_CLUSTER_TAG}": name},
        "ForAllValues:StringEquals": {"aws:TagKeys": [_CLUSTER_TAG, "karpenter.sh/nodeclaim", "Name"]},
    }
    return [
        allow(_LAUNCH, [*arns("image", "snapshot", account=""), *arns(*_USED)]),
        allow(_LAUNCH, arns("launch-template"), Condition=is_own),
        allow(_CREATE, arns(*_CREATED), Condition=will_be_own),
        allow(["ec2:CreateTags"], arns(*_CREATED), Condition=_both(will_be_own, while_creating)),
        allow(["ec2:CreateTags"], arns("instance"), Condition=_both(is_own, only_names)),
        allow(
            ["ec2:TerminateInstances", "ec2:DeleteLaunchTemplate"],
            arns("instance", "launch-template"),
            Condition=is_own,
        ),
    ]


def _instance_profiles(scope: Scope) -> list[Json]:
    name, profiles = scope.settings.cluster_name, f"{scope.arn_prefix}:iam::*:instance-profile/*"
    owner = {f"kubernetes.io/cluster/{name}": "owned", "topology.kubernetes.io/region": scope.region}
    maker = "karpenter.k8s.aws/ec2nodeclass"
    is_own = _tagged("Resource", owner, maker)
    will_be_own = _tagged("Request", owner | {_CLUSTER_TAG: name}, maker)
    edits = ["iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"]
    return [
        allow(["iam:CreateInstanceProfile"], profiles, Condition=will_be_own),
        allow(["iam:TagInstanceProfile"], profiles, Condition=_both(is_own, will_be_own)),
        allow(edits, profiles, Condition=is_own),
        allow(["iam:GetInstanceProfile"], profiles),
    ]


def _tagged(holder: str, tags: dict[str, str], any_value: str) -> Json:
    """Return the condition that the `Resource` or the `Request` has these tags, and one more with any value."""
    return {
        "StringEquals": {f"aws:{holder}Tag/{key}": value for key, value in tags.items()},
        "StringLike": {f"aws:{holder}Tag/{any_value}": "*"},
    }


def _both(first: Json, second: Json) -> Json:
    return {test: first.get(test, {}) | second.get(test, {}) for test in first | second}
