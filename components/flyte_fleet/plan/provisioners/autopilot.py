"""A pool on GKE Autopilot. It is only a set of node selectors, from which Autopilot creates a node for each pod."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet import keys
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.clouds.gcp import autopilot, capacity, gke
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.taints import Taint
from flyte_fleet.plan.planned import NodeSize, PlannedPool
from flyte_fleet.plan.pools import build_pool, node_size
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.machines import HardwareReader
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry, refuse_keys

_UNUSABLE_KEYS = ("min", "labels", "taints", "reservation", "protect", "existing", "overrides", "draining", "disk_gb")
# Autopilot creates a node with one of these labels only for a pod that selects it. The plan models that as a taint.
_EXCLUSIVE_LABELS = (
    gke.ACCELERATOR_LABEL,
    gke.PARTITION_LABEL,
    gke.SHARING_LABEL,
    gke.SPOT_LABEL,
    capacity.FLEX_START_LABEL,
    capacity.LOCAL_SSD_LABEL,
    keys.OPT_IN,
)


class AutopilotProvisioner(Provisioner):
    name = "Autopilot"

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        return isinstance(platform, autopilot.Autopilot)

    def read_hardware(self, reader: HardwareReader) -> Hardware:
        # A task gets local SSDs only if it selects them.
        return reader.hardware(tuple(replace(machine, local_ssds=0) for machine in _machines(reader)))

    def check(self, entry: PoolEntry) -> None:
        refuse_keys(entry, _UNUSABLE_KEYS, "on Autopilot, where a pool is only a PodTemplate")

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        hardware = declaration.hardware[name]
        sizes = [_size(name, machine, declaration) for machine in reversed(hardware.machines)]
        pool = build_pool(name, declaration, sizes, _selector(name, hardware, declaration), {}, ())
        return replace(pool, traits=replace(pool.traits, has_own_nodes=False, routed_by_selector=True))

    def advise(self, pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
        usable = [pool.traits for pool in pools if not pool.traits.closed]
        for pool in (pool for pool in usable if pool.spot):
            message = (
                "Autopilot ignores a preference for spot, so where an on-demand pool fits too, only a task "
                f"that names {pool.name} gets spot. Such a task gets it even if it is not interruptible"
            )
            fix = f"Name {pool.name} in the tasks that should run on spot, and make them interruptible."
            yield finding("autopilot-spot", message, fix, pool.where, pool.name)
        if any(pool.gpus for pool in usable):
            yield _unconfirmed_admission(declaration)
        yield from _ignored_keys(pools, declaration)

    def updating_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        return {"selector": dict(pool.selector)}


def _machines(reader: HardwareReader) -> tuple[Machine, ...]:
    """Return each size of machine that Autopilot may choose for the pool, the smallest first."""
    pool = reader.entry.spec
    if not (pool.machine or pool.accelerator or pool.gpus):
        return (autopilot.GENERAL_PURPOSE,)
    named = reader.machines() if pool.machine else ()
    if named and not named[0].card:
        return named
    card = named[0].card if named else find_card(pool.accelerator or "")
    if card is None or card.id not in autopilot.GPU_COUNTS:
        fix = f"Set accelerator to {listed(list(autopilot.GPU_COUNTS), most=20, last='or')}."
        reader.fail("accelerator", f"Autopilot does not offer {card.model if card else 'this GPU'}", fix)
    counts = autopilot.GPU_COUNTS[card.id]
    if pool.gpus not in (None, *counts):
        fix = f"Set gpus to {listed(list(map(str, counts)), last='or')}, or remove it to allow them all."
        reader.fail("gpus", f"Autopilot has no node with {pool.gpus} {card.model}", fix)
    # A task takes only one slice of a partitioned or time-sliced card, so one size of node is enough.
    counts = (pool.gpus,) if pool.gpus else counts[:1] if pool.partition or pool.time_slices else counts
    return named or tuple(filter(None, (autopilot.largest_machine(card, count) for count in counts)))


def _selector(name: str, hardware: Hardware, declaration: Declaration) -> dict[str, str]:
    spec, selector = declaration.spec.pools[name], gke.gpu_labels(hardware) | capacity.capacity_labels(hardware)
    if hardware.card and len(hardware.machines) == 1:
        selector[autopilot.COUNT_LABEL] = str(hardware.gpus)
    if spec.machine and not hardware.card:
        selector[gke.FAMILY_LABEL] = declaration.platform.automatic_labels(hardware)[gke.FAMILY_LABEL]
    return selector | ({gke.SPOT_LABEL: "true"} if hardware.spot else {}) | ({keys.OPT_IN: name} if spec.opt_in else {})


def _size(name: str, machine: Machine, declaration: Declaration) -> NodeSize:
    hardware = replace(declaration.hardware[name], machines=(machine,), gpus=machine.gpus)
    labels = _selector(name, hardware, declaration)
    taints = tuple(Taint(key, labels[key]) for key in _EXCLUSIVE_LABELS if key in labels)
    return node_size(hardware, labels, (keys.GPU_TAINT, *taints) if hardware.card else taints, declaration)


def _unconfirmed_admission(declaration: Declaration) -> Finding:
    if declaration.kubernetes_minor >= FIRST_MINOR:
        message = (
            "a task that uses accelerator= or a bare GPU count gets its node selectors from the routing policy. Google "
            "does not say whether Autopilot admits Flyte's node affinity beside them"
        )
    else:
        message = (
            f"before Kubernetes 1.{FIRST_MINOR}, Autopilot denies a task with a bare GPU count, and accelerator= gives "
            "only node affinity, where Google documents only node selectors"
        )
    fix = "Run one such task to find out. A task that names its pool's PodTemplate uses only what Google documents."
    return finding("autopilot-unconfirmed", message, fix)


def _ignored_keys(pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
    """Yield a warning for each key that changes nothing here. It is no error, since stacks often share their pools."""

    def ignored(reason: str, *path: str, pool: str | None = None) -> Finding:
        message = f"{path[-1]} does nothing on {declaration.platform.title}: {reason}"
        return finding("key-does-nothing", message, "Remove the key.", declaration.source.where(*path), pool)

    any_zone = "it chooses the zone, unless a task selects one"
    if declaration.spec.cluster.zones:
        yield ignored(any_zone, "cluster", "zones")
    for pool in pools:
        reasons = {
            "zones": pool.spec.zones and any_zone,
            "max": pool.spec.max and "only your quota limits its nodes",
            "small_tasks": pool.spec.small_tasks == "allow" and "it makes a node to fit each task",
        }
        yield from (ignored(why, "pools", pool.name, key, pool=pool.name) for key, why in reasons.items() if why)
