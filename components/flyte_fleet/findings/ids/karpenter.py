"""The findings about pools that Karpenter provisions."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {}
OF_A_CHANGE: dict[str, Severity] = {}
