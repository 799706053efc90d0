"""The ids and severities of the findings of `check --nodes` and `import`."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "drift-cluster": "error",
    "drift-fabric": "error",
    "drift-gpus": "error",
    "drift-label": "error",
    "drift-machine": "error",
    "drift-taint": "error",
    "drift-allocatable": "warning",
    "drift-count": "warning",
    "drift-unknown-pool": "warning",
    "drift-zone": "warning",
    "import-placement": "warning",
    "drift-extra-label": "note",
    "drift-no-nodes": "note",
    "import-guess": "note",
    "import-left-out": "note",
    "import-values": "note",
}
