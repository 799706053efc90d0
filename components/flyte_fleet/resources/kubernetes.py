"""The Kubernetes objects that the fleet creates outside the Helm release."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.deferred import as_input

# These versions serve the same object, so a cluster upgrade must not replace it.
_ADMISSION_VERSIONS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1alpha1", "v1beta1", "v1"))


def ensure_namespace(prefix: str, namespace: str, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    """Create the namespace if it is missing. A server-side patch does that without ever owning or deleting it."""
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
    """Register a resource for each object. Each waits for the objects of the kinds listed before its own."""
    made: list[pulumi.Resource] = []
    earlier: list[pulumi.Resource] = []
    for position, manifest in enumerate(manifests):
        kind, version, metadata = manifest["kind"], manifest["apiVersion"], manifest["metadata"]
        if position and kind != manifests[position - 1]["kind"]:
            earlier = list(made)
        others = [other for other in _ADMISSION_VERSIONS if other != version and kind.startswith("MutatingAdmission")]
        own = pulumi.ResourceOptions(
            depends_on=earlier, aliases=[pulumi.Alias(type_=type_token(other, kind)) for other in others]
        )
        # A resource is named after its object, so that it never moves from one object to another.
        name = "/".join(filter(None, (prefix, metadata.get("namespace"), metadata["name"])))
        # The SDK's own classes would rename keys in the user's pod spec, and are slow to import.
        made.append(pulumi.CustomResource(type_token(version, kind), name, manifest, opts.merge(own)))
    return made


def type_token(api_version: str, kind: str) -> str:
    return f"kubernetes:{api_version if '/' in api_version else f'core/{api_version}'}:{kind}"


class DevicePlugin(pulumi.ComponentResource):
    """NVIDIA's device plugin, for the pools on which the cloud does not run one."""

    def __init__(self, name: str, plan: Plan, children: pulumi.ResourceOptions, opts: pulumi.ResourceOptions) -> None:
        super().__init__("flyte-fleet:index:DevicePlugin", name, None, opts)
        apply_manifests(name, plan.device_plugin, children.merge(pulumi.ResourceOptions(parent=self)))
        self.register_outputs({})
