"""Every finding's id, with its severity. Ids are public: users accept them in stack files and match them in JSON."""

from __future__ import annotations

from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import (
    capacity,
    change,
    cost,
    fail_fast,
    foundation,
    install,
    karpenter,
    live_nodes,
    placement,
    pools,
    readiness,
    source,
    updates,
    values,
)

OF_A_CHANGE = change.IDS | foundation.OF_A_CHANGE | cost.OF_A_CHANGE | karpenter.OF_A_CHANGE | capacity.OF_A_CHANGE
OF_LIVE_NODES = live_nodes.IDS
OF_AN_INSTALL = install.IDS
OF_AN_UPDATE = updates.IDS | capacity.OF_AN_UPDATE
_OF_POOLS = pools.IDS | karpenter.IDS | capacity.IDS
_OF_A_STACK = placement.IDS | readiness.IDS | _OF_POOLS | foundation.IDS | source.IDS | fail_fast.IDS | cost.OF_A_BUDGET
SEVERITY_OF = _OF_A_STACK | values.IDS | OF_AN_UPDATE | OF_A_CHANGE | OF_AN_INSTALL | OF_LIVE_NODES


def finding(finding_id: str, message: str, fix: str, where: Where | None = None, pool: str | None = None) -> Finding:
    return Finding(finding_id, SEVERITY_OF[finding_id], message, fix, where or Where(), pool)
