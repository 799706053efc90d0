"""A node group's name in its cloud, which holds a hash of every field whose change replaces the group.

A replacement therefore always has a name of its own, and can exist beside the old group. Anything that changes the
hash for an unchanged stack file replaces users' pools. So a new key must be unset by default, and no key may move in
or out of the hash. The default disk sizes, the cards' ids and the catalogue's GPUs are in the hash too.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.overrides import FREE_MAPS, fold
from flyte_fleet.clouds.platform import Kind, Platform
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred, Supplied

_HASH_LENGTH = 6


def replacing_fields(declaration: Declaration, pool: PlannedPool) -> dict[str, object]:
    """Return each value whose change replaces the pool, by its stack-file key, if it is set. Some may be Deferred."""
    cluster, hardware, platform = declaration.spec.cluster, pool.hardware, declaration.platform
    fields: dict[str, object] = {
        "cluster.name": cluster.name,
        "machine": [machine.name for machine in hardware.machines],
        "accelerator": hardware.card and hardware.card.id,
        "partition": hardware.partition,
        "spot": hardware.spot or None,
        "reservation": pool.spec.reservation,
        "capacity_block": pool.spec.capacity_block,
        "flex_start": hardware.flex_start or None,
        "fabric": hardware.fabric or None,
        "local_ssd": hardware.local_ssd or None,
        "fast_pull": hardware.fast_pull or None,
        "disk_gb": hardware.disk_gb,
        "subnets": _as_set(pool.subnets),
        "node_identity": pool.node_identity,
        # Adding one in place would evict every running task at once.
        "taints": sorted(str(taint) for taint in pool.taints if taint.effect == "NoExecute"),
        "overrides": split_overrides(platform, pool.spec.overrides)[0],
    }
    on_some_clouds = {
        "cluster.location": cluster.location,
        "cluster.resource_group": cluster.resource_group,
        "gpus": hardware.gpus or None,
        "time_slices": hardware.time_slices,
        "zones": sorted(hardware.zones),
    }
    fields |= {key: on_some_clouds[key] for key in platform.replacing_keys}
    return without_unset({key: _planned(value) for key, value in fields.items()})


def _planned(value: object) -> object:
    """Return plain text for a value that a foundation supplies, so that the pool's name is known in a first preview."""
    return f"the foundation's ({value.cluster_fingerprint})" if isinstance(value, Supplied) else value


def naming_fields(declaration: Declaration, pool: PlannedPool) -> dict[str, object]:
    """Return the replacing fields that are hashed. The cluster's are not, since another cluster can reuse the name."""
    return {key: value for key, value in replacing_fields(declaration, pool).items() if not key.startswith("cluster.")}


def cloud_name(kind: Kind, pool_name: str, fields: Mapping[str, Any]) -> str:
    """Return the pool's name in its cloud, from its naming fields with every Deferred resolved."""
    canonical = without_unset(_canonical({**fields, "subnets": _as_set(fields.get("subnets"))}))
    digest = hashlib.sha256(json.dumps([pool_name, canonical], sort_keys=True).encode()).digest()
    suffix = base64.b32encode(digest).decode().lower()[:_HASH_LENGTH]
    stem = pool_name if pool_name[0].isalpha() else f"p{pool_name}"
    return PLATFORMS[kind].pool_name(stem, suffix)


def _as_set(subnets: Any) -> object:
    if subnets is None or isinstance(subnets, Deferred):
        return subnets
    listed = [subnets] if isinstance(subnets, str) else list(subnets)
    return listed if any(isinstance(subnet, Deferred) for subnet in listed) else sorted(set(listed))


def without_unset(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _canonical(value: Any, keeps_keys: bool = False) -> Any:
    """Return the value in one form, whichever way its arguments are spelt and whether a number is 1, 1.0 or "1"."""
    if isinstance(value, Mapping):
        return {
            str(key) if keeps_keys else fold(key): _canonical(item, fold(key) in FREE_MAPS)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, int | float) else value


def split_overrides(platform: Platform, overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the overrides whose change replaces the pool, and those that are applied in place."""
    replacing, in_place = _canonical(overrides), {}
    for path in platform.overrides.in_place:
        parent, _, name = fold(path).rpartition(".")
        block = replacing.get(parent) if parent else replacing
        if isinstance(block, dict) and name in block:
            in_place[path] = block.pop(name)
    return {name: value for name, value in replacing.items() if value != {}}, in_place
