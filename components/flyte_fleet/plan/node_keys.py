"""The label keys on which Flyte selects a GPU."""

from __future__ import annotations

from typing import NamedTuple

from flyte_fleet import keys
from flyte_fleet.clouds.aws import eks
from flyte_fleet.clouds.gcp import gke
from flyte_fleet.spec.declaration import Declaration

# Nodes that name their GPU with a cloud's key name their slices with its sibling.
_SIBLINGS = {gke.ACCELERATOR_LABEL: gke.PARTITION_LABEL, eks.ACCELERATOR_LABEL: eks.PARTITION_LABEL}


class GpuKeys(NamedTuple):
    accelerator: str
    partition: str


def gpu_keys(declaration: Declaration) -> GpuKeys:
    is_autopilot = declaration.platform.kind == "gke-autopilot"
    return keys_beside(gke.ACCELERATOR_LABEL if is_autopilot else declaration.spec.cluster.accelerator_label)


def keys_beside(accelerator: str | None) -> GpuKeys:
    return GpuKeys(accelerator or keys.ACCELERATOR, _SIBLINGS.get(accelerator or "", keys.PARTITION))
