"""What `local_ssd` and `fast_pull` set on Amazon Linux 2023. Source: nodeadm, in github.com/awslabs/amazon-eks-ami."""

from __future__ import annotations

from flyte_fleet.documents.document import Json
from flyte_fleet.documents.dump import dump
from flyte_fleet.hardware.pool import Hardware

# nodeadm ignores FastImagePull on a smaller machine.
FAST_PULL_VCPUS = 4
FAST_PULL_MEMORY_GIB = 7
# On a slower disk, parallel pulls can take longer than plain ones. The 3000 IOPS of any gp3 disk allow this much.
FAST_PULL_THROUGHPUT = 600

_BOUNDARY = "flyte-fleet"


def node_config(hardware: Hardware, with_storage: bool = True) -> str | None:
    """Return user data with a NodeConfig, or None if there is nothing to set. EKS and Karpenter add the cluster's.

    Karpenter sets up the local disks itself, so its node class passes `with_storage=False`.
    """
    spec: Json = {}
    if hardware.fast_pull:
        spec["featureGates"] = {"FastImagePull": True}
    if hardware.local_ssd and with_storage:
        spec["instance"] = {"localStorage": {"strategy": "RAID0"}}
    if not spec:
        return None
    config = dump({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})
    return (
        f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{_BOUNDARY}"\n\n'
        f"--{_BOUNDARY}\nContent-Type: application/node.eks.aws\n\n---\n{config}\n--{_BOUNDARY}--\n"
    )


def disk_throughput(hardware: Hardware) -> int | None:
    """Return the MiB/s to buy for the disk, or None for the default. With `local_ssd`, images are not on that disk."""
    return FAST_PULL_THROUGHPUT if hardware.fast_pull and not hardware.local_ssd else None
