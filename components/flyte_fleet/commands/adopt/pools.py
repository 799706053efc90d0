"""Build the `pools` section of an imported stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from flyte_fleet import keys
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.listing import CONVENTIONS, pool_label_of
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.commands.adopt.hardware import hardware_keys
from flyte_fleet.commands.adopt.old_values import OldValues
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.live.classification import EXCLUSION_TEXT, is_spot, is_spot_taint, is_user_label
from flyte_fleet.live.gpus import card_of, gpu_sharing, other_accelerator
from flyte_fleet.live.pools import LivePool, group_by_pool, is_rendered, unique_pool_name


@dataclass
class PoolReader:
    platform: Platform
    minor: int
    # The label that names the GPU model, if it is not the fleet's own.
    model_label: str | None
    values: OldValues
    config: FlyteConfig
    notes: list[Finding]

    def pools(self, nodes: Sequence[Node]) -> dict[str, Json]:
        if self.platform.makes_node_per_pod:
            return _pools_by_hardware(nodes, CONVENTIONS[self.platform.kind])
        live_pools, unpooled = group_by_pool(nodes)
        if unpooled:
            message = f"left out {listed([node.name for node in unpooled], 3)}, which no label assigns to a pool"
            fix = f"To run tasks there, give each set of identical nodes a label {keys.POOL}=NAME, and import again."
            self.notes.append(finding("import-left-out", message, fix))
        supported = [live_pool for live_pool in live_pools if not _why_unsupported(live_pool)]
        for_tasks = [live_pool for live_pool in supported if Exclusion.SYSTEM not in live_pool.exclusions] or supported
        kept = {live_pool.name for live_pool in for_tasks}
        for live_pool in live_pools:
            if live_pool.name not in kept:
                reason = _why_unsupported(live_pool) or EXCLUSION_TEXT[Exclusion.SYSTEM]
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
        declared, machine = hardware_keys(live_pool, self.platform, self.minor, self.model_label, note)
        spot_nodes = sum(map(is_spot, live_pool.nodes))
        if 0 < spot_nodes < len(live_pool.nodes):
            note(
                "only some of its nodes are spot, and it was imported with `spot: true`",
                "Split it into a spot pool and an on-demand pool.",
            )
        hardware = Hardware((machine,), machine.card, machine.gpus, None, None, bool(spot_nodes), 0, ())
        automatic = self.platform.automatic_taints(hardware, existing=True)
        taints = [taint for taint in live_pool.taints if taint not in automatic]
        if few := [str(taint) for taint in live_pool.taint_counts if taint not in live_pool.taints]:
            note(
                f"left out the taint {listed(few, 3)}, which only some of its nodes have",
                "Add it to the pool's `taints` if every node should have it.",
            )
        if is_named_system := Exclusion.NAMED_SYSTEM in live_pool.exclusions:
            message = f"it {EXCLUSION_TEXT[Exclusion.NAMED_SYSTEM]}, so it was imported with `opt_in: true`"
            note(message, "Remove `opt_in` if the pool is for ordinary tasks.")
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
            "spot_for": "all" if spot_nodes and self._is_for_all(live_pool) else None,
            "opt_in": Exclusion.OPT_IN in live_pool.exclusions or is_named_system,
            "draining": Exclusion.DRAINING in live_pool.exclusions,
            "zones": self._zones(live_pool),
            "labels": labels,
            "taints": list(map(str, taints)),
        }
        return {"existing": live_pool.name} | declared | {key: value for key, value in optional.items() if value}

    def _zones(self, live_pool: LivePool) -> list[str]:
        conventions, rendered = CONVENTIONS[self.platform.kind], is_rendered(live_pool.nodes[0])
        return [zone for label in live_pool.zones if (zone := conventions.zone_in_stack(label, rendered))]

    def _is_for_all(self, live_pool: LivePool) -> bool:
        """Return whether the config sends ordinary tasks to this spot pool on purpose, rather than just allowing it."""
        if keys.CAPACITY in live_pool.labels:
            return keys.SPOT_TAINT not in live_pool.taints
        selector = {key: value for key, value in self.config.default_node_selector.items() if key != keys.ROLE}
        if selector:
            return selector.items() <= live_pool.labels.items()
        lists = (self.config.default_tolerations, *self.config.resource_tolerations.values())
        tolerations = [Toleration.from_manifest(one) for each in lists for one in each]
        spot_taints = list(filter(is_spot_taint, live_pool.taints))
        return bool(spot_taints) and all(any(one.tolerates(taint) for one in tolerations) for taint in spot_taints)


def _why_unsupported(live_pool: LivePool) -> str | None:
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
