"""What the nodes of one pool are made of."""

from __future__ import annotations

from dataclasses import dataclass

from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine

SHARED_SUFFIX = "-shared"


@dataclass(frozen=True)
class Hardware:
    # Several only on EKS, where all have one shape, and on Autopilot, where they are the sizes it may choose.
    machines: tuple[Machine, ...]
    card: Card | None
    # Physical cards on a node.
    gpus: int
    partition: str | None
    time_slices: int | None
    spot: bool
    disk_gb: int
    zones: tuple[str, ...]

    @property
    def machine(self) -> Machine:
        return self.machines[0]

    @property
    def shares_per_card(self) -> int:
        return self.card.partitions[self.partition] if self.card and self.partition else self.time_slices or 1

    @property
    def advertised_gpus(self) -> int:
        return self.gpus * self.shares_per_card

    @property
    def device(self) -> str | None:
        """The accelerator's name on node labels. A shared card has its own, so that no task gets one by mistake."""
        return self.card.device + (SHARED_SUFFIX if self.time_slices else "") if self.card else None

    @property
    def accelerator(self) -> str | None:
        """The accelerator's name in a task."""
        return self.card.accelerator if self.card and not self.time_slices else self.device
