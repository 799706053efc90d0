"""What the nodes of one pool are made of."""

from __future__ import annotations

from dataclasses import dataclass

from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine

SHARED_SUFFIX = "-shared"


@dataclass(frozen=True)
class Hardware:
    # The cloud may start any of these. In a node group they all have the same CPUs, memory and GPUs.
    machines: tuple[Machine, ...]
    card: Card | None
    # The number of physical cards on a node.
    gpus: int
    partition: str | None
    time_slices: int | None
    spot: bool
    disk_gb: int
    zones: tuple[str, ...]
    # The pool's keys of these names. Each is set only if the cloud serves it for these machines.
    fabric: bool = False
    capacity_block: bool = False
    flex_start: bool = False
    local_ssd: bool = False
    fast_pull: bool = False
    # 35 for `node_version: "1.35"`. Without that key the nodes are taken to have the cluster's version.
    node_minor: int | None = None

    @property
    def machine(self) -> Machine:
        return self.machines[0]

    @property
    def shares_per_card(self) -> int:
        return self.card.partitions[self.partition] if self.card and self.partition else self.time_slices or 1

    @property
    def advertised_gpus(self) -> int:
        """Return a node's `nvidia.com/gpu` capacity, in which each slice counts as one GPU."""
        return self.gpus * self.shares_per_card

    @property
    def device(self) -> str | None:
        """Return the value of the accelerator label. A time-sliced card has its own, so no task gets one by mistake."""
        return self.card.device + (SHARED_SUFFIX if self.time_slices else "") if self.card else None

    @property
    def accelerator(self) -> str | None:
        """Return the name with which a task asks for these GPUs."""
        return self.card.accelerator if self.card and not self.time_slices else self.device
