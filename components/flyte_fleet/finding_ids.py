"""Every finding's id, with its severity. Ids are public: users accept them in stack files and match them in JSON."""

from __future__ import annotations

from flyte_fleet.findings import BAD_INPUT, Finding, Severity, Where

_ERRORS = (
    BAD_INPUT,
    "config-rejected",
    "cpu-task-on-gpu",
    "cpu-tasks-stranded",
    "default-accelerator-missed",
    "device-plugin-missing",
    "device-plugin-misplaced",
    "foreign-pod-on-pool",
    "interruptible-excluded",
    "closed-pool-open",
    "opt-in-pool-open",
    "pod-denied",
    "pool-cannot-wake",
    "pool-unreachable",
    "rehearsal-disagrees",
    "rehearsal-failed",
    "rehearsal-refused",
    "small-task-on-big-node",
    "task-leaves-fleet",
    "task-on-spot",
    "task-trimmed",
    "template-escapes-pool",
    "workload-misplaced",
    "workload-stranded",
    "wrong-accelerator",
)
_WARNINGS = (
    "autopilot-spot",
    "autopilot-unconfirmed",
    "default-task-too-big",
    "default-template-replaced",
    "existing-pool-weaker",
    "external-device-plugin",
    "mixed-architectures",
    "no-autoscaler",
    "no-default-gpu-pool",
    "only-spot",
    "plain-secret",
    "regional-gpu-pool",
    "routing-is-preference",
    "routing-skips-tasks",
    "routing-zones-differ",
    "scarce-machine",
    "sdk-name-differs",
    "spot-not-preferred",
    "template-container-dropped",
    "tight-fit",
    "user-limit",
    "workload-trimmed",
    "zero-gpu-task",
)
_NOTES = (
    "gpu-taint-is-gkes",
    "rehearsal-version",
    "unused-accept",
)

_BY_SEVERITY: dict[Severity, tuple[str, ...]] = {"error": _ERRORS, "warning": _WARNINGS, "note": _NOTES}
SEVERITY_OF = {finding_id: severity for severity, ids in _BY_SEVERITY.items() for finding_id in ids}


def finding(finding_id: str, message: str, fix: str, where: Where | None = None, pool: str | None = None) -> Finding:
    return Finding(finding_id, SEVERITY_OF[finding_id], message, fix, where or Where(), pool)
