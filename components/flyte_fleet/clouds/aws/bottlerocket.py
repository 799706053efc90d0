"""Bottlerocket's settings for MIG, local disks and parallel pulls.

Source: nvidia-migmanager in bottlerocket-os/bottlerocket-kernel-kit, and Bottlerocket's settings reference.
"""

from __future__ import annotations

import json

from flyte_fleet.clouds.aws.eks import BOTTLEROCKET_MIG_CARDS
from flyte_fleet.hardware.pool import Hardware

# The image boots from a small volume of its own, and keeps images and pods' files on this one.
DATA_DEVICE = "/dev/xvdb"

_PARALLEL_PULLS = (
    '[settings.container-runtime]\nsnapshotter = "soci"\n\n'
    '[settings.container-runtime-plugins.soci-snapshotter]\npull-mode = "parallel-pull-unpack"\n'
)


def mig_settings(hardware: Hardware) -> str | None:
    """Return user data for a pool whose cards are partitioned. EKS merges the cluster's own settings into it."""
    if not (hardware.card and hardware.partition):
        return None
    sections = [
        '[settings.kubelet-device-plugins.nvidia]\ndevice-partitioning-strategy = "mig"\n',
        "[settings.kubelet-device-plugins.nvidia.mig.profile]\n"
        f'"{BOTTLEROCKET_MIG_CARDS[hardware.card.id]}" = "{hardware.partition}"\n',
    ]
    if hardware.fast_pull:
        sections.append(_PARALLEL_PULLS)
    if hardware.local_ssd:
        sections.append(_local_storage(hardware))
    return "\n".join(sections)


def _local_storage(hardware: Hardware) -> str:
    """Return the commands that make one array of the local disks, and move images, logs and pods' files to it."""
    folders = ["/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"]
    folders += ["/var/lib/soci-snapshotter"] if hardware.fast_pull else []
    storage = ["apiclient", "ephemeral-storage"]
    commands = json.dumps([[*storage, "init"], [*storage, "bind", "--dirs", *folders]])
    return f'[settings.bootstrap-commands.local-ssd]\ncommands = {commands}\nessential = true\nmode = "always"\n'
