"""The label keys on which Flyte selects a GPU."""

from __future__ import annotations

from flyte_fleet import keys
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.platform import GpuKeys
from flyte_fleet.spec.declaration import Declaration

_CLOUDS_KEYS = {
    platform.gpu_keys.accelerator: platform.gpu_keys for platform in PLATFORMS.values() if platform.gpu_keys
}


def gpu_keys(declaration: Declaration) -> GpuKeys:
    platform = declaration.platform
    # The fleet cannot label nodes that the cloud creates for each pod.
    required = platform.gpu_keys if platform.makes_node_per_pod else None
    return required or keys_beside(declaration.spec.cluster.accelerator_label)


def keys_beside(accelerator: str | None) -> GpuKeys:
    """Return the key for the GPU model with its key for the MIG profile. A cloud's key goes with that cloud's."""
    return _CLOUDS_KEYS.get(accelerator or "") or GpuKeys(accelerator or keys.ACCELERATOR, keys.PARTITION)
