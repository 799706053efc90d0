"""The findings about the version of a pool's nodes, which `check`, `diff` and an update share."""

from __future__ import annotations

from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration

RENEW_FIX = "Renew each old node with `kubectl delete nodeclaim NAME --wait=false`. It goes when its tasks have ended."


def nodes_behind(pool: PlannedPool, minor: int, declaration: Declaration) -> Finding:
    """Return the warning for a pool whose nodes run this version, which is older than the cluster's."""
    cluster = declaration.kubernetes_minor
    message = f"the nodes of the pool {pool.name} run Kubernetes 1.{minor}, and the cluster runs 1.{cluster}"
    fix = f'Write `node_version: "1.{cluster}"` once its long tasks have ended. That replaces each node in turn.'
    fix = RENEW_FIX if pool.uses_karpenter else fix
    return finding("nodes-behind", message, fix, _where(pool, declaration), pool.name)


def refused_roll(pool: PlannedPool, was: int | None, is_protected: bool, declaration: Declaration) -> Finding | None:
    """Return the error, if any, in taking the pool's nodes from the version `was` to its `node_version`."""
    now, where = pool.hardware.node_minor, _where(pool, declaration)
    if was and now and now < was:
        message = (
            f"the nodes of the pool {pool.name} run 1.{was}, and {declaration.platform.title} cannot take them back "
            f"to 1.{now}"
        )
        return finding("node-version-lowered", message, f'Write `node_version: "1.{was}"`.', where, pool.name)
    if is_protected:
        message = f"the pool {pool.name} is protected, and node_version would replace its nodes to run 1.{now}"
        fix = "Undo that. If you mean it, remove `protect` in a change of its own, and deploy that first."
        return finding("protected-pool", message, fix, where, pool.name)
    return None


def _where(pool: PlannedPool, declaration: Declaration) -> Where:
    return pool.traits.where if pool.uses_karpenter else declaration.source.where("pools", pool.name, "node_version")
