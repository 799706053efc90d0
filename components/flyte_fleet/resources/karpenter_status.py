"""Reads the status of a NodePool or a node class, and words the errors that an update raises about them."""

from __future__ import annotations

from collections.abc import Sequence

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration

_READY = "Ready"
# A NodePool is ready when it has these two conditions.
_CLASS_READY, _VALID = "NodeClassReady", "ValidationSucceeded"


def readiness_error(live: Json, pool: PlannedPool, declaration: Declaration) -> Finding | None:
    """Return why Karpenter starts no node from the object, or None. A NodePool's class has passed this check."""
    where, kind = declaration.source.where("pools", pool.name), live["kind"]
    if dig(live, "metadata", "deletionTimestamp"):
        message = f"the {kind} {pool.name} is being deleted, which cannot be undone. It goes when its last task ends"
        fix = (
            f"Wait until `kubectl get {kind.lower()} {pool.name}` no longer finds it. Then run `pulumi up --refresh`, "
            "which creates it again. For nodes before then, give the pool another name."
        )
        return finding("pool-failed", message, fix, where, pool.name)
    conditions = _current_conditions(live)
    # Pulumi's mocks return an object that no API server has stored, and so has neither an id nor a status.
    if _is_ready(conditions) or not (conditions or dig(live, "metadata", "uid")):
        return None
    message = f"the {kind} {pool.name} is not ready: {_report(conditions)}. No pool has been deleted"
    fix = (
        f"See why with `kubectl describe {kind.lower()} {pool.name}`, and in Karpenter's log. "
        "Fix the cause, or remove the pool, and run `pulumi up --refresh`."
    )
    return finding("pool-failed", message, fix, where, pool.name)


def not_applied(manifest: Json, pool: PlannedPool, declaration: Declaration) -> Finding:
    kind = manifest["kind"]
    message = f"Pulumi failed to create or update the {kind} {pool.name}, or skipped it. No pool has been deleted"
    fix = (
        "Fix the error that Pulumi printed, and run `pulumi up` again. With --target, include this pool. "
        f"After a timeout, `kubectl describe {kind.lower()} {pool.name}` says why it is not ready."
    )
    return finding("pool-failed", message, fix, declaration.source.where("pools", pool.name), pool.name)


def missing_crds(kinds: Sequence[str], declaration: Declaration) -> Finding:
    rules = declaration.platform.karpenter
    assert rules
    message = f"cluster.karpenter is {rules.mode}, but the cluster has no CRD for {listed(list(kinds))}"
    fix = f"{rules.setup} Then run `pulumi up` again."
    return finding("karpenter-missing", message, fix, declaration.source.where("cluster", "karpenter"))


def _current_conditions(live: Json) -> dict[str, Json]:
    """Return the conditions by type, without those that date from before the object's last edit."""
    generation = dig(live, "metadata", "generation") or 0
    listed_there = dig(live, "status", "conditions") or ()
    return {each.get("type"): each for each in listed_there if each.get("observedGeneration", generation) >= generation}


def _is_ready(conditions: dict[str, Json]) -> bool:
    true = {name for name, each in conditions.items() if each.get("status") == "True"}
    # A NodePool's status dates from the refresh, so it does not show that this update has repaired its class.
    return _READY in true or (_CLASS_READY in conditions.keys() - true and _VALID in true)


def _report(conditions: dict[str, Json]) -> str:
    failing = {name: each for name, each in conditions.items() if each.get("status") != "True"}
    # `Ready` only sums up the others.
    causes = [each for name, each in failing.items() if name != _READY] or list(failing.values())
    said = [
        f"{each.get('type')} is {each.get('status')} ({each.get('message') or each.get('reason')})" for each in causes
    ]
    return listed(said) if said else "Karpenter has not reported on it as it is now, and may not be running"
