"""Bottlerocket's settings for MIG. Source: nvidia-migmanager, in bottlerocket-os/bottlerocket-kernel-kit."""

from __future__ import annotations

from flyte_fleet.clouds.aws.eks import BOTTLEROCKET_MIG_CARDS
from flyte_fleet.hardware.pool import Hardware

# The image boots from a small volume of its own, and keeps images and pods' files on this one.
DATA_DEVICE = "/dev/xvdb"


def mig_settings(hardware: Hardware) -> str | None:
    """Return user data that partitions every card of a node. EKS merges the cluster's own settings into it."""
    if not (hardware.card and hardware.partition):
        return None
    return (
        "[settings.kubelet-device-plugins.nvidia]\n"
        'device-partitioning-strategy = "mig"\n\n'
        "[settings.kubelet-device-plugins.nvidia.mig.profile]\n"
        f'"{BOTTLEROCKET_MIG_CARDS[hardware.card.id]}" = "{hardware.partition}"\n'
    )
