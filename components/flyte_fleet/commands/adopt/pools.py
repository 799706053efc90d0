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
from flyte_fleet.commands.adopt.hardware import divisions, hardware_keys, labelled_card
from flyte_fleet.commands.adopt.old_values import OldValues
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.live.groups import Group, free_name, group_nodes, is_stand_in, machine_of
from flyte_fleet.live.marks import is_own_label, is_spot, system_mark, unsupported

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
        groups, loose = group_nodes(nodes)
        if loose:
            message = f"no label names a pool for {listed([node.name for node in loose], 3)}, so none is described"
            fix = f"To have tasks placed there, give each set of like nodes a label {keys.POOL}=NAME, and import again."
            self.notes.append(finding("import-left-out", message, fix))
        for group in groups:
            if reason := unsupported(group.nodes[0]):
                self.notes.append(finding("import-left-out", f"the pool {group.cloud_name} is left out: {reason}", ""))
        groups = [group for group in groups if not unsupported(group.nodes[0])]
        for_tasks = [group for group in groups if not system_mark(group.nodes[0])] or groups
        for group in groups:
            if len(for_tasks) < len(groups) and (mark := system_mark(group.nodes[0])):
                message = f"the pool {group.cloud_name} is left out: {mark} keeps it for the cluster's own pods"
                self.notes.append(finding("import-left-out", message, ""))
        pools: dict[str, Json] = {}
        # A pool's label is what selects it, so those that have one choose their names first.
        for group in sorted(for_tasks, key=lambda group: keys.POOL not in group.labels):
            name = group.labels.get(keys.POOL) or group.cloud_name
            if dns_label_problem(name) or name in pools or name.startswith(keys.DOMAIN):
                name = free_name(name, pools)
            pools[name] = self._pool(name, group)
        return dict(sorted(pools.items()))

    def _note(self, name: str, message: str, fix: str) -> None:
        self.notes.append(finding("import-guess", f"the pool {name}: {message}", fix, pool=name))

    def _pool(self, name: str, group: Group) -> Json:
        note = partial(self._note, name)
        declared, machine = hardware_keys(group, self.platform, self.minor, self.model_label, note)
        spot_nodes = sum(map(is_spot, group.nodes))
        if 0 < spot_nodes < len(group.nodes):
            note("only some of its nodes are spot, and all are taken to be", "Split it by kind of capacity.")
        hardware = Hardware((machine,), machine.card, machine.gpus, None, None, bool(spot_nodes), 0, ())
        automatic = self.platform.automatic_taints(hardware, existing=True)
        taints = [taint for taint in group.taints if taint not in automatic]
        if few := [str(taint) for taint in group.taint_counts if taint not in group.taints]:
            note(f"only some of its nodes have {listed(few, 3)}, which is left out", "List it if all should have it.")
        taint_keys = {taint.key for taint in taints}
        is_set_aside = bool(_SYSTEM_NAME.fullmatch(group.cloud_name)) and any(taint.repels for taint in taints)
        if is_set_aside := is_set_aside and keys.ROLE not in taint_keys:
            note("it is tainted and named like a system pool, so it is opt-in", "Remove `opt_in` if it is for tasks.")
        maker = pool_label_of(group.nodes[0])
        labels = {
            key: value
            for key, value in group.labels.items()
            if is_own_label(key, self.platform)
            or self.values.mentions(key)
            or (key in (maker, self.model_label) and not self.platform.reserves(key))
        }
        optional = {
            "spot": bool(spot_nodes),
            "spot_for": "all" if spot_nodes and self._is_for_all(group) else None,
            "opt_in": keys.OPT_IN in taint_keys or is_set_aside,
            "draining": keys.DRAINING in taint_keys,
            "zones": self._zones(group),
            "labels": labels,
            "taints": list(map(str, taints)),
        }
        return {"existing": group.cloud_name} | declared | {key: value for key, value in optional.items() if value}

    def _zones(self, group: Group) -> list[str]:
        if self.platform.cloud != "azure":
            return group.zones
        # A node in no zone has the number of its fault domain, without the region.
        return [
            zone.rpartition("-")[2]
            for zone in group.zones
            if zone.rpartition("-")[2] != "0" and ("-" in zone or is_stand_in(group.nodes[0]))
        ]

    def _is_for_all(self, group: Group) -> bool:
        """Whether ordinary tasks are sent to this spot pool on purpose. That nothing keeps them off is not enough."""
        if keys.CAPACITY in group.labels:
            return keys.SPOT_TAINT not in group.taints
        selector = {key: value for key, value in self.config.default_node_selector.items() if key != keys.ROLE}
        if selector:
            return selector.items() <= group.labels.items()
        lists = (self.config.default_tolerations, *self.config.resource_tolerations.values())
        tolerations = [Toleration.from_manifest(one) for each in lists for one in each]
        guards = [taint for taint in group.taints if _SPOT_WORDS.search(str(taint))]
        return bool(guards) and all(any(one.tolerates(taint) for one in tolerations) for taint in guards)


def _autopilot_pools(nodes: Sequence[Node]) -> dict[str, Json]:
    """Autopilot's own pools come and go. Each kind of node that it has made becomes a PodTemplate."""
    pools: dict[str, Json] = {}
    for node in nodes:
        pool: Json = {}
        if card := labelled_card(node.labels):
            pool = {"accelerator": card.id} | divisions(node.labels, card)
            count, offered = node.labels.get(autopilot.COUNT_LABEL), autopilot.GPU_COUNTS.get(card.id, ())
            # A live node's size was chosen for one pod. A stand-in is the largest that its pool allows.
            if is_stand_in(node) and count in [str(size) for size in offered[:-1]]:
                pool["gpus"] = int(str(count))
        elif is_stand_in(node) and gke.FAMILY_LABEL in node.labels:
            pool["machine"] = machine_of(node)
        pool |= {"spot": True} if is_spot(node) else {}
        if keys.OPT_IN in node.labels:
            pool["opt_in"] = True
        if is_stand_in(node) or pool not in pools.values():
            words = (card.id if card else "cpu", pool.get("partition"), "shared" * ("time_slices" in pool))
            described = "-".join(filter(None, (*words, "spot" * is_spot(node))))
            pools[free_name(node.name if is_stand_in(node) else node.labels.get(keys.OPT_IN, described), pools)] = pool
    return dict(sorted(pools.items()))
