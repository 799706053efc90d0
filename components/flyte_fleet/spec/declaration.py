"""A declaration that has been read and found sound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Document
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.placement.installation import Workload
from flyte_fleet.spec.model import FleetSpec


@dataclass(frozen=True)
class Declaration:
    spec: FleetSpec
    # Where each key was written.
    source: Document
    # Where relative paths start.
    root: Path
    platform: Platform
    kubernetes_minor: int
    flyte_version: FlyteVersion
    # By pool name, in name order.
    hardware: Mapping[str, Hardware]
    # As a task names it. None when no pool has GPUs.
    default_accelerator: str | None
    # The values files and then `flyte.values`, in the order in which Helm would merge them.
    user_values: tuple[Document, ...]
    # The shape of `flyte.secret_values`, with MASK for every leaf.
    masked_secrets: Document
    workloads: tuple[Workload, ...]
