"""IAM roles, for AWS's services and for the cluster's service accounts."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pulumi
from pulumi_aws import eks, iam

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.resources.aws.foundation.scope import Scope

_AUDIENCE = "sts.amazonaws.com"


class Role(NamedTuple):
    arn: pulumi.Output[str]
    # Whatever uses the role has to depend on these, or it would start without its rights and lose them too early.
    grants: Sequence[pulumi.Resource]


def policy(*statements: Json) -> pulumi.Output[str]:
    """Return a policy document. The statements may hold Outputs."""
    return pulumi.Output.json_dumps({"Version": "2012-10-17", "Statement": list(statements)})


def allow(actions: Sequence[str], resource: pulumi.Input[str] | Sequence[str], **more: object) -> Json:
    return {"Effect": "Allow", "Action": list(actions), "Resource": resource, **more}


def create_role(
    scope: Scope, part: str, trust: pulumi.Input[str], managed: Sequence[str] = (), statements: Sequence[Json] = ()
) -> Role:
    """Register a role with these of AWS's managed policies, and with a policy of its own if there are statements."""
    role = iam.Role(
        scope.title(part),
        # Role names are shared by all the regions and stacks of an account, so the provider completes this one.
        name_prefix=f"flyte-{part}-",
        assume_role_policy=trust,
        tags=scope.tags(part),
        opts=scope.child(),
    )
    grants: list[pulumi.Resource] = [
        iam.RolePolicyAttachment(
            scope.title(f"{part}-{name}"),
            role=role.id,
            policy_arn=f"{scope.arn_prefix}:iam::aws:policy/{name}",
            opts=scope.child(),
        )
        for name in managed
    ]
    if statements:
        grants.append(iam.RolePolicy(scope.title(part), role=role.id, policy=policy(*statements), opts=scope.child()))
    return Role(role.arn, grants)


def trust_service(service: str) -> str:
    """Return the trust policy for one of AWS's services, such as `eks`."""
    statement = {"Effect": "Allow", "Principal": {"Service": f"{service}.amazonaws.com"}, "Action": "sts:AssumeRole"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


class AccountTrust:
    """Lets the cluster's service accounts assume roles. Pod Identity would need an entry for each future namespace."""

    def __init__(self, scope: Scope, cluster: eks.Cluster) -> None:
        self._issuer = cluster.identities.apply(lambda found: str(dig(found, 0, "oidcs", 0, "issuer") or ""))
        self._provider = iam.OpenIdConnectProvider(
            scope.title("accounts"),
            url=self._issuer,
            client_id_lists=[_AUDIENCE],
            tags=scope.tags("accounts"),
            opts=scope.child(),
        )

    def of(self, *subjects: str) -> pulumi.Output[str]:
        """Return the trust policy for accounts that are each written as `system:serviceaccount:NAMESPACE:NAME`."""

        def conditions(issuer: str) -> Mapping[str, Json]:
            host = issuer.removeprefix("https://")
            tests: dict[str, Json] = {"StringEquals": {f"{host}:aud": _AUDIENCE}}
            test = "StringLike" if any("*" in subject for subject in subjects) else "StringEquals"
            tests.setdefault(test, {})[f"{host}:sub"] = list(subjects)
            return tests

        return policy(
            {
                "Effect": "Allow",
                "Principal": {"Federated": self._provider.arn},
                "Action": "sts:AssumeRoleWithWebIdentity",
                "Condition": self._issuer.apply(conditions),
            }
        )
