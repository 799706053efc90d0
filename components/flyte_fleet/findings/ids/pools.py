"""The findings about what a cloud does with a pool, from `check`."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "mixed-architectures": "warning",
    "regional-gpu-pool": "warning",
    "starts-below-min": "warning",
    "scarce-machine": "warning",
    "accelerator-unsupported": "warning",
    "retired-machine": "warning",
    "reservation-spans-zones": "warning",
    "no-autoscaler": "warning",
    "external-device-plugin": "warning",
    "empty-values-file": "warning",
    "key-does-nothing": "warning",
    "external-network-operator": "warning",
    "rdma-setup": "note",
    "gpu-taint-is-gkes": "note",
}
