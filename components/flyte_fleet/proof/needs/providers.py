"""The storage providers of Flyte's chart, with the settings and environment variables of each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flyte_fleet.clouds.identity import WorkloadIdentity
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.flyte.chart import STORAGE


@dataclass(frozen=True)
class StorageProvider:
    """One value of `configuration.storage.provider`. A setting is a key in its block under `providerConfig`."""

    name: str
    # The scheme of a bucket's URL.
    scheme: str
    # The provider's clients take credentials from variables whose names contain one of these.
    credential_variables: tuple[str, ...]
    # The variables from which both Flyte SDKs read an access key.
    key_variables: tuple[str, ...] = ()
    # The setting that makes the server use an access key, and the value that does so. None means any value.
    key_switch: tuple[str, str | None] = ("key", None)
    # The parts of that access key. Helm needs one setting from each group.
    key_settings: tuple[tuple[str, ...], ...] = ()
    # The variable that tells tasks the `endpoint` setting, where the provider has one.
    endpoint_variable: str | None = None
    # Other variables that tasks need, each with the setting whose value it must have.
    task_variables: Mapping[str, str] = field(default_factory=dict)
    # The settings that the user must replace, each with the chart's placeholder.
    placeholders: Mapping[str, str] = field(default_factory=dict)
    # The chart's defaults that work as they are.
    defaults: Mapping[str, object] = field(default_factory=dict)
    # Changing one of these settings points Flyte at other data. Each has what it counts as when unset.
    location_settings: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def path(self) -> tuple[str, ...]:
        """The path of the provider's settings in the Helm values."""
        return (*STORAGE, "providerConfig", self.name)

    @property
    def identity(self) -> WorkloadIdentity:
        """The kind of workload identity that can open this provider's buckets."""
        return next(each.identity for each in PLATFORMS.values() if each.identity.storage_provider == self.name)


DEFAULT_PROVIDER = StorageProvider(
    name="s3",
    scheme="s3",
    credential_variables=(
        "AWS_ACCESS_KEY_ID",
        "AWS_ROLE_ARN",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_CONTAINER_CREDENTIALS",
    ),
    key_variables=("FLYTE_AWS_ACCESS_KEY_ID", "FLYTE_AWS_SECRET_ACCESS_KEY"),
    key_switch=("authType", "accesskey"),
    key_settings=(("accessKey",), ("secretKey", "secretKeyPath")),
    endpoint_variable="FLYTE_AWS_ENDPOINT",
    defaults={"region": "us-east-1", "authType": "iam", "disableSSL": False, "v2Signing": False},
    location_settings={"endpoint": ""},
)
PROVIDERS = {
    provider.name: provider
    for provider in (
        DEFAULT_PROVIDER,
        StorageProvider(
            name="gcs",
            scheme="gs",
            credential_variables=("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT"),
            placeholders={"project": "my-organization-gcp-project"},
        ),
        StorageProvider(
            name="azure",
            scheme="abfs",
            credential_variables=(
                "AZURE_STORAGE_ACCOUNT_KEY",
                "AZURE_STORAGE_SAS",
                "AZURE_STORAGE_CONNECTION_STRING",
                "CLIENT_ID",
            ),
            key_variables=("AZURE_STORAGE_ACCOUNT_KEY",),
            task_variables={"AZURE_STORAGE_ACCOUNT_NAME": "account"},
            placeholders={"account": "storage-account-name"},
            location_settings={"account": None},
        ),
    )
}
