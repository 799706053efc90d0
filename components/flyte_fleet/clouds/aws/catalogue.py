"""EC2 instance types."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flyte_fleet.clouds.catalogue import Catalogue
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine


class Ec2Catalogue(Catalogue):
    table = Path(__file__).with_name("machines.csv")
    size_pattern = r"\.(\d{0,4}).*"
    arm_pattern = r"a1\.|[a-z]+\d+g|p\d+e-gb"
    other_accelerators = {
        r"trn\d": "Trainium chips",
        r"inf\d": "Inferentia chips",
        r"dl1\.": "Gaudi accelerators",
        r"dl2q\.": "Qualcomm AI accelerators",
        r"g4ad\.": "AMD GPUs",
        r"f\d\.": "FPGAs",
        r"vt\d\.": "video transcoding cards",
    }

    def guess(self, name: str, vcpus: int, memory_mib: int, gpus: int, card: Card | None) -> Machine:
        return replace(super().guess(name, vcpus, memory_mib, gpus, card), max_pods=_usual_max_pods(vcpus))

    def _read(self, row: Mapping[str, str]) -> Machine:
        return replace(super()._read(row), max_pods=int(row["max_pods"]))


def _usual_max_pods(vcpus: int) -> int:
    """Return how many pods the network interfaces of most Nitro families allow at this size."""
    return next((pods for most_vcpus, pods in ((2, 29), (8, 58), (48, 234)) if vcpus <= most_vcpus), 737)
