"""A machine type."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from flyte_fleet.hardware.cards import Card


@dataclass(frozen=True)
class Machine:
    name: str
    vcpus: int
    # As advertised. The kernel sees a little less.
    memory_mib: int
    gpus: int = 0
    card: Card | None = None
    arch: Literal["amd64", "arm64"] = "amd64"
    # GCP N1: the cards that can be attached, by id, with the counts that this size allows.
    attachable: Mapping[str, tuple[int, ...]] = field(default_factory=dict, compare=False)
    # GCP: the boot disk type to ask for.
    disk_type: str | None = None
    # AWS: the most pods that its network interfaces allow.
    max_pods: int | None = None
    # Set where the cloud sells it only as spot or through a reservation.
    scarce: bool = False
    # GCP: the local SSDs that hold the node's ephemeral storage in place of the boot disk.
    local_ssds: int = 0
    # The day from which the cloud no longer starts it.
    retired: str | None = None
