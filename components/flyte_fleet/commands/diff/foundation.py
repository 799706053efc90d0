"""What a change does to a stack's foundation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network, collapse_addresses
from typing import get_args

from flyte_fleet.clouds.foundation import FoundationSettings, Part, stranded_nodes
from flyte_fleet.commands.diff.edits import Edit, edits_between
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, Where, listed
from flyte_fleet.findings.ids import finding

_SYSTEM_ZONES = "the system pool's zones"
_PARTS: tuple[Part, ...] = get_args(Part)
# What becomes of each part's contents when it is deleted: without `delete_data`, and with it.
_LOSSES: Mapping[Part, tuple[str, str]] = {
    "cluster": ("Every running task ends with the cluster",) * 2,
    "database": (
        "Flyte loses its projects, schedules and past runs until you restore the database's last backup",
        "Flyte's projects, schedules and past runs are lost for good, since delete_data keeps no backup",
    ),
    "bucket": (
        "The old bucket stays in your account with its objects, and Flyte no longer uses it",
        "Every object in the bucket is lost for good, since delete_data is set",
    ),
}


@dataclass(frozen=True)
class FoundationChange:
    """The edits of a foundation that the old stack has."""

    # The parts that are deleted, each with the edits that cause it.
    lost: Mapping[Part, tuple[Edit, ...]]
    is_removed: bool
    # The edits that are applied in place.
    edits: tuple[Edit, ...]


def foundation_change(old: Side, new: Side) -> FoundationChange | None:
    """Return what happens to the old stack's foundation, or None if it has none or nothing happens."""
    if old.plan.declaration.foundation is None:
        return None
    if new.plan.declaration.foundation is None:
        return FoundationChange(dict.fromkeys(_PARTS, ()), True, ())
    lost = {part: edits for part in _PARTS if (edits := replacing_edits(old, new, part))}
    edits = edits_between(_updating_fields(old), _updating_fields(new))
    edits += tuple(edit for edit in _account_edits(old, new) if not any(edit in causes for causes in lost.values()))
    return FoundationChange(lost, False, edits) if lost or edits else None


def replacing_edits(old: Side, new: Side, part: Part) -> tuple[Edit, ...]:
    """Return the edits that replace this part. Both stacks have a foundation."""
    if old.plan.declaration.platform.cloud != new.plan.declaration.platform.cloud:
        return (Edit("cluster.kind", old.spec.cluster.kind, new.spec.cluster.kind),)
    edits = edits_between(_replacing_fields(old, part), _replacing_fields(new, part))
    # An account that is not in the stack file comes from the environment, and may be the same.
    return tuple(edit for edit in edits if ":" not in edit.key or None not in (edit.old, edit.new))


def foundation_findings(change: FoundationChange | None, old: Side, new: Side) -> Iterator[Finding]:
    before, after = old.plan.declaration.foundation, new.plan.declaration.foundation
    if before is None or change is None:
        return
    if change.lost:
        yield _loss(change, before, new)
    if after is None:
        return
    if "database" not in change.lost:
        for path, message, fix in new.plan.declaration.platform.foundation.refused_edits(before, after):
            yield finding("foundation-edit-refused", message, fix, new.plan.declaration.source.where(*path))
    if "cluster" not in change.lost:
        yield from _upgrade(before, after, new)
        yield from _access(before, after, new)
        yield from _karpenter(before, after, new)
        yield from _account(old, new)
    elif before.karpenter_pools and old.plan.declaration.platform.foundation.karpenter_nodes_outlive_cluster:
        where = _where(new, change.lost["cluster"][0].key)
        yield finding("foundation-edit-refused", *stranded_nodes(before.karpenter_pools), where)
    yield from _interruptions(change, new)
    yield from _guards(before, after, new)


def _replacing_fields(side: Side, part: Part) -> dict[str, object]:
    settings, platform = side.plan.declaration.foundation, side.plan.declaration.platform
    assert settings
    fields = dict(platform.foundation.replacing_fields(settings)[part])
    if part == "cluster":
        fields["cluster.kind"] = platform.kind
    key = platform.foundation.account_key if platform.foundation.follows_account else None
    return fields | ({key: side.config.get(key)} if key else {})


def _account_edits(old: Side, new: Side) -> tuple[Edit, ...]:
    key, old_key = (side.plan.declaration.platform.foundation.account_key for side in (new, old))
    if key is None or key != old_key:
        return ()
    return edits_between({key: old.config.get(key)}, {key: new.config.get(key)})


def _account(old: Side, new: Side) -> Iterator[Finding]:
    """Yield a finding for an edit of the project or subscription that does not replace the foundation."""
    for edit in _account_edits(old, new):
        if new.plan.declaration.platform.foundation.follows_account:
            message = (
                f"the stack file {'gains' if edit.old is None else 'loses'} {edit.key}, which identifies the cluster. "
                "The fleet then takes it for a new one, replaces every pool and creates its Kubernetes objects again"
            )
            fix = "Undo that, unless the same value moves between the stack file and other Pulumi config, such as ESC."
            yield finding("cluster-changed", message, fix, _where(new, edit.key))
        elif None not in (edit.old, edit.new):
            message = f"the account changes ({edit}), and its provider leaves all that is deployed in the old one"
            fix = "Undo that. To move, make a new stack for the other account, and then destroy this one."
            yield finding("foundation-edit-refused", message, fix, _where(new, edit.key))


def _updating_fields(side: Side) -> dict[str, object]:
    settings = side.plan.declaration.foundation
    assert settings
    sections = {"system": settings.system._asdict() if settings.system else {}, "database": settings.database._asdict()}
    fields = {
        "protect": settings.protect,
        "delete_data": settings.delete_data,
        "admins": settings.admins or None,
        "previewers": settings.previewers or None,
        "api_access": tuple(map(str, settings.api_access)) or None,
        **{f"{section}.{key}": value for section, values in sections.items() for key, value in values.items()},
    }
    return {f"foundation.{key}": value for key, value in fields.items()} | {
        "cluster.version": f"1.{settings.kubernetes_minor}",
        _SYSTEM_ZONES: side.plan.declaration.platform.foundation.system_zones(settings),
        "cluster.autoscaler": side.spec.cluster.autoscaler,
        "cluster.karpenter": side.spec.cluster.karpenter,
        "flyte.projects": tuple(sorted(side.spec.flyte.projects)) or None,
    }


def _where(side: Side, key: str) -> Where:
    return side.plan.declaration.source.where(*(["foundation"] if ":" in key else key.split(".")))


def _loss(change: FoundationChange, before: FoundationSettings, new: Side) -> Finding:
    edits = list({edit.key: edit for causes in change.lost.values() for edit in causes}.values())
    parts = listed([f"the {part}" for part in change.lost])
    if change.is_removed:
        what, where = (
            f"the stack no longer has `foundation`, which deletes {parts}",
            new.plan.declaration.source.where(),
        )
    else:
        what, where = f"this change replaces {parts} ({'; '.join(map(str, edits))})", _where(new, edits[0].key)
    after = new.plan.declaration.foundation
    if before.protect or (after and after.protect):
        fix = (
            "Undo that. If you mean it, set `foundation.protect: false` in a change of its own, and deploy that first."
        )
        return finding("protected-foundation", f"{what}, and foundation.protect refuses that", fix, where)
    # The old resources are deleted as the state describes them.
    losses = ". ".join(_LOSSES[part][before.delete_data] for part in change.lost)
    fix = "To lose no work, make a new stack instead, move to it, and then destroy this one."
    return finding(
        "foundation-removed" if change.is_removed else "foundation-replaced", f"{what}. {losses}", fix, where
    )


def _upgrade(before: FoundationSettings, after: FoundationSettings, new: Side) -> Iterator[Finding]:
    was, now, where = before.kubernetes_minor, after.kubernetes_minor, _where(new, "cluster.version")
    move = f"cluster.version goes from 1.{was} to 1.{now}"
    if now < was:
        message = f"{move}, and Kubernetes cannot be downgraded"
        yield finding("cluster-version-refused", message, f'Keep `version: "1.{was}"`.', where)
    elif now > was + 1:
        message = f"{move}, and Kubernetes is upgraded one minor version at a time"
        yield finding("cluster-version-refused", message, f'Deploy `version: "1.{was + 1}"` first.', where)
    elif now > was:
        message = f"{move}, which upgrades the cluster and cannot be undone. Flyte's server may restart on a new node"
        fix = f"First make sure that your own manifests and operators support Kubernetes 1.{now}."
        yield finding("cluster-upgraded", message, fix, where)


def _karpenter(before: FoundationSettings, after: FoundationSettings, new: Side) -> Iterator[Finding]:
    where = _where(new, "cluster.karpenter")
    if after.karpenter and not before.karpenter:
        message = "Karpenter is turned on. The cluster stays, and only pools with `provisioner: karpenter` use it"
        yield finding("karpenter-turned-on", message, "", where)
    elif before.karpenter and not after.karpenter and before.karpenter_pools:
        # AKS refuses while such nodes exist, and Pulumi edits the cluster before it deletes a NodePool.
        message = (
            f"cluster.karpenter is removed while Karpenter may still have nodes for {listed(before.karpenter_pools)}, "
            "and it has to run until they are gone"
        )
        fix = "Keep cluster.karpenter in this change, and remove it in the next."
        yield finding("foundation-edit-refused", message, fix, where)
    elif before.karpenter and not after.karpenter:
        message = "Karpenter is turned off. The cluster stays, but nothing will start or end nodes for any NodePool"
        fix = "First delete the NodePools that you made yourself. `kubectl get nodepools,nodeclaims` must list nothing."
        yield finding("karpenter-turned-off", message, fix, where)


def _access(before: FoundationSettings, after: FoundationSettings, new: Side) -> Iterator[Finding]:
    allowed = list(collapse_addresses(after.api_access))
    was_allowed = before.api_access or (IPv4Network("0.0.0.0/0"),)
    if allowed and (shut_out := [each for each in was_allowed if not any(map(each.subnet_of, allowed))]):
        who = listed(list(map(str, shut_out))) if before.api_access else "every other address"
        message = f"the Kubernetes API will answer only {listed(list(map(str, allowed)))}, and no longer {who}"
        fix = "Make sure that the list has the address from which `pulumi up` runs, and that of your CI."
        yield finding("cluster-access-narrowed", message, fix, _where(new, "foundation.api_access"))
    for key, lost in (
        ("admins", {*before.admins} - {*after.admins}),
        ("previewers", {*before.previewers} - {*after.previewers, *after.admins}),
    ):
        if lost:
            message = f"foundation.{key} no longer lists {listed(sorted(lost))}"
            fix = "Make sure that no CI job or person still needs that access."
            yield finding("cluster-access-narrowed", message, fix, _where(new, f"foundation.{key}"))


def _interruptions(change: FoundationChange, new: Side) -> Iterator[Finding]:
    edited = {edit.key: edit for edit in change.edits}
    if (edit := edited.get("foundation.system.machine")) and "cluster" not in change.lost:
        message = f"the system pool gets new nodes ({edit}), so Flyte's server restarts. Running tasks keep running"
        yield finding("system-pool-replaced", message, "Deploy at a quiet time.", _where(new, edit.key))
    elif (edit := edited.get(_SYSTEM_ZONES)) and "cluster" not in change.lost:
        message = (
            f"the system pool may move ({edit}), and Flyte's server restarts if it does. Running tasks keep running"
        )
        fix = "Deploy at a quiet time. To move only the other pools, set their own `zones` instead."
        yield finding("system-pool-replaced", message, fix, _where(new, "cluster.zones"))
    for key in ("foundation.database.size", "foundation.database.high_availability"):
        if (edit := edited.get(key)) and "database" not in change.lost:
            message = f"the database may restart ({edit}). Until it is back, Flyte's API is down and no run starts"
            yield finding("database-restarts", message, "Deploy at a quiet time.", _where(new, key))


def _guards(before: FoundationSettings, after: FoundationSettings, new: Side) -> Iterator[Finding]:
    if before.protect and not after.protect:
        message = "the cluster, the database and the bucket are no longer protected"
        yield finding("protection-removed", message, "", _where(new, "foundation.protect"))
    if after.delete_data and not before.delete_data:
        message = "from now on, deleting the foundation also deletes the bucket's objects and the database's backups"
        fix = "Set it only on a stack whose data you can lose."
        yield finding("data-deletable", message, fix, _where(new, "foundation.delete_data"))
