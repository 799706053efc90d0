"""The platform behind each `cluster.kind`."""

from __future__ import annotations

from flyte_fleet.platforms.aks import Aks
from flyte_fleet.platforms.autopilot import Autopilot
from flyte_fleet.platforms.eks import Eks
from flyte_fleet.platforms.gke import Gke
from flyte_fleet.platforms.platform import Kind, Platform

PLATFORMS: dict[Kind, Platform] = {platform.kind: platform for platform in (Gke(), Autopilot(), Eks(), Aks())}
