"""How each cloud gives a pod an identity, and what its object store is called in Flyte's chart."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from flyte_fleet.hardware.machine import Cloud


@dataclass(frozen=True)
class WorkloadIdentity:
    # The annotation of a Kubernetes service account that names the identity.
    annotation: str
    # What such an identity is called, its form, and one to show.
    noun: str
    pattern: str
    example: str
    # The value of `configuration.storage.provider` for the cloud's own object store.
    storage_provider: str
    # The cloud gives the identity only to pods with these labels.
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    # What the cloud also takes as the identity of nodes.
    node_aliases: tuple[str, ...] = ()

    def is_well_formed(self, identity: str) -> bool:
        return re.fullmatch(self.pattern, identity, re.ASCII) is not None


IDENTITIES: dict[Cloud, WorkloadIdentity] = {
    "aws": WorkloadIdentity(
        annotation="eks.amazonaws.com/role-arn",
        noun="an IAM role's ARN",
        pattern=r"arn:aws[a-z-]*:iam::[0-9]+:role/[\w+=,.@/-]+",
        example="arn:aws:iam::111122223333:role/NAME",
        storage_provider="s3",
    ),
    "gcp": WorkloadIdentity(
        annotation="iam.gke.io/gcp-service-account",
        noun="a Google service account's email address",
        pattern=r"[\w.-]+@[\w.-]+\.gserviceaccount\.com",
        example="NAME@PROJECT.iam.gserviceaccount.com",
        storage_provider="gcs",
        node_aliases=("default",),
    ),
    "azure": WorkloadIdentity(
        annotation="azure.workload.identity/client-id",
        noun="a managed identity's client id",
        pattern=r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        example="00000000-0000-0000-0000-000000000000",
        storage_provider="azure",
        pod_labels={"azure.workload.identity/use": "true"},
    ),
}
