"""The Helm values that follow from a foundation: its database, its bucket and the server's identity."""

from __future__ import annotations

from flyte_fleet.clouds.foundation import DATABASE_NAME, DATABASE_USER
from flyte_fleet.documents.document import Json, dig, nested
from flyte_fleet.documents.dump import dump
from flyte_fleet.findings import fault
from flyte_fleet.flyte.chart import EXTRA_RULES, RESOURCE_TEMPLATES, STORAGE, Chart, database_key
from flyte_fleet.flyte.values import COMPONENTS, INLINE
from flyte_fleet.plan.overlay_builder import OverlayBuilder
from flyte_fleet.plan.task_identity import TASK_ACCOUNT, named_accounts
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import DeferredText

_POSTGRES_PORT = 5432
# Without requests, the server would be the first pod that a node under pressure evicts.
_SERVER_RESOURCES = {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"memory": "4Gi"}}
# Flyte applies its templates in the order of their names, and this one needs the namespace.
_POLICY_FILE = "zzz-flyte-fleet-network-policy.yaml"
_POLICY_RULE = {
    "apiGroups": ["networking.k8s.io"],
    "resources": ["networkpolicies"],
    "verbs": ["create", "get", "patch"],
}


def add_foundation_values(overlay: OverlayBuilder) -> None:
    """Add the foundation's values to the overlay, and record an error for each that the user sets too."""
    declaration, chart = overlay.declaration, overlay.chart
    if declaration.foundation is None:
        return
    owned = _database(declaration, chart) | _storage(declaration) | _server_identity(declaration)
    # Each of these would send Flyte to another database or bucket than the foundation's.
    rivals = [(*chart.database_key, key) for key in ("password", "passwordPath")]
    rivals += [(*INLINE, "database", "postgres"), (*INLINE, "storage", "stow"), (*INLINE, "storage", "container")]
    for path in (*owned, *rivals):
        overlay.faults += overlay.ancestor_faults(chart.values, path)
        if dig(chart.values, *path) not in (None, {}):
            message = f"{'.'.join(path)} comes from the foundation, so it cannot be set too"
            overlay.faults.append(fault(overlay.where(path), message, "Remove it."))
    if not chart.makes_server_account:
        message = "the foundation gives the server its identity through the service account that the chart creates"
        overlay.faults.append(fault(overlay.where(("serviceAccount", "create")), message, "Remove it."))
    for path, value in owned.items():
        overlay.put(path, value)
    if not chart.value("deployment", "resources"):
        overlay.put(("deployment", "resources"), _SERVER_RESOURCES)
    # Every namespace has an account named `default`, so a cloud role that trusts that name would trust every pod.
    if not named_accounts(overlay):
        overlay.claim((*INLINE, *chart.task_account_key), TASK_ACCOUNT)
    policy = declaration.platform.foundation.task_network_policy(declaration.foundation)
    if policy and declaration.flyte_version.major == 1:
        _add_policy_template(overlay, policy)
    overlay.read_own_values()


def database_password(declaration: Declaration) -> Json:
    """Return the values that hold the foundation's password. They go to the release, and never into the overlay."""
    if declaration.foundation is None:
        return {}
    key = database_key(declaration.flyte_version)
    return nested((*key, "password"), declaration.supplies("database_password"))


def _add_policy_template(overlay: OverlayBuilder, spec: Json) -> None:
    """Let Flyte 1's server create the NetworkPolicy in each project's namespaces, which Pulumi may not know of."""
    metadata = {"name": "flyte-fleet-tasks", "namespace": "{{ namespace }}"}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
    overlay.claim((*RESOURCE_TEMPLATES, _POLICY_FILE), dump(policy))
    overlay.extend_list(EXTRA_RULES, [_POLICY_RULE])


def _database(declaration: Declaration, chart: Chart) -> dict[tuple[str, ...], object]:
    connection = {
        "host": declaration.supplies("database_host"),
        "port": _POSTGRES_PORT,
        "dbname": DATABASE_NAME,
        "username": DATABASE_USER,
        "options": "sslmode=require",
    }
    return {(*chart.database_key, key): value for key, value in connection.items()}


def _storage(declaration: Declaration) -> dict[tuple[str, ...], object]:
    assert declaration.foundation
    platform, bucket = declaration.platform, declaration.supplies("bucket")
    values: dict[tuple[str, ...], object] = {
        (*STORAGE, "provider"): platform.identity.storage_provider,
        (*STORAGE, "metadataContainer"): bucket,
    }
    for provider, config in platform.foundation.storage_config(declaration.foundation, declaration.supplies).items():
        values |= {(*STORAGE, "providerConfig", provider, key): value for key, value in config.items()}
    if declaration.flyte_version.major == 1:
        return values | {(*STORAGE, "userDataContainer"): bucket}
    prefix = DeferredText((f"{platform.foundation.bucket_scheme}://", bucket))
    return values | {(COMPONENTS, "runs", "storagePrefix"): prefix}


def _server_identity(declaration: Declaration) -> dict[tuple[str, ...], object]:
    identity = declaration.platform.identity
    values: dict[tuple[str, ...], object] = {
        ("serviceAccount", "annotations", identity.annotation): declaration.supplies("server_identity")
    }
    return values | {("deployment", "podLabels", key): value for key, value in identity.pod_labels.items()}
