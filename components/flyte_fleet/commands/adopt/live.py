"""Compare a stack with a cluster's live nodes: report drift, and repeat the placement proof on those nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from flyte_fleet import keys
from flyte_fleet.assessment import Assessment, assess, assured_sizes, with_findings
from flyte_fleet.clouds import karpenter
from flyte_fleet.clouds.conventions import Exclusion
from flyte_fleet.clouds.listing import kind_of, of_all_clouds, pool_of
from flyte_fleet.commands.adopt.drift import PoolDrift
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.names import HOSTNAME_LABEL, ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import CPU, GPU, MEMORY
from flyte_fleet.kube.scheduling import NodeIndex
from flyte_fleet.live.classification import exclusions, is_ready, is_spot, permanent_taints
from flyte_fleet.live.pools import pool_name
from flyte_fleet.placement.placer import Placement
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.proof.prove import prove
from flyte_fleet.spec.declaration import Declaration

_PER_NODE_LABELS = (HOSTNAME_LABEL, *of_all_clouds(lambda cloud: cloud.per_node_labels))


def assess_live(declaration: Declaration, nodes: Sequence[Node]) -> Assessment:
    """Return the stack's assessment on the live nodes. A pool that has no live node uses its planned nodes."""
    planned = assess(declaration)
    plan, earlier = planned.plan, [*planned.findings, *planned.accepted]
    platform, kind = declaration.platform, kind_of(nodes)
    if kind not in (None, platform.kind):
        message = f"the nodes belong to a cluster of the kind {kind}, but cluster.kind is {platform.kind}"
        fix = "List the nodes with kubectl's context set to the stack's cluster, or correct cluster.kind."
        return with_findings(
            planned, [*earlier, finding("drift-cluster", message, fix, declaration.source.where("cluster", "kind"))]
        )
    if platform.makes_node_per_pod:
        message = f"{platform.short_title} makes a node for each pod, so its nodes were not compared with the pools"
        return with_findings(planned, [*earlier, finding("drift-no-nodes", message, "")])
    # An auto-provisioned node copies the labels that a pending task selects, so it looks like one of the fleet's.
    declared = {pool.spec.existing for pool in plan.pools}
    provisioned = [
        node
        for node in nodes
        if platform.is_auto_provisioned(node) and _has_fleet_keys(node) and pool_name(node) not in declared
    ]
    left_out = {node.name for node in provisioned}
    members, undeclared = _assign_to_pools(plan, (node for node in nodes if node.name not in left_out))
    drift = [one for pool in plan.pools for one in PoolDrift(pool, members[pool.name], declaration).findings()]
    if provisioned:
        message = (
            "node auto-provisioning has created nodes with the fleet's labels, and no pool's `max` or `machine` "
            f"limits them: {listed([node.name for node in provisioned], 3)}"
        )
        drift.append(finding("drift-unknown-pool", message, platform.auto_provisioning_fix or ""))
    live = {pool.name: _representatives(pool, members[pool.name]) for pool in plan.pools}
    # The autoscaler copies a running node, so a pool that has one needs no check of scaling from zero.
    traits = {
        pool.name: replace(pool.traits, starts_empty=False) if members[pool.name] else pool.traits
        for pool in plan.pools
    }
    on_live = replace(plan.installation, pools=live)
    proof = prove(on_live, traits, declaration.default_accelerator, declaration.workloads, sizes=assured_sizes(plan))
    known = set(map(_identity, earlier))
    broken = [
        replace(one, message=f"on the live nodes, {one.message}")
        for one in proof.findings
        if _identity(one) not in known
    ]
    found = [*drift, *_undeclared_findings(undeclared, proof.sampled), *broken, *earlier]
    found = _sparing_last_open_pool(found, members, [*undeclared, *provisioned])
    return with_findings(replace(planned, placements=proof.rows, sampled=proof.sampled), found)


def _sparing_last_open_pool(
    found: Sequence[Finding], members: Mapping[str, Sequence[Node]], others: Sequence[Node]
) -> list[Finding]:
    """Return the findings, with no advice to taint the last pool that DNS and Flyte's server can run on."""

    def is_open(node: Node) -> bool:
        return not (any(taint.repels for taint in permanent_taints(node)) or Exclusion.WINDOWS in exclusions(node))

    def advises_taint(one: Finding) -> bool:
        return one.id == "existing-pool-weaker" and "the taint " in one.fix

    def rank(name: str) -> tuple[object, ...]:
        node = members[name][0]
        return bool(node.allocatable.get(GPU)), is_spot(node), "system" not in name, node.allocatable.get(CPU, 0), name

    open_pools = [name for name, nodes in members.items() if any(map(is_open, nodes))]
    advised = {one.pool for one in found if advises_taint(one)}
    if not open_pools or any(map(is_open, others)) or not advised.issuperset(open_pools):
        return list(found)
    spared = min(open_pools, key=rank)
    fix = (
        "Leave this pool untainted: DNS and Flyte's own server need one that any pod can run on. Put "
        f"existing-pool-weaker:{spared} under `accept`, or first add a pool for them that the stack does not list."
    )
    return [replace(one, fix=fix) if one.pool == spared and advises_taint(one) else one for one in found]


def _identity(one: Finding) -> tuple[object, ...]:
    """Return what identifies a finding. Its message is left out, because the task size in it depends on the nodes."""
    return one.id, one.pool, one.fix, one.where


def _assign_to_pools(plan: Plan, nodes: Iterable[Node]) -> tuple[Mapping[str, list[Node]], list[Node]]:
    members: dict[str, list[Node]] = {pool.name: [] for pool in plan.pools}
    pool_label = plan.declaration.platform.pool_label
    in_cloud = (pool for pool in plan.pools if not pool.uses_karpenter)
    by_cloud_name = {pool.spec.existing or pool.nodes[0].labels[pool_label]: pool.name for pool in in_cloud}
    by_node_pool = {pool.name: pool.name for pool in plan.karpenter_pools}
    made = {pool.name: pool.name for pool in plan.created_pools} | by_node_pool
    undeclared: list[Node] = []
    for node in nodes:
        # If an edit is not deployed yet, the pool's cloud name differs and only the fleet's label matches.
        name = (
            by_node_pool.get(node.labels.get(karpenter.POOL_LABEL, ""))
            or by_cloud_name.get(pool_name(node))
            or made.get(node.labels.get(keys.POOL, ""))
        )
        (members[name] if name else undeclared).append(node)
    return members, undeclared


def _has_fleet_keys(node: Node) -> bool:
    return any(key.startswith(f"{keys.DOMAIN}/") for key in (*node.labels, *(taint.key for taint in node.taints)))


def distinct_nodes(nodes: Iterable[Node]) -> list[Node]:
    """Return the smallest of each set of identical nodes, without its temporary taints."""
    distinct: dict[object, Node] = {}
    for node in sorted(nodes, key=lambda node: (node.allocatable.get(MEMORY, 0), node.allocatable.get(CPU, 0))):
        labels = frozenset(pair for pair in node.labels.items() if pair[0] not in _PER_NODE_LABELS)
        distinct.setdefault((labels, permanent_taints(node), node.allocatable.get(GPU)), node)
    return [replace(node, taints=permanent_taints(node)) for node in distinct.values()]


def _representatives(pool: PlannedPool, nodes: Sequence[Node]) -> tuple[Node, ...]:
    """Return the pool's distinct live nodes, plus a copy of one for each zone that has no node now.

    Karpenter makes a new node from its NodePool, in any size, so there the planned nodes count too.
    """
    live = distinct_nodes(filter(is_ready, nodes))
    if not live:
        return pool.nodes
    # A listing that was shortened by hand may lack the disk size or the pod count.
    usual = {name: amount for name, amount in pool.nodes[0].allocatable.items() if name != GPU}
    live = [replace(node, allocatable=usual | dict(node.allocatable)) for node in live]
    if pool.uses_karpenter or len(pool.sizes) > 1:
        return (*pool.nodes, *live)
    empty = {node.labels.get(ZONE_LABEL, "") for node in pool.nodes} - {node.labels.get(ZONE_LABEL) for node in live}
    return (*live, *(replace(live[0], labels={**live[0].labels, ZONE_LABEL: zone}) for zone in sorted(empty) if zone))


def _undeclared_findings(undeclared: Sequence[Node], sampled: Sequence[Placement]) -> Iterator[Finding]:
    with_fleet_keys, with_gpus = defaultdict(list), []
    for node in undeclared:
        if _has_fleet_keys(node):
            with_fleet_keys[node.labels.get(keys.POOL) or pool_of(node) or ""].append(node.name)
        elif node.allocatable.get(GPU):
            with_gpus.append(node)
    for name, names in sorted(with_fleet_keys.items()):
        pool = f"the pool {name}, which the stack lacks" if name else "no pool"
        message = f"nodes with the fleet's labels are in {pool}, so unchecked tasks may run there: {listed(names, 3)}"
        yield finding(
            "drift-unknown-pool", message, "Declare the pool, or delete it with `pulumi up` or in your cloud."
        )
    distinct = distinct_nodes(with_gpus)
    index = NodeIndex(distinct)
    reached = {at for pod in sampled if pod.demands and not pod.denied for at in index.feasible(pod.demands)}
    if names := sorted({pool_of(distinct[at]) or distinct[at].name for at in reached}):
        message = f"tasks can also run on the GPU nodes of {listed(names)}, which the stack does not describe"
        yield finding(
            "drift-unknown-pool", message, "Declare each as an `existing` pool, or give it a taint of its own."
        )
