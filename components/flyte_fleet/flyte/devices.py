"""Accelerators as the two SDKs and the Flyte 2 server name them.

Sources: flytekit 1.16.31 (extras/accelerators.py), flyte 2.12.1 (_resources.py, resources_serde.py), and Flyte
2.0.43 (flytek8s/config/config.go).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from flyte_fleet.documents.document import Json

NVIDIA = "NVIDIA_GPU"


class Device(NamedTuple):
    # The usual value of the node label. flytekit sends it, where it has the device.
    label: str
    # The name in flytekit and in the Flyte 2 SDK, or None where that SDK has none.
    flytekit: str | None = None
    flyte: str | None = None
    # The strings that releases of the Flyte 2 SDK send, newest first. Empty if they all send the label.
    sent: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    flytekit_partitions: bool = False
    # The highest count that Flyte 2 takes in the short form, "L4:4".
    short_counts: int = 8
    device_class: str = NVIDIA
    # Whether flytekit 1.13 lacks the device.
    newer: bool = False


_40_GB = ("1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb")
_80_GB = ("1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb")
_H100 = ("1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb")
_H200 = ("1g.18gb", "1g.35gb", "2g.35gb", "3g.71gb", "4g.71gb", "7g.141gb")
_RTX = ("1g.24gb", "2g.48gb", "4g.96gb")
_FLAT = ("1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
_CUBES = ("2x2x1", "2x2x2", "2x4x4", "4x4x4", "4x4x8", "4x8x8", "8x8x8", "8x8x16", "8x16x16", "16x16x16", "16x16x24")
_NEURON = ("Inf1", "Inf2", "Trn1", "Trn1n", "Trn2", "Trn2u")
_AMD = ("MI100", "MI210", "MI250", "MI250X", "MI300A", "MI300X", "MI325X", "MI350X", "MI355X")
SHARED = ("T4 shared", "L4 shared", "A10G shared", "A10 shared", "L40S shared")


def _tpu(label: str, name: str, slices: tuple[str, ...]) -> Device:
    return Device(label, name, name, (), slices, True, 0, "GOOGLE_TPU", newer=True)


def _as_written(label: str, name: str, short_counts: int = 1, device_class: str = NVIDIA) -> Device:
    return Device(label, None, name, (name,), short_counts=short_counts, device_class=device_class)


DEVICES = (
    Device("nvidia-tesla-k80", "K80"),
    Device("nvidia-tesla-m60", "M60"),
    Device("nvidia-tesla-p4", "P4"),
    Device("nvidia-tesla-p100", "P100"),
    Device("nvidia-l4-vws", "L4_VWS"),
    Device("nvidia-tesla-v100", "V100", "V100"),
    Device("nvidia-tesla-t4", "T4", "T4"),
    Device("nvidia-a10", None, "A10"),
    Device("nvidia-a10g", "A10G", "A10G"),
    Device("nvidia-l4", "L4", "L4"),
    Device("nvidia-l40s", "L40S", "L40s", newer=True),
    Device("nvidia-tesla-a100", "A100", "A100", partitions=_40_GB, flytekit_partitions=True),
    Device("nvidia-a100-80gb", "A100_80GB", "A100_80G", partitions=_80_GB, flytekit_partitions=True),
    Device("nvidia-h100", "H100", "H100", ("nvidia-tesla-h100", "H100"), _H100, newer=True),
    Device("nvidia-h200", "H200", "H200", ("H200",), _H200, newer=True),
    Device("nvidia-rtx-pro-4500", None, "RTX_PRO_4500", short_counts=1),
    Device("nvidia-rtx-pro-6000", "RTX_PRO_6000", "RTX_PRO_6000", partitions=_RTX, short_counts=2, newer=True),
    _as_written("nvidia-b200", "B200", 8),
    _as_written("nvidia-a2", "A2"),
    _as_written("nvidia-gb10", "GB10"),
    _as_written("nvidia-tesla-t4-shared", "T4 shared"),
    *(_as_written(f"nvidia-{name.lower().replace(' ', '-')}", name) for name in SHARED[1:]),
    _tpu("tpu-v5-lite-podslice", "V5E", _FLAT),
    _tpu("tpu-v5p-slice", "V5P", _CUBES),
    _tpu("tpu-v6e-slice", "V6E", _FLAT),
    *(_as_written(f"aws-neuron-{name.lower()}", name, 1, "AMAZON_NEURON") for name in _NEURON),
    *(_as_written(f"amd-{name.lower()}", name, 1, "AMD_GPU") for name in _AMD),
    _as_written("habana-gaudi-dl1", "Gaudi1", 1, "HABANA_GAUDI"),
)

_BY_NAME = {name.upper(): device for device in DEVICES for name in (device.flytekit, device.flyte) if name}
_BY_NAME |= {"A100 80G": _BY_NAME["A100_80G"], "RTX PRO 6000": _BY_NAME["RTX_PRO_6000"]}


def find_device(name: str) -> Device | None:
    """Return the device that either SDK knows by this name, ignoring case."""
    return _BY_NAME.get(name.upper())


# The server looks up the upper-cased string that it was sent, so its own entry `L40s` never matches.
BUILT_IN_DEVICES: Mapping[str, str] = {
    "A10": "nvidia-a10",
    "A10G": "nvidia-a10g",
    "A100": "nvidia-tesla-a100",
    "A100 80G": "nvidia-a100-80gb",
    "A100G": "nvidia-a100g",
    "B200": "nvidia-b200",
    "GB200": "nvidia-gb200",
    "H100": "nvidia-h100",
    "H100 80G": "nvidia-h100-80gb",
    "H100 MEGA 80G": "nvidia-h100-mega-80gb",
    "H200": "nvidia-h200",
    "K80": "nvidia-tesla-k80",
    "L4": "nvidia-l4",
    "L40s": "nvidia-l40s",
    "L4_VWS": "nvidia-l4-vws",
    "M60": "nvidia-tesla-m60",
    "P4": "nvidia-tesla-p4",
    "P100": "nvidia-tesla-p100",
    "RTX PRO 6000": "nvidia-rtx-pro-6000",
    "T4": "nvidia-tesla-t4",
    "V100": "nvidia-tesla-v100",
    **{name: device.label for name, device in _BY_NAME.items() if device.device_class != NVIDIA},
}

BUILT_IN_CLASSES: Mapping[str, Json] = {
    NVIDIA: {"resource-name": "nvidia.com/gpu"},
    "GOOGLE_TPU": {
        "resource-name": "google.com/tpu",
        "device-node-label": "cloud.google.com/gke-tpu-accelerator",
        "partition-size-node-label": "cloud.google.com/gke-tpu-topology",
    },
    "AMAZON_NEURON": {"resource-name": "aws.amazon.com/neuron"},
    "AMD_GPU": {"resource-name": "amd.com/gpu"},
    "HABANA_GAUDI": {"resource-name": "habana.ai/gaudi"},
}
