"""Microsoft Entra Workload ID, on AKS."""

from __future__ import annotations

from flyte_fleet.clouds.identity import WorkloadIdentity

IDENTITY = WorkloadIdentity(
    annotation="azure.workload.identity/client-id",
    noun="a managed identity's client id",
    pattern=r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    example="00000000-0000-0000-0000-000000000000",
    storage_provider="azure",
    pod_labels={"azure.workload.identity/use": "true"},
)
