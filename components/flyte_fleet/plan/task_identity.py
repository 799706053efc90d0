"""`flyte.task_identity`: the tasks' Kubernetes accounts, and what else a task needs to use that identity."""

from __future__ import annotations

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import fault
from flyte_fleet.flyte.chart import EXTRA_RULES, MULTICONTAINER, RESOURCE_TEMPLATES
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import COMPONENTS, INLINE, INLINE_K8S
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.plan.overlay_builder import OverlayBuilder, as_list_of_maps
from flyte_fleet.spec.fields import Deferred, DeferredText

# The account of Flyte 2's tasks, unless the user names one. They share a namespace with Flyte's own pods.
TASK_ACCOUNT = "flyte-tasks"

# Flyte 1 applies its templates in the order of their names: the namespace first, and the annotation after the user's.
_NAMESPACE_FILE = "000-flyte-fleet-namespace.yaml"
_ACCOUNT_FILE = "zzz-flyte-fleet-account-{}.yaml"
EACH_NAMESPACE = "{{ namespace }}"
_NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": EACH_NAMESPACE}}
# Chart 1.13.0 lacks this rule.
_ACCOUNT_RULE = {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["create", "get", "patch"]}
_MANAGER_OFF = (COMPONENTS, "admin", "disableClusterResourceManager")
_EXTERNAL_TEMPLATES = ("clusterResourceTemplates", "externalConfigMap")
# With either of these values set, Flyte 1 applies none of the inline templates.
TEMPLATES_OFF = (_MANAGER_OFF, _EXTERNAL_TEMPLATES)


def add_task_identity(overlay: OverlayBuilder) -> tuple[Json, ...]:
    """Add the identity's values to the overlay, and return the ServiceAccounts that the release does not make."""
    declaration = overlay.declaration
    identity = declaration.spec.flyte.task_identity
    if identity is None:
        return ()
    workload_identity = declaration.platform.identity
    _add_labels(overlay, dict(workload_identity.pod_labels))
    _add_storage_access(overlay)
    names = named_accounts(overlay)
    if declaration.flyte_version.major == 1:
        _add_templates(overlay, names or ["default"], workload_identity.annotation, identity)
        return ()
    names = names or [TASK_ACCOUNT]
    if not overlay.chart.setting(*overlay.chart.task_account_key):
        overlay.claim((*INLINE, *overlay.chart.task_account_key), names[0])
    if (server := overlay.chart.server_account) in names:
        message = f"tasks run as {server}, the account of Flyte's server, so this would replace the server's identity"
        fix = "Name another account for tasks, or remove flyte.task_identity and set serviceAccount.annotations."
        overlay.faults.append(fault(declaration.source.where("flyte", "task_identity"), message, fix))
    return tuple(
        _account(name, declaration.spec.flyte.namespace, {workload_identity.annotation: identity}) for name in names
    )


def named_accounts(overlay: OverlayBuilder) -> list[str]:
    """Return the accounts that the user names for tasks, in Flyte's config and in `flyte.pod_template`."""
    declaration, key = overlay.declaration, overlay.chart.task_account_key
    in_template = dig(declaration.spec.flyte.pod_template, "serviceAccountName")
    names = []
    for name, where in (
        (overlay.chart.setting(*key), overlay.where((*INLINE, *key))),
        (in_template, declaration.source.where("flyte", "pod_template", "serviceAccountName")),
    ):
        if not name:
            continue
        if not isinstance(name, str) or is_unknown(name) or any(map(dns_label_problem, name.split("."))):
            message = "flyte.task_identity makes this account, and cannot read a service account's name here"
            overlay.faults.append(fault(where, message, f"Write a plain name, such as {TASK_ACCOUNT}, or remove it."))
        elif name not in names:
            names.append(name)
    return names


def _account(name: str, namespace: str, annotations: Json) -> Json:
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


def add_namespace_template(overlay: OverlayBuilder) -> None:
    """Add a template for the namespace unless the user has one, since any inline template replaces the chart's own."""
    theirs = (made for file, made in overlay.chart.resource_templates.items() if file != _NAMESPACE_FILE)
    if not any(dig(made, "kind") == "Namespace" for made in theirs):
        overlay.claim((*RESOURCE_TEMPLATES, _NAMESPACE_FILE), dump(_NAMESPACE))


def _add_templates(overlay: OverlayBuilder, names: list[str], annotation: str, identity: str | Deferred) -> None:
    """Add the templates from which Flyte 1's server creates the accounts in each project's namespace."""
    for path in TEMPLATES_OFF:
        if overlay.chart.value(*path):
            message = "with this set Flyte does not apply the template that makes flyte.task_identity's account"
            fix = "Remove it, or remove flyte.task_identity and annotate the account in each task namespace yourself."
            overlay.faults.append(fault(overlay.where(path), message, fix))
    own_files = {_NAMESPACE_FILE, *map(_ACCOUNT_FILE.format, names)}
    theirs = {file: made for file, made in overlay.chart.resource_templates.items() if file not in own_files}
    add_namespace_template(overlay)
    for file, made in theirs.items():
        is_same_account = dig(made, "kind") == "ServiceAccount" and dig(made, "metadata", "name") in names
        if is_same_account and dig(made, "metadata", "annotations", annotation) not in (None, identity):
            message = f"this template sets {annotation} on the tasks' account, and so does flyte.task_identity"
            fix = "Remove that annotation from the template, or remove flyte.task_identity."
            overlay.faults.append(fault(overlay.where((*RESOURCE_TEMPLATES, file)), message, fix))
    for name in names:
        before, _, after = dump(_account(name, EACH_NAMESPACE, {annotation: MASK})).partition(MASK)
        text = f"{before}{identity}{after}" if isinstance(identity, str) else DeferredText((before, identity, after))
        overlay.claim((*RESOURCE_TEMPLATES, _ACCOUNT_FILE.format(name)), text)
    overlay.extend_list(EXTRA_RULES, [_ACCOUNT_RULE])


def _add_labels(overlay: OverlayBuilder, ours: Json) -> None:
    if not ours:
        return
    path, theirs = (*INLINE_K8S, "default-labels"), overlay.users_map("default-labels")
    for key, value in ours.items():
        if str(theirs.get(key, value)).lower() != value:
            overlay.clash(path, f'flyte.task_identity needs the label {key}: "{value}"', "Remove that entry.")
    overlay.claim(path, as_list_of_maps(theirs | ours))


def _add_storage_access(overlay: OverlayBuilder) -> None:
    """Fill in what follows from the user's storage values. Whatever the user has set stays."""
    chart = overlay.chart
    if (
        overlay.declaration.foundation is None
        and chart.has_two_buckets
        and chart.setting(*MULTICONTAINER[len(INLINE) :]) is None
    ):
        overlay.claim(MULTICONTAINER, True)
    path = (*INLINE_K8S, "default-env-vars")
    # A secret list cannot be repeated in the overlay. The check says what to add to it.
    if dig(overlay.declaration.masked_secrets.data, *path) is not None:
        return
    theirs = overlay.users_map("default-env-vars")
    if theirs or chart.storage_variables:
        overlay.claim(path, as_list_of_maps(chart.server_variables | chart.storage_variables | theirs))
