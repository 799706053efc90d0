"""What an EC2 instance type has besides CPUs, memory and GPUs: EFA, local disks and Capacity Blocks."""

from __future__ import annotations

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.quantity import GIB


class Features(NamedTuple):
    # The network cards that each take one EFA interface.
    efa_cards: range = range(0)
    nvme_gib: int = 0
    has_capacity_blocks: bool = False


def features_of(machine: Machine) -> Features:
    return _table().get(machine.name.lower(), Features())


@cache
def _table() -> dict[str, Features]:
    with Path(__file__).with_name("features.csv").open(encoding="utf-8", newline="") as table:
        return {row["name"]: _read(row) for row in csv.DictReader(line for line in table if line[0] != "#")}


def _read(row: dict[str, str]) -> Features:
    first = int(row["first_efa_card"] or 0)
    cards = range(first, first + int(row["efa_interfaces"] or 0))
    return Features(cards, int(row["nvme_gb"] or 0) * 10**9 // GIB, bool(row["capacity_block"]))
