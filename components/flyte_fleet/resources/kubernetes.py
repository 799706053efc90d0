"""The way into the cluster, and the objects that stand beside the release."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi
import pulumi_kubernetes

from flyte_fleet.documents.document import Json
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.cloud import CloudResources
from flyte_fleet.resources.deferred import as_input, provider_path, when_known
from flyte_fleet.spec.declaration import Declaration

# One object, whichever of these the cluster's version serves.
_ADMISSION_VERSIONS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1alpha1", "v1beta1", "v1"))


def needs_cloud_record(declaration: Declaration) -> bool:
    return declaration.spec.cluster.context is None and declaration.spec.cluster.kubeconfig is None


def cluster_provider(
    name: str, declaration: Declaration, cloud: CloudResources | None, lookup: pulumi.InvokeOutputOptions
) -> pulumi_kubernetes.Provider:
    cluster = declaration.spec.cluster
    kubeconfig = as_input(cluster.kubeconfig)
    if cloud and needs_cloud_record(declaration):
        kubeconfig = cloud.kubeconfig(lookup)
    if isinstance(kubeconfig, str) and "\n" not in kubeconfig and not kubeconfig.lstrip().startswith("{"):
        kubeconfig = provider_path(declaration.root, kubeconfig)
    elif kubeconfig is not None:
        kubeconfig = pulumi.Output.secret(kubeconfig)
    args = pulumi_kubernetes.ProviderArgs(
        # The SDK takes None for $KUBECONFIG, as one path. Given no text, the provider reads it as kubectl does.
        kubeconfig="" if kubeconfig is None else kubeconfig,
        context=as_input(cluster.context),
        # Otherwise a new address or credential counts as a new cluster, and every object is replaced.
        cluster_identifier=_identifier(declaration),
        enable_server_side_apply=True,
        enable_config_map_mutable=True,
        # With upserts, a renamed resource would take over its old object and then delete it.
        upsert_existing_objects=False,
    )
    return pulumi_kubernetes.Provider(name, args, pulumi.ResourceOptions(parent=lookup.parent))


def _identifier(declaration: Declaration) -> pulumi.Input[str]:
    cluster, cloud = declaration.spec.cluster, declaration.platform.cloud
    scope = cluster.resource_group if cloud == "azure" else cluster.location
    if cloud == "aws" and scope is None:
        scope = pulumi.Config("aws").get("region")
    return when_known([cloud, scope or "", cluster.name], "/".join)


def ensure_namespace(prefix: str, namespace: str, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    """A server-side patch creates a namespace that is missing, accepts one that is there, and owns neither."""
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    opts = opts.merge(pulumi.ResourceOptions(retain_on_delete=True))
    return pulumi.CustomResource("kubernetes:core/v1:NamespacePatch", f"{prefix}-{namespace}", manifest, opts)


def ensure_accounts(prefix: str, accounts: Sequence[Json], opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """Create or patch each ServiceAccount. None is ever deleted, since it may be the user's own."""
    opts = opts.merge(pulumi.ResourceOptions(retain_on_delete=True))
    # Without force, an account that already has another identity would stop the update with a field conflict.
    force = {"metadata": {"annotations": {"pulumi.com/patchForce": "true"}}}
    return [
        pulumi.CustomResource(
            "kubernetes:core/v1:ServiceAccountPatch",
            f"{prefix}/{account['metadata']['namespace']}/{account['metadata']['name']}",
            as_input(merge_values(account, force)),
            opts,
        )
        for account in accounts
    ]


def apply_manifests(prefix: str, manifests: Sequence[Json], opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """One resource for each object, after those of the kinds listed before it."""
    made: list[pulumi.Resource] = []
    earlier: list[pulumi.Resource] = []
    for position, manifest in enumerate(manifests):
        kind, version, metadata = manifest["kind"], manifest["apiVersion"], manifest["metadata"]
        if position and kind != manifests[position - 1]["kind"]:
            earlier = list(made)
        others = [other for other in _ADMISSION_VERSIONS if other != version and version in _ADMISSION_VERSIONS]
        own = pulumi.ResourceOptions(
            depends_on=earlier, aliases=[pulumi.Alias(type_=_token(other, kind)) for other in others]
        )
        # Named after the object, so that no resource ever moves from one object to another.
        name = "/".join(filter(None, (prefix, metadata.get("namespace"), metadata["name"])))
        # Not the SDK's classes, which would rename keys in the user's pod spec and are slow to import.
        made.append(pulumi.CustomResource(_token(version, kind), name, manifest, opts.merge(own)))
    return made


def _token(api_version: str, kind: str) -> str:
    return f"kubernetes:{api_version if '/' in api_version else f'core/{api_version}'}:{kind}"


class DevicePlugin(pulumi.ComponentResource):
    """NVIDIA's device plugin, where the cloud brings none."""

    def __init__(self, name: str, plan: Plan, children: pulumi.ResourceOptions, opts: pulumi.ResourceOptions) -> None:
        super().__init__("flyte-fleet:index:DevicePlugin", name, None, opts)
        apply_manifests(name, plan.device_plugin, children.merge(pulumi.ResourceOptions(parent=self)))
        self.register_outputs({})
