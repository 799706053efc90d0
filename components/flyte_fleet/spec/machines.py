"""Reading a pool's hardware from its `machine`, `shape`, `accelerator`, `gpus`, `partition` and `time_slices`."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

from flyte_fleet.findings import listed
from flyte_fleet.flyte.devices import NVIDIA, find_device
from flyte_fleet.flyte.sdk import sent_device
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.hardware.cards import CARDS, Card, find_card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import SHARED_SUFFIX, Hardware
from flyte_fleet.kube.names import label_value_problem
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.spec.capacity_keys import with_capacity_keys
from flyte_fleet.spec.model import ShapeSpec
from flyte_fleet.spec.pool_rules import PoolEntry

# CUDA images run to tens of gigabytes each, and the kubelet keeps up to half of a small disk for itself.
_GPU_DISK_GB = 200
_CPU_DISK_GB = 100
_MOST_TIME_SLICES = 48
_FLYTEKIT = FlyteVersion.parse("1.16.0")
_SHAPE_FIX = "Or describe the machine: shape: {cpu: 8, memory: 32Gi, gpus: 1, accelerator: L4}."


class UnknownHardware(Exception):
    """The pool's hardware cannot be worked out. The error has already been recorded."""


class HardwareReader:
    """Its methods raise UnknownHardware at the first error."""

    def __init__(self, entry: PoolEntry) -> None:
        self.entry = entry
        self._pool = entry.spec
        self._platform = entry.platform
        if any(map(entry.is_invalid, ("machine", "shape", "accelerator", "gpus"))):
            raise UnknownHardware

    def hardware(self, machines: tuple[Machine, ...], allows_any_partition: bool = False) -> Hardware:
        """Return the pool's hardware on these machines. By default, the cloud must offer its MIG profile."""
        pool, cluster, card = self._pool, self.entry.cluster, machines[0].card
        zones = pool.zones if pool.zones is not None else cluster.zones
        hardware = Hardware(
            machines=machines,
            card=card,
            gpus=machines[0].gpus,
            partition=self._partition(card, allows_any_partition),
            time_slices=self._time_slices(card),
            spot=pool.spot,
            disk_gb=pool.disk_gb or (_GPU_DISK_GB if card else _CPU_DISK_GB),
            zones=tuple(sorted(set(self._platform.pool_zones(zones or (), cluster.location)))),
        )
        return with_capacity_keys(self.entry, hardware)

    def fail(self, key: str, message: str, fix: str) -> NoReturn:
        self.entry.add_error(tuple(key.split(".")), message, fix)
        raise UnknownHardware

    def machines(self) -> tuple[Machine, ...]:
        """Return the machine types that `machine` names, with the GPUs and local SSDs that the pool gives them."""
        names = self._names()
        if len(names) > 1 and not self._platform.allows_several_machine_types:
            message = f"a pool on {self._platform.title} has one machine type"
            self.fail("machine", message, f"Make a pool for each.{self._offer_of_karpenter(names)}")
        machines = tuple(self._with_gpus(self._machine(name)) for name in names)
        for other in machines[1:]:
            if _shape_of(other) != _shape_of(machines[0]):
                message = f"{other.name} and {machines[0].name} differ in shape, and the autoscaler needs them alike"
                fix = "List types with the same CPUs, memory and GPUs, or make two pools."
                self.fail("machine", message, fix + self._offer_of_karpenter(names))
        ssds = self._platform.ephemeral_ssds(self._pool.overrides)
        return machines if ssds is None else tuple(replace(machine, local_ssds=ssds) for machine in machines)

    def sizes(self) -> tuple[Machine, ...]:
        """Return the machine types that `machine` names, the largest first. They may differ in size alone."""
        names = self._names()
        if len(names) > 1 and self._pool.shape:
            message = f"shape describes one machine type, and machine lists {len(names)}"
            self.fail("shape", message, "Give the type that the catalogue lacks a pool of its own.")
        first, *others = machines = list(dict.fromkeys(self._with_gpus(self._machine(name)) for name in names))
        for other in others:
            if other.card != first.card:
                message = f"{_with_card(first)} and {_with_card(other)}, but a pool has one kind of accelerator"
                self.fail("machine", message, "Make a pool for each.")
            if other.arch != first.arch:
                message = f"{first.name} is {first.arch} and {other.name} is {other.arch}, but an image runs on one"
                self.fail("machine", message, "Make a pool for each.")
        return tuple(sorted(machines, key=lambda one: (-one.gpus, -one.vcpus, -one.memory_mib, one.name)))

    def _offer_of_karpenter(self, names: list[str]) -> str:
        """Return a sentence to add to a fix, if a Karpenter pool could have all of these machine types."""
        kinds = {machine and (machine.card, machine.arch) for machine in map(self._platform.catalogue.find, names)}
        pool = self._pool
        needs_group = pool.existing or pool.min or pool.partition or pool.time_slices or pool.overrides
        if self._platform.karpenter and not needs_group and len(kinds) == 1 and all(kinds):
            return " Or write `provisioner: karpenter`, which allows several sizes."
        return ""

    def _names(self) -> list[str]:
        if not self._pool.machine:
            self.fail("machine", "the pool has no machine type", "Add `machine`.")
        return list(dict.fromkeys(self._pool.machine))

    def _machine(self, name: str) -> Machine:
        known = self._platform.catalogue.find(name)
        if problem := label_value_problem(name):
            self.fail("machine", f"the machine type {name[:80]!r} {problem}", "Write it as the cloud does.")
        if self._pool.shape:
            return self._from_shape(name, self._pool.shape, known)
        if known is None and (other := self._platform.catalogue.other_accelerator(name)):
            message = f"{name} has {other}, and flyte-fleet supports only NVIDIA GPUs"
            self.fail("machine", message, "Choose a machine with NVIDIA GPUs, or create this pool outside the fleet.")
        if known is None:
            close = self._platform.catalogue.nearest(name)
            guess = f"Did you mean {listed(close, last='or')}?" if close else "Check its spelling."
            self.fail(
                "machine", f"the catalogue has no {self._platform.title} machine {name!r}", f"{guess} {_SHAPE_FIX}"
            )
        return known

    def _from_shape(self, name: str, shape: ShapeSpec, known: Machine | None) -> Machine:
        """Return the machine that `shape` describes. For a listed machine, it may correct the CPUs and memory."""
        if any(self.entry.is_invalid("shape", key) for key in ShapeSpec.known_keys()):
            raise UnknownHardware
        if shape.cpu is None or shape.cpu.millis < 1000 or shape.cpu.millis % 1000:
            self.fail("shape.cpu", "a shape needs a whole number of vCPUs", "Write, for instance, cpu: 8.")
        if shape.memory is None or shape.memory.units < GIB:
            self.fail(
                "shape.memory",
                "a shape needs at least 1Gi of memory, with its unit",
                "Write, for instance, memory: 32Gi.",
            )
        if bool(shape.gpus) != bool(shape.accelerator):
            self.fail("shape", "a shape with GPUs needs both gpus and accelerator", "Add the one that is missing.")
        card = self._card("shape.accelerator", shape.accelerator) if shape.accelerator else None
        if known is None:
            return self._platform.catalogue.guess(name, shape.cpu.units, shape.memory.units // MIB, shape.gpus, card)
        if (known.gpus, known.card and known.card.model) != (shape.gpus, card and card.model):
            self.fail("shape", f"the catalogue has {known.name}, with other GPUs than this", "Remove `shape`.")
        return replace(known, vcpus=shape.cpu.units, memory_mib=shape.memory.units // MIB)

    def _card(self, key: str, name: str) -> Card:
        device, known = sent_device(name, _FLYTEKIT), find_device(name)
        if known and known.device_class != NVIDIA:
            self.fail(
                key,
                f"{name} is not an NVIDIA GPU, and flyte-fleet supports only NVIDIA GPUs",
                "Create this pool outside the fleet.",
            )
        if problem := label_value_problem(device + SHARED_SUFFIX):
            self.fail(
                key, f"the accelerator {name[:80]!r} {problem}", "Write it as a label value, such as nvidia-b300."
            )
        return find_card(name) or Card(device, name.upper() if known else name, device, 0, device)

    def _with_gpus(self, machine: Machine) -> Machine:
        """Return the machine with the GPUs that the pool attaches, or check them against those that it comes with."""
        wanted, count = self._pool.accelerator, self._pool.gpus
        card = find_card(wanted) if wanted else None
        if machine.card:
            if wanted and (card.model if card else wanted) != machine.card.model:
                message = f"{machine.name} has no {wanted}: it comes with {machine.card.model}"
                self.fail("accelerator", message, "Remove `accelerator`, or choose a machine with that GPU.")
            if count not in (None, machine.gpus):
                message = f"{machine.name} comes with {machine.gpus} {machine.card.model}, not {count}"
                self.fail("gpus", message, "Remove `gpus`, or choose another size.")
            return machine
        if not wanted and not count:
            return machine
        if not machine.attachable:
            message = f"{machine.name} has no {wanted or 'GPU'}, and none can be attached to it"
            self.fail("accelerator" if wanted else "gpus", message, "Choose a machine type that comes with the GPU.")
        if card is None or card.id not in machine.attachable:
            message = (
                f"{wanted} cannot be attached to {machine.name}"
                if wanted
                else "`gpus` is set, but not which GPU model to attach"
            )
            self.fail("accelerator", message, f"Set accelerator to {listed(list(machine.attachable), last='or')}.")
        counts = machine.attachable[card.id]
        if (1 if count is None else count) not in counts:
            message = f"{1 if count is None else count} {card.model} cannot be attached to {machine.name}"
            self.fail("gpus", message, f"Set gpus to {listed(list(map(str, counts)), last='or')}.")
        return replace(machine, card=card, gpus=count or 1)

    def _partition(self, card: Card | None, allows_any: bool) -> str | None:
        profile = self._pool.partition and self._pool.partition.lower()
        if profile is None:
            return None
        if card is None or not card.partitions:
            models = sorted({other.model for other in CARDS.values() if self._platform.partitions(other)})
            message = f"{card.model if card else 'a machine without GPUs'} has no MIG profiles"
            self.fail("partition", message, f"Use time_slices, or a card with MIG: {listed(models, last='or')}.")
        offered = list(card.partitions) if allows_any else self._platform.partitions(card)
        if profile not in offered:
            lacks = f"{self._platform.title} cannot make" if profile in card.partitions else "there is no profile"
            fix = f"Choose {listed(offered, last='or')}." if offered else "Use time_slices, or another card."
            self.fail("partition", f"{lacks} {profile} on this {card.model} ({card.memory_gb} GB)", fix)
        return profile

    def _time_slices(self, card: Card | None) -> int | None:
        slices = self._pool.time_slices
        if slices is None:
            return None
        if card is None:
            self.fail("time_slices", "the machine has no GPU to share", "Remove `time_slices`.")
        if self._pool.partition:
            self.fail("time_slices", "a pool is partitioned or time-sliced, not both", "Keep one of the two keys.")
        if not 2 <= slices <= _MOST_TIME_SLICES:
            message = f"time_slices is {slices}, and from 2 to {_MOST_TIME_SLICES} tasks can share a card"
            self.fail("time_slices", message, "Choose a number in that range, or remove the key.")
        return slices


def _with_card(machine: Machine) -> str:
    return f"{machine.name} has {machine.card.id if machine.card else 'no GPU'}"


def _shape_of(machine: Machine) -> tuple[object, ...]:
    return machine.vcpus, machine.memory_mib, machine.gpus, machine.card, machine.arch
