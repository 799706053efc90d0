"""The NodePool and the node class of a pool that Karpenter provisions. Both have the pool's name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from flyte_fleet.clouds import karpenter, listing
from flyte_fleet.clouds.catalogue import Catalogue
from flyte_fleet.clouds.karpenter import KarpenterRules, NodeClassInputs
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Size
from flyte_fleet.keys import MANAGED_BY
from flyte_fleet.kube import names
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Derived, deferred_paths, mask_deferred

# Karpenter may remove only empty nodes. The budget also protects a pod that lacks `do-not-disrupt`.
_DISRUPTION = {
    "consolidationPolicy": "WhenEmpty",
    "consolidateAfter": f"{karpenter.EMPTY_MINUTES}m",
    "budgets": [{"nodes": "0", "reasons": ["Drifted", "Underutilized"]}, {"nodes": "100%", "reasons": ["Empty"]}],
}
_MOST_WEIGHT = 100


def node_pool(pool: PlannedPool, rules: KarpenterRules, declaration: Declaration) -> Json:
    location, hardware = declaration.spec.cluster.location, pool.hardware
    allowed: dict[str, list[str]] = {
        names.INSTANCE_TYPE_LABEL: sorted(machine.name for machine in hardware.machines),
        names.ARCH_LABEL: [hardware.machine.arch],
        names.OS_LABEL: ["linux"],
        karpenter.CAPACITY_LABEL: [pool.nodes[0].labels[karpenter.CAPACITY_LABEL]],
        names.ZONE_LABEL: [declaration.platform.zone_label(location, zone) for zone in hardware.zones],
    }
    requirements = [Requirement(key, "In", tuple(values)) for key, values in allowed.items() if values]
    # Karpenter gives a node any label that a pod's rules name. It would make this one pass for an existing node group.
    requirements += [
        Requirement(key, "DoesNotExist")
        for key in listing.CONVENTIONS[declaration.platform.kind].pool_labels
        if not (rules.reserves(key) or key in pool.labels)
    ]
    node = {
        "nodeClassRef": {"group": rules.class_group, "kind": rules.class_kind, "name": pool.name},
        "requirements": [requirement.manifest() for requirement in requirements],
        "taints": _written(pool.taints),
        # With a `terminationGracePeriod` or an expiry, Karpenter would end tasks in spite of their annotation.
        "expireAfter": "Never",
    }
    labels = {**(rules.foundation_labels if declaration.foundation else {}), **pool.labels}
    if declaration.foundation and rules.foundation_startup_taints:
        node["startupTaints"] = _written(rules.foundation_startup_taints)
    nodes = 0 if pool.traits.closed else pool.spec.max or 0
    spec = {
        "template": {"metadata": {"labels": labels}, "spec": node},
        # Within one batch of pods, Karpenter counts down the CPUs but not the nodes.
        "limits": {"nodes": str(nodes), "cpu": str(nodes * max(machine.vcpus for machine in hardware.machines))},
        "weight": weight(pool, declaration.platform.catalogue),
        "disruption": deepcopy(_DISRUPTION),
    }
    return _manifest(karpenter.API_VERSION, karpenter.NODE_POOL, pool.name, spec)


def node_class(pool: PlannedPool, rules: KarpenterRules, declaration: Declaration) -> Json:
    """Return the node class. Its `spec` is a Derived if it is made from an Output or a secret."""
    from_foundation = rules.foundation_stand_ins if declaration.foundation else {}
    given = {
        "cluster_name": declaration.spec.cluster.name if "name" in rules.class_keys else None,
        "subnets": list(pool.subnets) if isinstance(pool.subnets, tuple) else pool.subnets,
        "node_security_group": None,
        "node_identity": pool.node_identity,
        "reservation": pool.spec.reservation or pool.spec.capacity_block,
    } | {name: declaration.supplies(name) for name in from_foundation}

    def spec(known: Mapping[str, Any]) -> Json:
        subnets = known["subnets"]
        listed = sorted({subnets} if isinstance(subnets, str) else set(subnets or ()))
        return rules.node_class(NodeClassInputs(pool.name, pool.hardware, **{**known, "subnets": listed}))

    def shown(names_supplied: bool) -> Json:
        return spec({**mask_deferred(given, names_supplied), **from_foundation})

    made = Derived(given, spec, shown) if any(deferred_paths(given)) else shown(False)
    return _manifest(rules.class_api_version, rules.class_kind, pool.name, made)


def weight(pool: PlannedPool, catalogue: Catalogue) -> int:
    """Return a weight that is higher for a smaller pool, since Karpenter tries the heaviest NodePool first.

    A pool is ranked among the catalogue's machines, not among the fleet's pools, so no other pool's edit changes it.
    Of two pools with the same machine, spot or reserved capacity comes first.
    """
    machine = pool.hardware.machine
    ranks = _ranks(catalogue, machine.card and machine.card.model, machine.arch)
    rank = min(_rank(machine.size, ranks), _MOST_WEIGHT // 2 - 1)
    return _MOST_WEIGHT - 2 * rank - (pool.nodes[0].labels[karpenter.CAPACITY_LABEL] == "on-demand")


@cache
def _ranks(catalogue: Catalogue, model: str | None, arch: str) -> Mapping[Size, int]:
    """Return the rank of each size in which the cloud sells this GPU model, or no GPU."""
    machines = filter(None, map(catalogue.find, catalogue.names()))
    ranks: dict[Size, int] = {}
    for size in sorted({one.size for one in machines if (one.card and one.card.model, one.arch) == (model, arch)}):
        ranks[size] = _rank(size, ranks)
    return ranks


def _rank(size: Size, ranks: Mapping[Size, int]) -> int:
    """Return one more than the rank of any smaller size. Sizes compare as in `PoolTraits.is_smaller_than`."""
    smaller = (
        rank
        for other, rank in ranks.items()
        if other < size and (other.gpus < size.gpus or other.memory_mib <= size.memory_mib)
    )
    return 1 + max(smaller, default=-1)


def _written(taints: Iterable[Taint]) -> list[Json]:
    """The CRD refuses an empty value."""
    return [{key: part for key, part in taint._asdict().items() if part} for taint in taints]


def _manifest(api_version: str, kind: str, name: str, spec: object) -> Json:
    metadata = {"name": name, "labels": dict(MANAGED_BY)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
