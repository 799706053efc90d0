"""The Helm values that the fleet owns, laid over the user's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from flyte_fleet.documents.document import Json, dig, nested, where_set
from flyte_fleet.findings import Finding, KeyPath, Where, fault, raise_faults
from flyte_fleet.flyte.decoding import fold_map
from flyte_fleet.flyte.sdk import BUILT_IN_DEVICES, sent_spellings
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.values import (
    INLINE,
    INLINE_K8S,
    INLINE_LIMITS,
    TASK_NAMESPACE,
    external_config_key,
    merge_values,
)
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.selectors import PREFERRED
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.routes import preferences
from flyte_fleet.plan.templates import DEFAULT_TEMPLATE, in_key_order
from flyte_fleet.plan.tolerations import TolerationLists, manifests_of
from flyte_fleet.platforms import keys
from flyte_fleet.platforms.cards import CARDS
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


def build_overlay(pools: Sequence[PlannedPool], lists: TolerationLists, user: Json, declaration: Declaration) -> Json:
    """Raises FleetError where the user's values clash with the fleet's."""
    overlay = _Overlay(user, declaration)
    raise_faults(overlay.shape_faults())
    overlay.append_tolerations("default-tolerations", manifests_of(lists.every_task))
    overlay.append_tolerations("interruptible-tolerations", manifests_of(lists.interruptible))
    overlay.append_gpu_tolerations(manifests_of(lists.gpu))
    overlay.set_node_selector({keys.ROLE: keys.ROLE_TAINT.value} if _holds_all_tasks(pools) else {})
    overlay.append_preferences(preferences(pools, declaration))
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
    raise_faults(overlay.faults)
    return overlay.values


def _holds_all_tasks(pools: Sequence[PlannedPool]) -> bool:
    """Whether every task can be confined to the fleet's pools, with none left without a place."""
    return all(pool.labels.get(keys.ROLE) == keys.ROLE_TAINT.value for pool in pools) and any(
        not (traits.gpus or traits.opt_in or traits.interruptible_only or traits.closed)
        for traits in (pool.traits for pool in pools)
    )


def _devices(pools: Sequence[PlannedPool], accelerator_key: str) -> dict[str, str]:
    """Flyte 2's table from what an SDK sends to the node's label."""
    table: dict[str, str] = {}
    # The pools that the fleet makes come last, and win.
    for pool in sorted(pools, key=lambda pool: not pool.traits.existing):
        label = pool.nodes[0].labels.get(accelerator_key)
        if pool.traits.accelerator and label and not pool.traits.time_slices:
            table |= {sent.upper(): label for sent in sent_spellings(pool.traits.accelerator)}
    return table


class _Overlay:
    def __init__(self, user: Json, declaration: Declaration) -> None:
        self._user = user
        self._declaration = declaration
        self._layers = (*declaration.user_values, declaration.masked_secrets)
        self.values: Json = {}
        self.faults: list[Finding] = []

    def shape_faults(self) -> Iterator[Finding]:
        secrets = self._declaration.masked_secrets
        everything = merge_values(self._user, secrets.data)
        if path := external_config_key(everything):
            message = "with this set the chart renders no config, so the fleet's placement would never reach Flyte"
            yield fault(self._where(path), message, "Use configuration.inlineConfigMap or inlineSecretRef instead.")
        for owned in (*_OWNED, TASK_NAMESPACE):
            if dig(secrets.data, *owned) is not None:
                message = "the fleet owns this key and exports its value, so it cannot be a secret"
                yield fault(secrets.where(*owned), message, "Move it to flyte.values.")
            yield from self._ancestor_faults(everything, owned)

    def _ancestor_faults(self, values: Json, owned: tuple[str, ...]) -> Iterator[Finding]:
        for depth in range(1, len(owned)):
            above, parent = owned[:depth], dig(values, *owned[:depth])
            if parent and not isinstance(parent, dict):
                message = "this must be a map, since the fleet sets keys in it"
                yield fault(self._where(above), message, "Write `key: value` lines below it.")
            # Flyte ignores the case of keys and, in some versions, reads `a.b` as a path. Helm does neither.
            for key in parent if isinstance(parent, dict) and depth >= len(INLINE) and owned in _OWNED else ():
                steps = tuple(key.lower().split("."))
                if key != owned[depth] and steps == owned[depth : depth + len(steps)]:
                    message = (
                        f"Flyte may read this as {'.'.join(steps)}, and then drop either your value or the fleet's"
                    )
                    yield fault(self._where((*above, key)), message, "Write it in lower case, one key for each level.")

    def _where(self, path: KeyPath) -> Where:
        return where_set(self._layers, *path) or self._declaration.source.where("flyte")

    def _put(self, path: tuple[str, ...], value: Any) -> None:
        self.values = merge_values(self.values, nested(path, value))

    def _clash(self, path: tuple[str, ...], why: str, fix: str) -> None:
        self.faults.append(fault(self._where(path), f"the fleet owns {path[-1]}: {why}", fix))

    def _users_map(self, option: str) -> Json:
        try:
            return in_key_order(fold_map(dig(self._user, *INLINE_K8S, option)))
        except Rejected:
            message = f"{option} must be a map or a list of maps, or Flyte does not start"
            self.faults.append(fault(self._where((*INLINE_K8S, option)), message, "Write `key: value` lines below it."))
            return {}

    def require(self, path: tuple[str, ...], value: str, fix: str) -> None:
        if dig(self._user, *path) not in (None, value):
            self._clash(path, f"it has to be {value}", fix)

    def set(self, path: tuple[str, ...], value: str, fix: str) -> None:
        self.require(path, value, fix)
        self._put(path, value)

    def append_tolerations(self, option: str, ours: list[Json]) -> None:
        if joined := _appended(dig(self._user, *INLINE_K8S, option), ours):
            self._put((*INLINE_K8S, option), joined)

    def append_gpu_tolerations(self, ours: list[Json]) -> None:
        by_resource: Json = {GPU: []} | self._users_map("resource-tolerations")
        joined = {name: _appended(theirs, ours if name == GPU else []) for name, theirs in by_resource.items()}
        if listed := _as_list_of_maps({name: tolerations for name, tolerations in joined.items() if tolerations}):
            self._put((*INLINE_K8S, "resource-tolerations"), listed)

    def set_node_selector(self, ours: dict[str, str]) -> None:
        if self._users_map("default-node-selector") not in ({}, ours):
            why = "Flyte puts it on every pod, so yours would follow GPU tasks and leave them no node"
            fix = "Remove it, and declare where CPU tasks run as a pool. For spot, give it `spot_for: all`."
            self._clash((*INLINE_K8S, "default-node-selector"), why, fix)
        # An empty list cancels a selector in the user's files, and must do so where Helm is given only those and this.
        if ours or dig(self._user, *INLINE_K8S, "default-node-selector") == []:
            self._put((*INLINE_K8S, "default-node-selector"), _as_list_of_maps(ours))

    def append_preferences(self, ours: list[Json]) -> None:
        path = (*INLINE_K8S, "default-affinity", "nodeAffinity", PREFERRED)
        if ours:
            self.faults += self._ancestor_faults(self._user, path)
            self._put(path, _appended(dig(self._user, *path), ours))

    def lift_limits(self) -> None:
        """Zero is no limit. One that followed the pools would restart Flyte at each edit."""
        for name in ("cpu", "memory", "gpu"):
            theirs = dig(self._user, *INLINE_LIMITS, name)
            self._put((*INLINE_LIMITS, name), 0 if theirs is None else theirs)

    def map_devices(self, ours: dict[str, str]) -> None:
        theirs = {name.upper(): label for name, label in self._users_map("accelerator-devices").items()}
        for name in sorted(name for name in ours if theirs.get(name, ours[name]) != ours[name]):
            self._clash((*INLINE_K8S, "accelerator-devices"), f"{name} has to be {ours[name]}", "Remove that entry.")
        # Any value replaces the whole built-in table. Every card is in it, so that a new model restarts nothing.
        usual = {sent.upper(): card.device for card in CARDS.values() for sent in sent_spellings(card.accelerator)}
        table = {name.upper(): label for name, label in BUILT_IN_DEVICES.items()} | usual | theirs | ours
        needed = {name: label for name, label in table.items() if name.lower() != label}
        self._put((*INLINE_K8S, "accelerator-devices"), _as_list_of_maps(needed))


def _as_list_of_maps(entries: Json) -> list[Json]:
    """The only form in which every Flyte version keeps each key exactly."""
    return [{key: value} for key, value in sorted(entries.items())]


def _appended(theirs: Any, ours: list[Json]) -> list[Any]:
    items = theirs if isinstance(theirs, list) else [theirs] if theirs else []
    items = [in_key_order(item) if isinstance(item, dict) else item for item in items]
    return items + [item for item in ours if item not in items]
