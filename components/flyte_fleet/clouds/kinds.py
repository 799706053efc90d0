"""The one registry of platforms: each value of `cluster.kind`, and its rules."""

from __future__ import annotations

from flyte_fleet.clouds.aws.eks import Eks
from flyte_fleet.clouds.azure.aks import Aks
from flyte_fleet.clouds.gcp.autopilot import Autopilot
from flyte_fleet.clouds.gcp.gke import Gke
from flyte_fleet.clouds.platform import Kind, Platform

PLATFORMS: dict[Kind, Platform] = {platform.kind: platform for platform in (Gke(), Autopilot(), Eks(), Aks())}
