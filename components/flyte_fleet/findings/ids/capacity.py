"""The findings about fabrics, scarce capacity, local disks and the version of nodes."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {}
OF_A_CHANGE: dict[str, Severity] = {}
