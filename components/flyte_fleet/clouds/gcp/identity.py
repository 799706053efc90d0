"""Workload Identity Federation for GKE."""

from __future__ import annotations

from flyte_fleet.clouds.identity import WorkloadIdentity

IDENTITY = WorkloadIdentity(
    annotation="iam.gke.io/gcp-service-account",
    noun="a Google service account's email address",
    pattern=r"[\w.-]+@[\w.-]+\.gserviceaccount\.com",
    example="NAME@PROJECT.iam.gserviceaccount.com",
    storage_provider="gcs",
    node_aliases=("default",),
)
