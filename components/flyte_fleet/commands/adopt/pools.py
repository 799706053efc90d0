"""Build the `pools` section of an imported stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from flyte_fleet import keys
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.listing import CONVENTIONS, pool_label_of
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.commands.adopt.capacity_keys import with_fabric, with_local_ssd
from flyte_fleet.commands.adopt.hardware import hardware_keys
from flyte_fleet.commands.adopt.node_pools import NodePools
from flyte_fleet.commands.adopt.old_values import OldValues
from flyte_fleet.commands.adopt.placements import OldPlacement
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.live.classification import EXCLUSION_TEXT, is_spot, is_spot_taint, is_user_label
from flyte_fleet.live.gpus import advertised_accelerators, card_of, gpu_sharing, other_accelerator
from flyte_fleet.live.karpenter import KarpenterPool
from flyte_fleet.live.pools import LivePool, group_by_pool, is_rendered, unique_pool_name


@dataclass
class PoolReader:
    platform: Platform
    minor: int
    # The label that names the GPU model, if it is not the fleet's own.
    model_label: str | None
    values: OldValues
    before: OldPlacement
    notes: list[Finding]
    node_pools: NodePools
    comments: dict[str, str] = field(default_factory=dict)

    def pools(self, nodes: Sequence[Node]) -> dict[str, Json]:
        if self.platform.makes_node_per_pod:
            return _pools_by_hardware(nodes, CONVENTIONS[self.platform.kind])
        live_pools, unpooled = group_by_pool(nodes)
        if unpooled:
            message = f"left out {listed([node.name for node in unpooled], 3)}, which no label assigns to a pool"
            fix = f"To run tasks there, give each set of identical nodes a label {keys.POOL}=NAME, and import again."
            self.notes.append(finding("import-left-out", message, fix))
        supported = [live_pool for live_pool in live_pools if not self._why_unsupported(live_pool)]
        for_tasks = [live_pool for live_pool in supported if Exclusion.SYSTEM not in live_pool.exclusions] or supported
        kept = {live_pool.name for live_pool in for_tasks}
        for live_pool in live_pools:
            if live_pool.name not in kept:
                reason = self._why_unsupported(live_pool) or EXCLUSION_TEXT[Exclusion.SYSTEM]
                message = f"the pool {live_pool.name} is left out, because each of its nodes {reason}"
                self.notes.append(finding("import-left-out", message, ""))
        pools: dict[str, Json] = {}
        # Tasks select a pool by the fleet's label, so pools that already have it keep their names.
        for live_pool in sorted(for_tasks, key=lambda live_pool: keys.POOL not in live_pool.labels):
            name = live_pool.labels.get(keys.POOL) or live_pool.name
            if dns_label_problem(name) or name in pools or name.startswith(keys.DOMAIN):
                name = unique_pool_name(name, pools)
            pools[name] = self._pool(name, live_pool)
        return dict(sorted(pools.items()))

    def _note(self, name: str, message: str, fix: str) -> None:
        self.notes.append(finding("import-guess", f"the pool {name}: {message}", fix, pool=name))

    def _pool(self, name: str, live_pool: LivePool) -> Json:
        note = partial(self._note, name)
        node_pool = self.node_pools.of(live_pool.nodes[0])
        declared, machine = hardware_keys(live_pool, self.platform, self.minor, self.model_label, note, bool(node_pool))
        spot_nodes = sum(map(is_spot, live_pool.nodes))
        is_mixed = 0 < spot_nodes < len(live_pool.nodes)
        self._describe_mixture(name, live_pool, machine, is_mixed, node_pool)
        hardware = Hardware((machine,), machine.card, machine.gpus, None, None, bool(spot_nodes), 0, ())
        # Karpenter adds no taint that its NodePool does not declare.
        automatic = () if node_pool else self.platform.automatic_taints(hardware, existing=True)
        taints = [taint for taint in live_pool.taints if taint not in automatic]
        if few := [str(taint) for taint in live_pool.taint_counts if taint not in live_pool.taints]:
            note(
                f"left out the taint {listed(few, 3)}, which only some of its nodes have",
                "Add it to the pool's `taints` if every node should have it.",
            )
        if is_named_system := Exclusion.NAMED_SYSTEM in live_pool.exclusions:
            message = f"it {EXCLUSION_TEXT[Exclusion.NAMED_SYSTEM]}, so it was imported with `opt_in: true`"
            note(message, "Remove `opt_in` if the pool is for ordinary tasks.")
        is_closed = bool({Exclusion.OPT_IN, Exclusion.DRAINING} & {*live_pool.exclusions}) or is_named_system
        is_fenced = not is_closed and self._is_fenced(name, live_pool, bool(machine.card), bool(spot_nodes), taints)
        # Ordinary tasks run on the on-demand nodes, and nothing in a stack can keep them off the others.
        takes_all = is_mixed and not self.before.untolerated(live_pool, bool(machine.card), interruptible=False)
        pool_label = pool_label_of(live_pool.nodes[0])
        labels = {
            key: value
            for key, value in live_pool.labels.items()
            if is_user_label(key, self.platform)
            or self.values.mentions(key)
            or (key in (pool_label, self.model_label) and not self.platform.reserves(key))
        }
        optional = {
            "spot": bool(spot_nodes),
            "spot_for": "all" if takes_all or (spot_nodes and self._is_for_all(live_pool)) else None,
            "opt_in": Exclusion.OPT_IN in live_pool.exclusions or is_named_system or is_fenced,
            "draining": Exclusion.DRAINING in live_pool.exclusions,
            "zones": self._zones(live_pool),
            "labels": labels,
            "taints": list(map(str, taints)),
        }
        pool = {"existing": live_pool.name} | declared | {key: value for key, value in optional.items() if value}
        if node_pool:
            pool = self.node_pools.widened(pool, node_pool, machine, note)
            if self.node_pools.uses_local_ssd(node_pool):
                pool = with_local_ssd(pool, self.platform, self.minor, note)
        return with_fabric(pool, live_pool, hardware, self.platform, self.minor, note)

    def _is_fenced(self, name: str, live_pool: LivePool, has_gpus: bool, spot: bool, declared: list[Taint]) -> bool:
        """Return whether a taint keeps today's tasks off the pool. The fleet would otherwise tolerate it."""
        fence = self.before.untolerated(live_pool, has_gpus, interruptible=spot)
        if self.before.doubt:
            if own := [str(taint) for taint in fence if taint in declared and not is_spot_taint(taint)]:
                message = (
                    f"the stack lets tasks tolerate {listed(own)}. Whether they do today is not known, because "
                    f"{self.before.doubt}"
                )
                self._note(name, message, "If that taint is meant to keep tasks off, give the pool `opt_in: true`.")
            return False
        if fence:
            message = (
                f"your values do not tolerate {listed(list(map(str, fence)))}, which keeps ordinary tasks off it, "
                "so it was imported with `opt_in: true`"
            )
            fix = f'A task gets in with pod_template_name="{name}". Remove `opt_in` to open the pool to all tasks.'
            self._note(name, message, fix)
        return bool(fence)

    def _describe_mixture(
        self,
        name: str,
        live_pool: LivePool,
        machine: Machine,
        has_both_capacities: bool,
        node_pool: KarpenterPool | None,
    ) -> None:
        """Say what the pool's nodes have that one pool in a stack cannot, since tasks select it by one label."""
        cards = {card.model if (card := card_of(node, self.model_label)) else "no GPU" for node in live_pool.nodes}
        said = []
        if len(cards) > 1:
            own = machine.card.model if machine.card else "no GPU"
            message = (
                f"its nodes have {listed(sorted(cards))}, and a pool in a stack has one GPU model, so it was imported "
                f"with {own}. A task that is sent there may get any of them"
            )
            self._note(name, message, "Split it into a pool for each GPU model, and import again.")
            said.append(f"Its nodes have {listed(sorted(cards))}.")
        if has_both_capacities:
            cause = "only some of its nodes are spot and the others are on demand"
            if node_pool and "spot" in node_pool.capacity_types and len(node_pool.capacity_types) > 1:
                cause = "its NodePool allows both spot and on-demand nodes"
            message = (
                f"{cause}. A pool in a stack is one or the other, so it was imported with `spot: true`, as any task "
                "there may be interrupted"
            )
            self._note(name, message, "Split it into a spot pool and an on-demand pool.")
            said.append("It can have both spot and on-demand nodes.")
        if slices := _mig_resources(live_pool):
            message = f"its nodes also advertise {listed(slices)}, by the mixed MIG strategy, which a stack leaves out"
            self._note(name, message, "Tasks that use those slices need a PodTemplate of your own.")
        if said:
            self.comments[name] = " ".join([*said, "These keys describe only some of them."])

    def _why_unsupported(self, live_pool: LivePool) -> str | None:
        if reason := _why_no_pool_fits(live_pool):
            return reason
        slices = _mig_resources(live_pool)
        if slices and not any(node.capacity.get(GPU) for node in live_pool.nodes):
            return (
                f"advertises {listed(slices)} and no {GPU}, by the mixed MIG strategy. A stack describes only the "
                "single strategy, so tasks need a PodTemplate of your own to ask for those slices"
            )
        taint = next((taint for taint in live_pool.taints if taint.key == GPU), None)
        if taint and not hardware_keys(live_pool, self.platform, self.minor, self.model_label, lambda *_: None)[1].card:
            return (
                f"has the taint {taint}, which only tasks with a GPU tolerate, and the pool has machines without one. "
                "To run tasks there, remove the taint or give it another key, and import again"
            )
        return None

    def _zones(self, live_pool: LivePool) -> list[str]:
        conventions, rendered = CONVENTIONS[self.platform.kind], is_rendered(live_pool.nodes[0])
        return [zone for label in live_pool.zones if (zone := conventions.zone_in_stack(label, rendered))]

    def _is_for_all(self, live_pool: LivePool) -> bool:
        """Return whether the config sends ordinary tasks to this spot pool on purpose, rather than just allowing it."""
        if keys.CAPACITY in live_pool.labels:
            return keys.SPOT_TAINT not in live_pool.taints
        selector = {key: value for key, value in self.values.config.default_node_selector.items() if key != keys.ROLE}
        if selector:
            return selector.items() <= live_pool.labels.items()
        lists = (self.values.config.default_tolerations, *self.values.config.resource_tolerations.values())
        tolerations = [Toleration.from_manifest(one) for each in lists for one in each]
        spot_taints = list(filter(is_spot_taint, live_pool.taints))
        return bool(spot_taints) and all(any(one.tolerates(taint) for one in tolerations) for taint in spot_taints)


def _mig_resources(live_pool: LivePool) -> list[str]:
    offered = {name for node in live_pool.nodes for name in advertised_accelerators(node)}
    return sorted(name for name in offered if name.startswith("nvidia.com/mig-"))


def _why_no_pool_fits(live_pool: LivePool) -> str | None:
    """Return why a stack cannot describe the pool. As a CPU pool, it would be opened to every task."""
    if device := next(filter(None, map(other_accelerator, live_pool.nodes)), None):
        return f"has {device}, and only NVIDIA GPUs are supported"
    reasons = (reason for reason in live_pool.exclusions if reason in (Exclusion.WINDOWS, Exclusion.VIRTUAL))
    return next(map(EXCLUSION_TEXT.get, reasons), None)


def _pools_by_hardware(nodes: Sequence[Node], conventions: NodeConventions) -> dict[str, Json]:
    """Return a pool for each kind of node, for a cloud that creates a node for each pod and has no lasting pools."""
    pools: dict[str, Json] = {}
    for node in nodes:
        card = card_of(node)
        pool: Json = {"accelerator": card.id} | gpu_sharing(node.labels, card) if card else {}
        # A live node was sized for one pod. Only a node from `render` shows the largest that its pool allows.
        pool |= conventions.rendered_pool_keys(node, card) if is_rendered(node) else {}
        pool |= {"spot": True} if is_spot(node) else {}
        if keys.OPT_IN in node.labels:
            pool["opt_in"] = True
        if is_rendered(node) or pool not in pools.values():
            words = (card.id if card else "cpu", pool.get("partition"), "shared" * ("time_slices" in pool))
            described = "-".join(filter(None, (*words, "spot" * is_spot(node))))
            name = node.name if is_rendered(node) else node.labels.get(keys.OPT_IN, described)
            pools[unique_pool_name(name, pools)] = pool
    return dict(sorted(pools.items()))
