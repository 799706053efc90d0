"""How large an ephemeral OS disk a VM size can have. The figures are model-supplied, from Microsoft's size pages."""

from __future__ import annotations

import re

_LARGEST_GIB = 2040
# Trusted launch keeps this much of the local disk for itself.
_GUEST_STATE_GIB = 1

# The cache disk or the temporary disk, whichever is larger. An OS disk cannot be on these sizes' NVMe data disks.
_GPU_SIZES_GIB = {
    "Standard_NC4as_T4_v3": 176,
    "Standard_NC8as_T4_v3": 352,
    "Standard_NC16as_T4_v3": 352,
    "Standard_NC64as_T4_v3": 2816,
    "Standard_NC24ads_A100_v4": 256,
    "Standard_NC48ads_A100_v4": 512,
    "Standard_NC96ads_A100_v4": 1024,
    "Standard_ND40rs_v2": 2900,
    "Standard_ND96asr_v4": 2900,
    "Standard_ND96amsr_A100_v4": 2900,
    "Standard_ND96isr_H100_v5": 1024,
    "Standard_ND96isr_H200_v5": 1024,
    "Standard_NV6ads_A10_v5": 180,
    "Standard_NV12ads_A10_v5": 360,
    "Standard_NV18ads_A10_v5": 720,
    "Standard_NV36ads_A10_v5": 1440,
    "Standard_NV36adms_A10_v5": 2880,
    "Standard_NV72ads_A10_v5": 2880,
}
# The D and E sizes with a `d` in their name have a local disk in proportion to their vCPUs.
_GENERAL_SIZE = r"Standard_[DE]([0-9]+)[abilp]*ds_(v[456])"
_GIB_PER_VCPU = {"v4": 37.5, "v5": 37.5, "v6": 55}


def ephemeral_os_disk_gib(size: str) -> int:
    """Return the largest OS disk that fits on the size's local disk, or 0 if it has none or that is not known."""
    general = re.fullmatch(_GENERAL_SIZE, size)
    local = int(int(general[1]) * _GIB_PER_VCPU[general[2]]) if general else _GPU_SIZES_GIB.get(size, 0)
    return min(local - _GUEST_STATE_GIB, _LARGEST_GIB) if local else 0
