"""Which edits replace a pool, which update it, and the name that follows from the first.

A pool's name in its cloud holds a hash of its replacing fields, so a replacement always has a name of its own.
Whatever changes that hash for an unchanged stack file replaces users' pools. A key added later must therefore be
unset by default, and no key may move between the two kinds. The default disk sizes, the cards' ids and the
catalogue's GPUs are in the hash too.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

from flyte_fleet.clouds.overrides import FREE_MAPS, fold
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred

# Overrides that the cloud applies to running nodes. Any other either cannot change, or recreates the nodes.
_IN_PLACE_OVERRIDES: dict[Kind, tuple[str, ...]] = {
    "gke": (
        "autoscaling",
        "deletion_policy",
        "maintenance_policies",
        "management",
        "node_config.resource_manager_tags",
        "node_config.tags",
        "node_drain_configs",
        "upgrade_settings",
    ),
    "eks": ("force_update_version", "node_repair_config", "tags", "update_config", "warm_pool_config"),
    "aks": ("scale_down_mode", "tags", "upgrade_settings"),
}
_LONGEST_NAME: dict[Kind, int] = {"gke": 40, "eks": 63, "aks": 12}
_HASH_LENGTH = 6
_ZONES_OF_A_REGIONAL_CLUSTER = 3


def replacing_fields(declaration: Declaration, pool: PlannedPool) -> dict[str, object]:
    """By stack-file key, each value whose change replaces the pool. Unset keys are left out; some hold a Deferred."""
    cluster, hardware, kind = declaration.spec.cluster, pool.hardware, declaration.platform.kind
    fields: dict[str, object] = {
        "cluster.name": cluster.name,
        "machine": [machine.name for machine in hardware.machines],
        "accelerator": hardware.card and hardware.card.id,
        "partition": hardware.partition,
        "spot": hardware.spot or None,
        "reservation": pool.spec.reservation,
        "disk_gb": hardware.disk_gb,
        "subnets": _as_set(pool.subnets),
        "node_identity": pool.node_identity,
        # Adding one in place would evict every running task at once.
        "taints": sorted(str(taint) for taint in pool.taints if taint.effect == "NoExecute"),
        "overrides": _split_overrides(kind, pool.spec.overrides)[0],
    }
    if kind == "gke":
        fields |= {"cluster.location": cluster.location, "gpus": hardware.gpus or None}
        fields |= {"time_slices": hardware.time_slices}
    else:
        fields |= {"cluster.resource_group": cluster.resource_group, "zones": sorted(hardware.zones)}
    return _without_unset(fields)


def updating_fields(declaration: Declaration, pool: PlannedPool) -> dict[str, object]:
    """Likewise, each value that is edited in place. Labels and taints include the fleet's own."""
    kind = declaration.platform.kind
    return _without_unset(
        {
            "min": pool.spec.min,
            "max": most_nodes(pool),
            "labels": dict(pool.labels),
            "taints": sorted(map(str, pool.taints)),
            "zones": sorted(pool.hardware.zones) if kind == "gke" else None,
            # What the autoscaler is told that a node offers.
            "shape": {key: value for key, value in pool.autoscaler_tags.items() if "resources" in key},
            "overrides": _split_overrides(kind, pool.spec.overrides)[1],
        }
    )


def most_nodes(pool: PlannedPool) -> int:
    """An autoscaled pool needs room for one node. With `max: 0` its draining taint keeps it from using that."""
    return max(pool.spec.max or 0, 1)


def gke_start(declaration: Declaration, pool: PlannedPool) -> tuple[int, int]:
    """A GKE pool's zones, and the nodes that it starts with in each: enough for `min`, unless that passes `max`."""
    zones = len(pool.hardware.zones) or _ZONES_OF_A_REGIONAL_CLUSTER
    return zones, min(math.ceil(pool.spec.min / zones), (pool.spec.max or 0) // zones)


def first_nodes(declaration: Declaration, pool: PlannedPool) -> int:
    """Return how many nodes the cloud has to start before it reports the new pool as made."""
    return math.prod(gke_start(declaration, pool)) if declaration.platform.kind == "gke" else pool.spec.min


def naming_fields(declaration: Declaration, pool: PlannedPool) -> dict[str, object]:
    """The replacing fields that go into the name. In another cluster, the same name is free."""
    return {key: value for key, value in replacing_fields(declaration, pool).items() if not key.startswith("cluster.")}


def cloud_name(kind: Kind, pool_name: str, fields: Mapping[str, Any]) -> str:
    """The pool's name in its cloud, from its naming fields with every Deferred resolved."""
    canonical = _without_unset(_canonical({**fields, "subnets": _as_set(fields.get("subnets"))}))
    digest = hashlib.sha256(json.dumps([pool_name, canonical], sort_keys=True).encode()).digest()
    suffix = base64.b32encode(digest).decode().lower()[:_HASH_LENGTH]
    stem = pool_name if pool_name[0].isalpha() else f"p{pool_name}"
    room = _LONGEST_NAME[kind] - _HASH_LENGTH
    return stem.replace("-", "")[:room] + suffix if kind == "aks" else f"{stem[: room - 1].rstrip('-')}-{suffix}"


def _as_set(subnets: Any) -> object:
    if subnets is None or isinstance(subnets, Deferred):
        return subnets
    listed = [subnets] if isinstance(subnets, str) else list(subnets)
    return listed if any(isinstance(subnet, Deferred) for subnet in listed) else sorted(set(listed))


def _without_unset(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _canonical(value: Any, keys_are_words: bool = False) -> Any:
    """One form for both spellings of an argument, and for a number however it came: as 1, 1.0 or "1"."""
    if isinstance(value, Mapping):
        return {
            str(key) if keys_are_words else fold(key): _canonical(item, fold(key) in FREE_MAPS)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, int | float) else value


def _split_overrides(kind: Kind, overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that replace the pool, and those that do not."""
    replacing, in_place = _canonical(overrides), {}
    for path in _IN_PLACE_OVERRIDES[kind]:
        parent, _, name = fold(path).rpartition(".")
        block = replacing.get(parent) if parent else replacing
        if isinstance(block, dict) and name in block:
            in_place[path] = block.pop(name)
    return {name: value for name, value in replacing.items() if value != {}}, in_place
