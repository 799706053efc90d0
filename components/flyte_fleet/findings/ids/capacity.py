"""The findings about fabrics, scarce capacity, local disks and the version of nodes."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "claim-template-missing": "warning",
    "fabric-spans-zones": "warning",
    "fabric-unused": "warning",
    "fabric-part-of-node": "warning",
    "job-loses-fabric": "warning",
    "nodes-end": "warning",
    "nodes-behind": "warning",
    "local-ssd-smaller": "warning",
}
OF_A_CHANGE: dict[str, Severity] = {
    "node-version-lowered": "error",
    "fabric-in-use": "warning",
    "fabric-removed": "warning",
    "node-version-unconfirmed": "warning",
    "nodes-rolled": "warning",
    "nodes-stay-behind": "warning",
}
OF_AN_UPDATE: dict[str, Severity] = {
    "capacity-block-replaces-pool": "error",
    "capacity-block-ends": "warning",
    "capacity-block-inactive": "warning",
    "capacity-block-unread": "warning",
}
