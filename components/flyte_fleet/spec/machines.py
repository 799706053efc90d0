"""From a pool's `machine`, `shape`, `accelerator`, `gpus`, `partition` and `time_slices` to its hardware."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

from flyte_fleet.clouds.gcp import autopilot, gke
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import KeyPath, listed
from flyte_fleet.flyte.devices import NVIDIA, find_device
from flyte_fleet.flyte.sdk import sent_device
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.hardware.cards import CARDS, Card, find_card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import SHARED_SUFFIX, Hardware
from flyte_fleet.kube.names import label_value_problem
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.spec.model import ClusterSpec, PoolSpec, ShapeSpec
from flyte_fleet.spec.validation import ErrorList

# CUDA images run to tens of gigabytes each, and the kubelet keeps up to half of a small disk for itself.
_GPU_DISK_GB = 200
_CPU_DISK_GB = 100
_MOST_TIME_SLICES = 48
_FLYTEKIT = FlyteVersion.parse("1.16.0")
_SHAPE_FIX = "Or describe the machine: shape: {cpu: 8, memory: 32Gi, gpus: 1, accelerator: L4}."


class _Unresolved(Exception):
    """The fault is recorded, and the pool has no hardware."""


def read_hardware(
    name: str, pool: PoolSpec, cluster: ClusterSpec, platform: Platform, faults: ErrorList
) -> Hardware | None:
    try:
        return _Reader(("pools", name), pool, platform, faults).hardware(cluster)
    except _Unresolved:
        return None


class _Reader:
    def __init__(self, path: KeyPath, pool: PoolSpec, platform: Platform, faults: ErrorList) -> None:
        self._path = path
        self._pool = pool
        self._platform = platform
        self._faults = faults

    def hardware(self, cluster: ClusterSpec) -> Hardware:
        pool = self._pool
        if any(self._faults.is_invalid(*self._path, key) for key in ("machine", "shape", "accelerator", "gpus")):
            raise _Unresolved
        machines = self._autopilot_machines() if self._platform.kind == "gke-autopilot" else self._machines()
        # Autopilot gives a task local SSDs only if it selects them.
        ssds = 0 if self._platform.kind == "gke-autopilot" else self._platform.ephemeral_ssds(pool.overrides)
        if ssds is not None:
            machines = tuple(replace(machine, local_ssds=ssds) for machine in machines)
        card = machines[0].card
        zones = pool.zones if pool.zones is not None else cluster.zones
        if not zones and self._platform.kind == "gke" and gke.is_zone(cluster.location or ""):
            zones = [str(cluster.location)]
        if self._platform.cloud == "azure":
            zones = [zone.rpartition("-")[2] for zone in zones or ()]
        return Hardware(
            machines=machines,
            card=card,
            gpus=machines[0].gpus,
            partition=self._partition(card),
            time_slices=self._time_slices(card),
            spot=pool.spot,
            disk_gb=pool.disk_gb or (_GPU_DISK_GB if card else _CPU_DISK_GB),
            zones=() if self._platform.kind == "gke-autopilot" else tuple(sorted(set(zones or ()))),
        )

    def _stop(self, key: str, message: str, fix: str) -> NoReturn:
        self._faults.add((*self._path, *key.split(".")), message, fix)
        raise _Unresolved

    def _machines(self) -> tuple[Machine, ...]:
        names = list(dict.fromkeys(self._pool.machine or ()))
        if not names:
            self._stop("machine", "the pool has no machine type", "Add `machine`.")
        if len(names) > 1 and self._platform.kind != "eks":
            self._stop("machine", f"a pool on {self._platform.title} has one machine type", "Make a pool for each.")
        machines = tuple(self._with_gpus(self._machine(name)) for name in names)
        for other in machines[1:]:
            if _shape_of(other) != _shape_of(machines[0]):
                message = f"{other.name} and {machines[0].name} differ in shape, and the autoscaler models only one"
                self._stop("machine", message, "List types with the same CPUs, memory and GPUs, or make two pools.")
        return machines

    def _machine(self, name: str) -> Machine:
        known = self._platform.catalogue.find(name)
        if problem := label_value_problem(name):
            self._stop("machine", f"the machine type {name[:80]!r} {problem}", "Write it as the cloud does.")
        if self._pool.shape:
            return self._described(name, self._pool.shape, known)
        if known is None:
            close = self._platform.catalogue.nearest(name)
            guess = f"Did you mean {listed(close, last='or')}?" if close else "Check its spelling."
            self._stop(
                "machine", f"the catalogue has no {self._platform.title} machine {name!r}", f"{guess} {_SHAPE_FIX}"
            )
        return known

    def _described(self, name: str, shape: ShapeSpec, known: Machine | None) -> Machine:
        if any(self._faults.is_invalid(*self._path, "shape", key) for key in ShapeSpec.known_keys()):
            raise _Unresolved
        if shape.cpu is None or shape.cpu.millis < 1000 or shape.cpu.millis % 1000:
            self._stop("shape.cpu", "a shape needs a whole number of vCPUs", "Write, for instance, cpu: 8.")
        if shape.memory is None or shape.memory.units < GIB:
            self._stop(
                "shape.memory",
                "a shape needs at least 1Gi of memory, with its unit",
                "Write, for instance, memory: 32Gi.",
            )
        if bool(shape.gpus) != bool(shape.accelerator):
            self._stop("shape", "a shape with GPUs needs both gpus and accelerator", "Add the one that is missing.")
        card = self._card("shape.accelerator", shape.accelerator) if shape.accelerator else None
        if known is None:
            return self._platform.catalogue.guess(name, shape.cpu.units, shape.memory.units // MIB, shape.gpus, card)
        if (known.gpus, known.card and known.card.model) != (shape.gpus, card and card.model):
            self._stop("shape", f"the catalogue has {known.name}, with other GPUs than this", "Remove `shape`.")
        return replace(known, vcpus=shape.cpu.units, memory_mib=shape.memory.units // MIB)

    def _card(self, key: str, name: str) -> Card:
        device, known = sent_device(name, _FLYTEKIT), find_device(name)
        if known and known.device_class != NVIDIA:
            self._stop(key, f"{name} is not an NVIDIA GPU, and the fleet runs no other", "Make that pool by hand.")
        if problem := label_value_problem(device + SHARED_SUFFIX):
            self._stop(key, f"the accelerator {name[:80]!r} {problem}", "Name it as a label would: nvidia-b300.")
        return find_card(name) or Card(device, name.upper() if known else name, device, 0, device)

    def _with_gpus(self, machine: Machine) -> Machine:
        wanted, count = self._pool.accelerator, self._pool.gpus
        card = find_card(wanted) if wanted else None
        if machine.card:
            if wanted and (card.model if card else wanted) != machine.card.model:
                message = f"{machine.name} has no {wanted}: it comes with {machine.card.model}"
                self._stop("accelerator", message, "Remove `accelerator`, or choose a machine with that GPU.")
            if count not in (None, machine.gpus):
                message = f"{machine.name} comes with {machine.gpus} {machine.card.model}, not {count}"
                self._stop("gpus", message, "Remove `gpus`, or choose another size.")
            return machine
        if not wanted and not count:
            return machine
        if not machine.attachable:
            message = f"{machine.name} has no {wanted or 'GPU'}, and none can be attached to it"
            self._stop("accelerator" if wanted else "gpus", message, "Choose a machine type that comes with the GPU.")
        if card is None or card.id not in machine.attachable:
            message = f"{machine.name} cannot take {wanted}" if wanted else "`gpus` needs the model to attach"
            self._stop("accelerator", message, f"Set accelerator to {listed(list(machine.attachable), last='or')}.")
        counts = machine.attachable[card.id]
        if (1 if count is None else count) not in counts:
            message = f"{machine.name} cannot take {1 if count is None else count} {card.model}"
            self._stop("gpus", message, f"Set gpus to {listed(list(map(str, counts)), last='or')}.")
        return replace(machine, card=card, gpus=count or 1)

    def _autopilot_machines(self) -> tuple[Machine, ...]:
        pool = self._pool
        if not (pool.machine or pool.accelerator or pool.gpus):
            return (autopilot.GENERAL_PURPOSE,)
        named = self._machines() if pool.machine else ()
        if named and not named[0].card:
            return named
        card = named[0].card if named else find_card(pool.accelerator or "")
        if card is None or card.id not in autopilot.GPU_COUNTS:
            fix = f"Set accelerator to {listed(list(autopilot.GPU_COUNTS), most=20, last='or')}."
            self._stop("accelerator", f"Autopilot does not offer {card.model if card else 'this GPU'}", fix)
        counts = autopilot.GPU_COUNTS[card.id]
        if pool.gpus not in (None, *counts):
            fix = f"Set gpus to {listed(list(map(str, counts)), last='or')}, or remove it to allow them all."
            self._stop("gpus", f"Autopilot has no node with {pool.gpus} {card.model}", fix)
        # A divided card is taken a slice at a time, so one size of node is enough.
        counts = (pool.gpus,) if pool.gpus else counts[:1] if pool.partition or pool.time_slices else counts
        return named or tuple(filter(None, (autopilot.largest_machine(card, count) for count in counts)))

    def _partition(self, card: Card | None) -> str | None:
        profile = self._pool.partition and self._pool.partition.lower()
        if profile is None:
            return None
        if card is None or not card.partitions:
            models = sorted({other.model for other in CARDS.values() if self._platform.partitions(other)})
            message = f"{card.model if card else 'a machine without GPUs'} has no MIG profiles"
            self._stop("partition", message, f"Use time_slices, or a card with MIG: {listed(models, last='or')}.")
        # The fleet does not make an existing pool's slices, so whatever the card can do is possible there.
        offered = list(card.partitions) if self._pool.existing else self._platform.partitions(card)
        if profile not in offered:
            lacks = f"{self._platform.title} cannot make" if profile in card.partitions else "there is no profile"
            fix = f"Choose {listed(offered, last='or')}." if offered else "Use time_slices, or another card."
            self._stop("partition", f"{lacks} {profile} on this {card.model} ({card.memory_gb} GB)", fix)
        return profile

    def _time_slices(self, card: Card | None) -> int | None:
        slices = self._pool.time_slices
        if slices is None:
            return None
        if card is None:
            self._stop("time_slices", "the machine has no GPU to share", "Remove `time_slices`.")
        if self._pool.partition:
            self._stop("time_slices", "a pool is partitioned or time-sliced, not both", "Keep one of the two keys.")
        if not 2 <= slices <= _MOST_TIME_SLICES:
            message = f"from 2 to {_MOST_TIME_SLICES} tasks can share a card"
            self._stop("time_slices", message, "Choose a number in that range, or remove the key.")
        return slices


def _shape_of(machine: Machine) -> tuple[object, ...]:
    return machine.vcpus, machine.memory_mib, machine.gpus, machine.card, machine.arch
