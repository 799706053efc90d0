"""The Helm values that the fleet owns, laid over the user's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet import keys
from flyte_fleet.clouds.karpenter import DO_NOT_DISRUPT
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Finding, fault, raise_faults
from flyte_fleet.flyte.config import BUILT_IN_ANNOTATIONS
from flyte_fleet.flyte.sdk import BUILT_IN_DEVICES, sent_spellings
from flyte_fleet.flyte.values import (
    INLINE_K8S,
    INLINE_LIMITS,
    TASK_NAMESPACE,
    external_config_key,
)
from flyte_fleet.hardware.cards import CARDS
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED
from flyte_fleet.plan.claim_values import add_claim_templates
from flyte_fleet.plan.foundation_values import add_foundation_values
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.overlay_builder import OverlayBuilder, appended, as_list_of_maps
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.plugin_values import add_plugins
from flyte_fleet.plan.projects import add_projects
from flyte_fleet.plan.routes import exclusions, has_karpenter_nodes, preferences
from flyte_fleet.plan.task_identity import add_task_identity
from flyte_fleet.plan.templates import DEFAULT_TEMPLATE
from flyte_fleet.plan.tolerations import TolerationLists, manifests_of
from flyte_fleet.spec.declaration import Declaration

_PLACEMENT_OPTIONS = (
    "accelerator-devices",
    "default-affinity",
    "default-node-selector",
    "default-pod-template-name",
    "default-tolerations",
    "gpu-device-node-label",
    "gpu-partition-size-node-label",
    "interruptible-tolerations",
    "resource-tolerations",
)
_OWNED = (
    *((*INLINE_K8S, option) for option in _PLACEMENT_OPTIONS),
    *((*INLINE_LIMITS, name) for name in ("cpu", "memory", "gpu")),
)


def build_overlay(
    pools: Sequence[PlannedPool], lists: TolerationLists, user: Json, declaration: Declaration
) -> tuple[Json, tuple[Json, ...]]:
    """Return the fleet's values, and the service accounts that they name and the release does not make.

    Raises FleetError where the user's values clash with the fleet's.
    """
    overlay = _Overlay(user, declaration)
    raise_faults(overlay.shape_faults())
    overlay.append_tolerations("default-tolerations", manifests_of(lists.every_task))
    overlay.append_tolerations("interruptible-tolerations", manifests_of(lists.interruptible))
    overlay.append_gpu_tolerations(manifests_of(lists.gpu))
    overlay.set_node_selector({keys.ROLE: keys.ROLE_TAINT.value} if holds_all_tasks(pools) else {})
    overlay.append_preferences(preferences(pools, declaration))
    overlay.require_of_nodes(exclusions(pools, declaration))
    if has_karpenter_nodes(pools, declaration):
        overlay.protect_from_karpenter()
    accelerator_key, partition_key = gpu_keys(declaration)
    fix = "Remove it. If your nodes already have such a label, name it in cluster.accelerator_label."
    overlay.set((*INLINE_K8S, "gpu-device-node-label"), accelerator_key, fix)
    overlay.set((*INLINE_K8S, "gpu-partition-size-node-label"), partition_key, "Remove it.")
    overlay.require((*INLINE_K8S, "gpu-resource-name"), GPU, "Remove it: the fleet's pools advertise no other GPU.")
    if declaration.spec.flyte.pod_template:
        fix = "Remove it: flyte.pod_template becomes the default template."
        overlay.set((*INLINE_K8S, "default-pod-template-name"), DEFAULT_TEMPLATE, fix)
    if declaration.flyte_version.major == 1:
        overlay.lift_limits()
    else:
        overlay.map_devices(_devices(pools, accelerator_key))
        overlay.set(TASK_NAMESPACE, declaration.spec.flyte.namespace, "Remove it: tasks run in flyte.namespace.")
    add_projects(overlay)
    add_foundation_values(overlay)
    accounts = add_task_identity(overlay)
    add_claim_templates(overlay, pools)
    add_plugins(overlay)
    raise_faults(overlay.faults)
    return overlay.values, accounts


def holds_all_tasks(pools: Sequence[PlannedPool]) -> bool:
    """Return whether every task can be confined to the fleet's pools and still have somewhere to run."""
    return all(pool.labels.get(keys.ROLE) == keys.ROLE_TAINT.value for pool in pools) and any(
        not (traits.gpus or traits.opt_in or traits.interruptible_only or traits.closed)
        for traits in (pool.traits for pool in pools)
    )


def _devices(pools: Sequence[PlannedPool], accelerator_key: str) -> dict[str, str]:
    """Return Flyte 2's table from the name that an SDK sends to the value of the node's label."""
    table: dict[str, str] = {}
    # The pools that the fleet creates come last, so their labels take precedence.
    for pool in sorted(pools, key=lambda pool: not pool.traits.read_only):
        label = pool.nodes[0].labels.get(accelerator_key)
        if pool.traits.accelerator and label and not pool.traits.time_slices:
            table |= {sent.upper(): label for sent in sent_spellings(pool.traits.accelerator)}
    return table


class _Overlay(OverlayBuilder):
    def shape_faults(self) -> Iterator[Finding]:
        """Yield each error in the user's values that prevents the fleet from setting its keys at all."""
        if path := external_config_key(self.chart.values):
            message = "with this set the chart renders no config, so the fleet's placement would never reach Flyte"
            yield fault(self.where(path), message, "Use configuration.inlineConfigMap or inlineSecretRef instead.")
        for owned in (*_OWNED, TASK_NAMESPACE):
            yield from self.ownership_faults(owned)

    def append_tolerations(self, option: str, ours: list[Json]) -> None:
        if joined := appended(dig(self.user, *INLINE_K8S, option), ours):
            self.put((*INLINE_K8S, option), joined)

    def append_gpu_tolerations(self, ours: list[Json]) -> None:
        by_resource: Json = {GPU: []} | self.users_map("resource-tolerations")
        joined = {name: appended(theirs, ours if name == GPU else []) for name, theirs in by_resource.items()}
        if listed := as_list_of_maps({name: tolerations for name, tolerations in joined.items() if tolerations}):
            self.put((*INLINE_K8S, "resource-tolerations"), listed)

    def set_node_selector(self, ours: dict[str, str]) -> None:
        if self.users_map("default-node-selector") not in ({}, ours):
            why = "Flyte puts it on every pod, so GPU tasks would get yours too and match no node"
            fix = "Remove it, and declare where CPU tasks run as a pool. For spot, give it `spot_for: all`."
            self.clash((*INLINE_K8S, "default-node-selector"), why, fix)
        # An empty list in flyte.values cancels a selector in a values file. The overlay repeats it, since a user who
        # runs Helm by hand passes only those files and the overlay.
        if ours or dig(self.user, *INLINE_K8S, "default-node-selector") == []:
            self.put((*INLINE_K8S, "default-node-selector"), as_list_of_maps(ours))

    def append_preferences(self, ours: list[Json]) -> None:
        path = (*INLINE_K8S, "default-affinity", "nodeAffinity", PREFERRED)
        if ours:
            self.faults += self.ancestor_faults(self.user, path)
            self.put(path, appended(dig(self.user, *path), ours))

    def require_of_nodes(self, ours: list[Json]) -> None:
        """Add rules to each of the user's required terms, since a node has to match only one term."""
        path = (*INLINE_K8S, "default-affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
        if ours:
            self.faults += self.ancestor_faults(self.user, path)
            terms = [
                {**term, "matchExpressions": appended(term.get("matchExpressions"), ours)}
                if isinstance(term, dict)
                else term
                for term in appended(dig(self.user, *path), []) or [{}]
            ]
            self.put(path, terms)

    def protect_from_karpenter(self) -> None:
        """Annotate every task's pod. Setting the option replaces Flyte's built-in map, so that is repeated."""
        path, theirs = (*INLINE_K8S, "default-annotations"), self.users_map("default-annotations")
        if str(theirs.get(DO_NOT_DISRUPT, True)).lower() != "true":
            self.clash(
                path, f'{DO_NOT_DISRUPT} has to be "true", or Karpenter may end running tasks', "Remove that entry."
            )
        self.claim(path, as_list_of_maps(BUILT_IN_ANNOTATIONS | theirs | {DO_NOT_DISRUPT: "true"}))

    def lift_limits(self) -> None:
        """Set Flyte's task limits to zero, which is no limit. Limits that followed the pools would cause restarts."""
        for name in ("cpu", "memory", "gpu"):
            theirs = dig(self.user, *INLINE_LIMITS, name)
            self.put((*INLINE_LIMITS, name), 0 if theirs is None else theirs)

    def map_devices(self, ours: dict[str, str]) -> None:
        """Set Flyte 2's `accelerator-devices`, keeping the built-in entries and the user's."""
        theirs = {name.upper(): label for name, label in self.users_map("accelerator-devices").items()}
        for name in sorted(name for name in ours if theirs.get(name, ours[name]) != ours[name]):
            self.clash((*INLINE_K8S, "accelerator-devices"), f"{name} has to be {ours[name]}", "Remove that entry.")
        # Setting this replaces Flyte's whole built-in table. It lists every card, so a new model restarts nothing.
        usual = {sent.upper(): card.device for card in CARDS.values() for sent in sent_spellings(card.accelerator)}
        table = {name.upper(): label for name, label in BUILT_IN_DEVICES.items()} | usual | theirs | ours
        needed = {name: label for name, label in table.items() if name.lower() != label}
        self.put((*INLINE_K8S, "accelerator-devices"), as_list_of_maps(needed))
