"""IAM roles for service accounts, on EKS."""

from __future__ import annotations

from flyte_fleet.clouds.identity import WorkloadIdentity

IDENTITY = WorkloadIdentity(
    annotation="eks.amazonaws.com/role-arn",
    noun="an IAM role's ARN",
    pattern=r"arn:aws[a-z-]*:iam::[0-9]+:role/[\w+=,.@/-]+",
    example="arn:aws:iam::111122223333:role/NAME",
    storage_provider="s3",
)
