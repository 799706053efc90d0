"""The `pools` of an imported stack."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from flyte_fleet import keys
from flyte_fleet.clouds.gcp import autopilot, gke
from flyte_fleet.clouds.listing import pool_label_of
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.commands.adopt.hardware import gpu_sharing, hardware_keys, labelled_card
from flyte_fleet.commands.adopt.old_values import OldValues
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.live.classification import is_spot, is_user_label, system_mark, unsupported
from flyte_fleet.live.pools import LivePool, group_by_pool, is_rendered, machine_of, unique_pool_name

_SPOT_WORDS = re.compile("spot|preempt|interrupt", re.IGNORECASE)
_SYSTEM_NAME = re.compile(r"sys(tem)?([-_]?(pool|nodes?|[0-9]+))?", re.IGNORECASE)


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
        if self.platform.kind == "gke-autopilot":
            return _autopilot_pools(nodes)
        live_pools, unpooled = group_by_pool(nodes)
        if unpooled:
            message = f"no label names a pool for {listed([node.name for node in unpooled], 3)}, so none is described"
            fix = f"To have tasks placed there, give each set of like nodes a label {keys.POOL}=NAME, and import again."
            self.notes.append(finding("import-left-out", message, fix))
        for live_pool in live_pools:
            if reason := unsupported(live_pool.nodes[0]):
                self.notes.append(
                    finding("import-left-out", f"the pool {live_pool.pool_name} is left out: {reason}", "")
                )
        live_pools = [live_pool for live_pool in live_pools if not unsupported(live_pool.nodes[0])]
        for_tasks = [live_pool for live_pool in live_pools if not system_mark(live_pool.nodes[0])] or live_pools
        for live_pool in live_pools:
            if len(for_tasks) < len(live_pools) and (mark := system_mark(live_pool.nodes[0])):
                message = f"the pool {live_pool.pool_name} is left out: {mark} keeps it for the cluster's own pods"
                self.notes.append(finding("import-left-out", message, ""))
        pools: dict[str, Json] = {}
        # A pool's label is what selects it, so those that have one choose their names first.
        for live_pool in sorted(for_tasks, key=lambda live_pool: keys.POOL not in live_pool.labels):
            name = live_pool.labels.get(keys.POOL) or live_pool.pool_name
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
            note("only some of its nodes are spot, and all are taken to be", "Split it by kind of capacity.")
        hardware = Hardware((machine,), machine.card, machine.gpus, None, None, bool(spot_nodes), 0, ())
        automatic = self.platform.automatic_taints(hardware, existing=True)
        taints = [taint for taint in live_pool.taints if taint not in automatic]
        if few := [str(taint) for taint in live_pool.taint_counts if taint not in live_pool.taints]:
            note(f"only some of its nodes have {listed(few, 3)}, which is left out", "List it if all should have it.")
        taint_keys = {taint.key for taint in taints}
        is_set_aside = bool(_SYSTEM_NAME.fullmatch(live_pool.pool_name)) and any(taint.repels for taint in taints)
        if is_set_aside := is_set_aside and keys.ROLE not in taint_keys:
            note("it is tainted and named like a system pool, so it is opt-in", "Remove `opt_in` if it is for tasks.")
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
            "opt_in": keys.OPT_IN in taint_keys or is_set_aside,
            "draining": keys.DRAINING in taint_keys,
            "zones": self._zones(live_pool),
            "labels": labels,
            "taints": list(map(str, taints)),
        }
        return {"existing": live_pool.pool_name} | declared | {key: value for key, value in optional.items() if value}

    def _zones(self, live_pool: LivePool) -> list[str]:
        if self.platform.cloud != "azure":
            return live_pool.zones
        # A node in no zone has the number of its fault domain, without the region.
        return [
            zone.rpartition("-")[2]
            for zone in live_pool.zones
            if zone.rpartition("-")[2] != "0" and ("-" in zone or is_rendered(live_pool.nodes[0]))
        ]

    def _is_for_all(self, live_pool: LivePool) -> bool:
        """Whether ordinary tasks are sent to this spot pool on purpose. That nothing keeps them off is not enough."""
        if keys.CAPACITY in live_pool.labels:
            return keys.SPOT_TAINT not in live_pool.taints
        selector = {key: value for key, value in self.config.default_node_selector.items() if key != keys.ROLE}
        if selector:
            return selector.items() <= live_pool.labels.items()
        lists = (self.config.default_tolerations, *self.config.resource_tolerations.values())
        tolerations = [Toleration.from_manifest(one) for each in lists for one in each]
        guards = [taint for taint in live_pool.taints if _SPOT_WORDS.search(str(taint))]
        return bool(guards) and all(any(one.tolerates(taint) for one in tolerations) for taint in guards)


def _autopilot_pools(nodes: Sequence[Node]) -> dict[str, Json]:
    """Autopilot's own pools come and go. Each kind of node that it has made becomes a PodTemplate."""
    pools: dict[str, Json] = {}
    for node in nodes:
        pool: Json = {}
        if card := labelled_card(node.labels):
            pool = {"accelerator": card.id} | gpu_sharing(node.labels, card)
            count, offered = node.labels.get(autopilot.COUNT_LABEL), autopilot.GPU_COUNTS.get(card.id, ())
            # A live node's size was chosen for one pod. A stand-in is the largest that its pool allows.
            if is_rendered(node) and count in [str(size) for size in offered[:-1]]:
                pool["gpus"] = int(str(count))
        elif is_rendered(node) and gke.FAMILY_LABEL in node.labels:
            pool["machine"] = machine_of(node)
        pool |= {"spot": True} if is_spot(node) else {}
        if keys.OPT_IN in node.labels:
            pool["opt_in"] = True
        if is_rendered(node) or pool not in pools.values():
            words = (card.id if card else "cpu", pool.get("partition"), "shared" * ("time_slices" in pool))
            described = "-".join(filter(None, (*words, "spot" * is_spot(node))))
            pools[
                unique_pool_name(node.name if is_rendered(node) else node.labels.get(keys.OPT_IN, described), pools)
            ] = pool
    return dict(sorted(pools.items()))
