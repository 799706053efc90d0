"""Finds changes to the stack as a whole: `deploy`, the cluster, the release, its version and its plugins."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.commands.diff.differences import changed_paths, differs
from flyte_fleet.commands.diff.pools import cluster_edits
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, Where, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.keys import ROLE_TAINT

_MAJOR_MOVES = {
    2: "Flyte 2 is another system, not an upgrade: tasks need its own SDK, they run in one namespace, the chart has "
    "no login, and no execution or launch plan carries over. Running workflows stop with Flyte 1's server",
    1: "Flyte 1 is another system, not a rollback: tasks need flytekit, and no run carries over. Replacing chart 2 "
    "deletes its TaskAction definition, and with it the record of every running task",
}


def stack_findings(old: Side, new: Side) -> Iterator[Finding]:
    """Yield the findings that concern no single pool or task."""
    yield from _deploy(old, new)
    yield from _cluster(old, new)
    yield from _release(old, new)
    yield from _manifests(old, new)
    yield from _plugins(old, new)


def _where(side: Side, *path: str) -> Where:
    return side.plan.declaration.source.where(*path)


def _deploy(old: Side, new: Side) -> Iterator[Finding]:
    before, after, where = old.spec.deploy, new.spec.deploy, _where(new, "deploy")
    move = f"deploy goes from {before} to {after}"
    if before != "none" and after == "none":
        if pools := sorted(pool.name for pool in (*old.plan.created_pools, *old.plan.karpenter_pools)):
            message = f"{move}, which deletes the manifests and every pool with the tasks on it: {listed(pools)}"
            fix = "Keep `deploy: pools`. To delete the pools, drain them and run `pulumi destroy`."
            yield finding("deploy-deletes-pools", message, fix, where)
        else:
            message = f"{move}, which deletes the PodTemplates and the routing policy, and tasks need them"
            yield finding(
                "deploy-deletes-manifests", message, "Apply the manifests from `flyte-fleet render` at once.", where
            )
    if before == "none" and after != "none":
        message = f"{move}, so Pulumi starts to create the pools and the manifests"
        fix = "Pulumi refuses a manifest that is there already: delete those that you applied yourself."
        yield finding("deploy-starts", message, fix, where)
    if before == "all" and after != "all":
        message = f"{move}. The release {old.spec.flyte.release} stays installed, and Pulumi no longer updates it"
        yield finding("release-left", message, "From now on, give it the `helm_values` output yourself.", where)
    if before != "all" and after == "all":
        release = new.spec.flyte.release
        if new.spec.flyte.adopt:
            message = f"{move}. Pulumi takes over the release {release}, and drops every value that the stack lacks"
            fix = "Compare `helm get values` with the stack's values first. Flyte restarts if they differ."
        else:
            message = f"{move}. Pulumi installs the release {release}, and Helm refuses if that name is in use"
            fix = "If Flyte is installed already, set `flyte.adopt: true`."
        yield finding("release-joins", message, fix, where)
    if after != "all" and any(changed_paths(old.plan.overlay, new.plan.overlay)) and old.has_values:
        message = "the fleet's Helm values change, and Pulumi does not manage the release"
        yield finding("values-to-apply", message, "Give Helm the new values, from `render` or `helm_values`.", where)


def _cluster(old: Side, new: Side) -> Iterator[Finding]:
    edits = cluster_edits(old, new)
    # The loss of a foundation's cluster has a finding of its own.
    if edits and old.plan.declaration.foundation:
        return
    if edits and new.plan.declaration.foundation:
        message = (
            "the stack gains a foundation, which creates a new cluster, so the stack moves to another cluster. The "
            "old one loses its pools and manifests, and a release there stays installed with nowhere to run tasks"
        )
        if not differs(old.spec.cluster.name, new.spec.cluster.name):
            message += ". A foundation takes over no cluster, so the update fails if the old one has the same name"
        fix = "Make a new stack with the foundation, and destroy this one when its tasks have ended."
        yield finding("cluster-changed", message, fix, _where(new, "foundation"))
        return
    if edits:
        doubt = "" if any(edit.is_sure for edit in edits) else ", if the secret's plain value has changed"
        message = (
            f"the stack moves to another cluster ({'; '.join(map(str, edits))}){doubt}. The old cluster loses its "
            "pools and manifests, and a release there stays installed with nowhere to run tasks"
        )
        fix = "Make a new stack for the new cluster, and destroy this one when its tasks have ended."
        yield finding("cluster-changed", message, fix, _where(new, *edits[0].key.split(".")))
        return
    was, now = old.plan.declaration.kubernetes_minor, new.plan.declaration.kubernetes_minor
    if now < was and not new.plan.declaration.foundation:
        message = (
            f"cluster.version goes back from 1.{was} to 1.{now}. That does not change the cluster, but the fleet "
            f"now plans its nodes and policies for 1.{now}"
        )
        fix = "Keep the version that `kubectl version` shows for the server."
        yield finding("cluster-version-lowered", message, fix, _where(new, "cluster", "version"))
    account_keys = new.plan.declaration.platform.account_config_keys
    keys = [key for key in account_keys if differs(old.config.get(key), new.config.get(key))]
    keys += [
        f"cluster.{key}"
        for key in ("context", "kubeconfig")
        if differs(getattr(old.spec.cluster, key), getattr(new.spec.cluster, key))
    ]
    if keys and "none" not in (old.spec.deploy, new.spec.deploy):
        message = (
            f"the cluster's credentials change ({listed(keys)}), and this comparison assumes it is the same cluster"
        )
        fix = "If it is another cluster, make a new stack for it. Read `pulumi preview --diff` either way."
        yield finding("access-changed", message, fix, _where(new, "cluster"))


def _manifests(old: Side, new: Side) -> Iterator[Finding]:
    edited = changed_paths(old.spec.flyte.pod_template or {}, new.spec.flyte.pod_template or {})
    if old.has_values and (keys := sorted({path[0] for path in edited})):
        message = (
            f"flyte.pod_template changes in {listed(keys)}. Every task's pod is built on it from now on, also the "
            "later tasks and the retries of workflows that are running"
        )
        fix = "Make sure that each account, Secret and volume that it names exists in every namespace that runs tasks."
        yield finding("pod-template-changed", message, fix, _where(new, "flyte", "pod_template"))
    before, after = ({one["kind"] for one in side.plan.manifests if _is_policy(one)} for side in (old, new))
    if kinds := sorted(after - before):
        message = (
            f"the fleet gains a {listed(kinds)}, which belongs to the whole cluster. It acts on each new pod that "
            f"tolerates {ROLE_TAINT}, in every namespace but kube-system"
        )
        fix = "Upgrade the cluster to `cluster.version` first, and allow the deployer to create the policy and binding."
        if new.plan.declaration.foundation:
            fix = "Nothing to do: the foundation's admins may create it."
        yield finding("cluster-policy-added", message, fix, _where(new, "cluster", "version"))


def _plugins(old: Side, new: Side) -> Iterator[Finding]:
    if removed := sorted(set(old.spec.flyte.plugins) - set(new.spec.flyte.plugins)):
        message = (
            f"flyte.plugins no longer lists {listed(removed)}, so Flyte's server loses the right to create and watch "
            "such jobs. Running jobs and new ones are both affected"
        )
        if new.plan.declaration.flyte_version.major == 1:
            message += ". The fleet also stops enabling the plugin"
        fix = "First let those jobs end, and launch no more. If your own values set the plugin up, accept this warning."
        yield finding("plugin-removed", message, fix, _where(new, "flyte", "plugins"))


def _is_policy(manifest: Json) -> bool:
    return str(manifest["kind"]).endswith("AdmissionPolicy")


def _release(old: Side, new: Side) -> Iterator[Finding]:
    before, after = old.spec.flyte, new.spec.flyte
    if (before.namespace, before.release) != (after.namespace, after.release):
        message = (
            f"the release {before.namespace}/{before.release} becomes {after.namespace}/{after.release}. That is a "
            "second install, and the old one keeps running: with the same values, both use one database"
        )
        if before.namespace != after.namespace:
            message += ". The PodTemplates leave the old namespace"
        fix = "Let running tasks end, and `helm uninstall` the old release before the update."
        key = "release" if before.release != after.release else "namespace"
        yield finding("release-renamed", message, fix, _where(new, "flyte", key))
    was, now = old.plan.declaration.flyte_version, new.plan.declaration.flyte_version
    where = _where(new, "flyte", "version")
    if was.major != now.major:
        message = f"the chart goes from {was} to {now}. {_MAJOR_MOVES[now.major]}"
        fix = "Let running work end first, and give the new major version a database of its own."
        if new.plan.declaration.foundation:
            fix = "Make a new stack for the new major version, since it needs a database of its own."
        yield finding("flyte-major-change", message, fix, where)
    elif now < was:
        message = f"the chart goes back from {was} to {now}, and the database keeps the newer version's migrations"
        yield finding("flyte-downgrade", message, "Back up the database first.", where)
