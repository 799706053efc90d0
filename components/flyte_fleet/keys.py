"""The fleet's own label and taint keys. They are lower case and have no dots, so Flyte's config keeps them intact."""

from __future__ import annotations

from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint

DOMAIN = "flyte-fleet"
ROLE = f"{DOMAIN}/role"
POOL = f"{DOMAIN}/pool"
ACCELERATOR = f"{DOMAIN}/accelerator"
PARTITION = f"{DOMAIN}/partition"
CAPACITY = f"{DOMAIN}/capacity"
OPT_IN = f"{DOMAIN}/opt-in"
DRAINING = f"{DOMAIN}/draining"

ROLE_TAINT = Taint(ROLE, "task")
GPU_TAINT = Taint(GPU, "present")
SPOT_TAINT = Taint(CAPACITY, "spot")
DRAINING_TAINT = Taint(DRAINING, "true")

# NVIDIA's own labels: the one its charts select GPU nodes by, and the one that picks a device plugin config.
GPU_PRESENT = "nvidia.com/gpu.present"
PLUGIN_CONFIG = "nvidia.com/device-plugin.config"

MANAGED_BY = {"app.kubernetes.io/managed-by": DOMAIN}

# The names of the DaemonSets that run NVIDIA's device plugin start with this.
DEVICE_PLUGIN = f"{DOMAIN}-device-plugin"
