"""Compute Engine machine types, including custom ones and the GPUs that can be attached to an N1."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flyte_fleet.clouds.catalogue import Catalogue
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine

# From the fourth generation on, a series boots only from Hyperdisk.
_HYPERDISK_ONLY = r"[a-z][4-9]|a3-ultragpu-"

# The most vCPUs that an N1 may have with each number of a card. Source: GKE's cluster autoscaler (see machines.csv),
# deprecated_machine_types_gpu_config.go.
_N1_VCPU_LIMITS = {
    "T4": {1: 48, 2: 48, 4: 96},
    "V100": {1: 12, 2: 24, 4: 48, 8: 96},
    "P100": {1: 16, 2: 32, 4: 64},
    "P4": {1: 24, 2: 48, 4: 96},
}
_N1_MIB_PER_VCPU = 6656

_CUSTOM = r"(?:(n1|n2d?|n4[ad]?|e2|g2)-)?custom-([1-9][0-9]{0,2})-([1-9][0-9]{2,6})(-ext)?"


class GceCatalogue(Catalogue):
    table = Path(__file__).with_name("machines.csv")
    size_pattern = r"-(\d{1,4})"
    arm_pattern = r"[a-z]\da-|a4x-"
    other_accelerators = {r"(ct|tpu)\d": "TPUs"}

    def find(self, name: str) -> Machine | None:
        return super().find(name) or self._custom(name.lower())

    def guess(self, name: str, vcpus: int, memory_mib: int, gpus: int, card: Card | None) -> Machine:
        lower = name.lower()
        return replace(
            super().guess(name, vcpus, memory_mib, gpus, card),
            disk_type="hyperdisk-balanced" if re.match(_HYPERDISK_ONLY, lower) else "pd-balanced",
            attachable={} if gpus else _attachable(lower, vcpus, memory_mib),
        )

    def ssds_for(self, machine: Machine) -> int:
        """Return the local SSDs that the machine comes with, or else the fewest that it can be given, or 0."""
        row = self._rows.get(machine.name)
        if row is None and (custom := re.fullmatch(_CUSTOM, machine.name)):
            # A count that suits a machine also suits the smaller ones of its series.
            series = (row for name, row in self._rows.items() if name.startswith(f"{custom[1] or 'n1'}-standard-"))
            row = next((row for row in series if int(row["vcpus"]) >= int(custom[2])), None)
        return int(row["local_ssds"] or row["fewest_ssds"] or 0) if row else 0

    def _read(self, row: Mapping[str, str]) -> Machine:
        machine = super()._read(row)
        return replace(
            machine,
            attachable=_attachable(machine.name, machine.vcpus, machine.memory_mib),
            disk_type=row["disk_type"],
            scarce=row["scarce"] == "yes",
            local_ssds=int(row["local_ssds"] or 0),
        )

    def _custom(self, name: str) -> Machine | None:
        """Return a custom machine type if it obeys the rules that all series share. Each series has more limits."""
        match = re.fullmatch(_CUSTOM, name)
        if match is None:
            return None
        series, vcpus, memory_mib = match[1] or "n1", int(match[2]), int(match[3])
        if memory_mib % 256 or (vcpus % 2 and series != "n4a" and (series, vcpus) != ("n1", 1)):
            return None
        if series == "g2":
            # Only the memory can be chosen, and the vCPUs fix the GPUs.
            standard = self.find(f"g2-standard-{vcpus}")
            return standard and replace(standard, name=name, memory_mib=memory_mib)
        return self.guess(name.removeprefix("n1-"), vcpus, memory_mib, 0, None)


def _attachable(name: str, vcpus: int, memory_mib: int) -> dict[str, tuple[int, ...]]:
    if not name.startswith(("n1-", "custom-")):
        return {}
    # Extended memory counts as the vCPUs that it would otherwise take.
    size = max(vcpus, memory_mib / _N1_MIB_PER_VCPU)
    return {
        card: counts
        for card, limits in _N1_VCPU_LIMITS.items()
        if (counts := tuple(count for count, limit in limits.items() if size <= limit))
    }
