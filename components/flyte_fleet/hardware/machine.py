"""A machine type."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flyte_fleet.hardware.cards import Card


class Size(NamedTuple):
    gpus: int
    vcpus: int
    memory_mib: int


@dataclass(frozen=True)
class Machine:
    name: str
    vcpus: int
    # The cloud's advertised figure. The kernel sees a little less.
    memory_mib: int
    gpus: int = 0
    card: Card | None = None
    arch: Literal["amd64", "arm64"] = "amd64"
    # The cards that can be attached, as on GCP's N1, each with the counts that this size allows.
    attachable: Mapping[str, tuple[int, ...]] = field(default_factory=dict, compare=False)
    # The boot disk type to ask for, where it depends on the machine.
    disk_type: str | None = None
    # The most pods that its network interfaces allow, where they set a limit.
    max_pods: int | None = None
    # The cloud sells it only as spot or through a reservation.
    scarce: bool = False
    # The number of local SSDs that hold the node's ephemeral storage in place of the boot disk.
    local_ssds: int = 0
    # The size of its ephemeral storage where that is on local disks, and `local_ssds` does not say.
    ephemeral_gib: int = 0
    # The date from which the cloud no longer starts it.
    retired: str | None = None

    @property
    def size(self) -> Size:
        return Size(self.gpus, self.vcpus, self.memory_mib)
