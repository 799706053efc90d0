"""Checks that no task runs on a pool that it should stay off."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flyte_fleet import keys
from flyte_fleet.admission.by_size import SizeTable
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.clouds.karpenter import POOL_LABEL
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Where, listed
from flyte_fleet.flyte.devices import find_device
from flyte_fleet.flyte.values import INLINE, INLINE_K8S
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.placement.placer import Placement
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.samples import Sample, zero_gpu_task
from flyte_fleet.proof.wording import describe

_DEFAULT_GPU = (*INLINE, "task_resources", "defaults", "gpu")


class _Violation(NamedTuple):
    id: str
    # The end of the sentence "a task can run on the pool NAME, ...".
    because: str
    # The taint that should have kept the task off.
    guard: Taint | None


def check_exclusion(context: ProofContext, sample: Sample, placement: Placement) -> None:
    """Report each pool that takes the sample task and should not."""
    for name in placement.eligible:
        pool = context.pools[name]
        for violation in _violations(context, sample, pool):
            if not context.has_reported(violation.id, pool):
                _report(context, sample, placement, pool, violation)
        if context.can_have_policy and not pool.routed_by_selector and not sample.task.pod_template_name:
            _check_size(context, sample, placement, pool)


def check_zero_gpus(context: ProofContext) -> None:
    """Check a task that asks for zero GPUs, which Flyte treats differently from one that leaves the count out."""
    if context.installation.makes_node_per_pod:
        return
    sample = Sample(zero_gpu_task())
    placement = context.placer.place(sample.task)
    if context.can_have_policy:
        check_exclusion(context, sample, placement)
    elif any(context.pools[name].gpus and not context.pools[name].read_only for name in placement.eligible):
        context.report(
            "zero-gpu-task",
            'Flyte 1 gives the GPU tolerations to a task with an inline pod template and gpu="0", '
            f"so it can run on a GPU pool. The routing policy prevents that from Kubernetes 1.{FIRST_MINOR}",
            "In such a task, leave the GPU count out.",
        )


def _violations(context: ProofContext, sample: Sample, pool: PoolTraits) -> Iterator[_Violation]:
    task, named_pool = sample.task, sample.task.pod_template_name
    if named_pool and named_pool != pool.name and pool.has_own_nodes:
        yield _Violation("template-escapes-pool", f"though it names {named_pool}", None)
        return
    if pool.closed and pool.has_own_nodes:
        guard = keys.DRAINING_TAINT if pool.edits_reach_nodes else None
        yield _Violation("closed-pool-open", f"which has `{pool.closed_by}`", guard)
    if pool.opt_in and named_pool != pool.name:
        yield _Violation("opt-in-pool-open", "which is opt-in", Taint(keys.OPT_IN, pool.name))
    # A cloud that creates nodes from selectors adds the toleration to a pod that selects spot. A warning says so.
    if pool.interruptible_only and not task.interruptible and not (pool.routed_by_selector and named_pool):
        yield _Violation("task-on-spot", "which is spot, though it is not interruptible", keys.SPOT_TAINT)
    if pool.gpus and not task.requests.gpus:
        yield _Violation("cpu-task-on-gpu", "which has GPUs", keys.GPU_TAINT)
    elif pool.gpus and not named_pool:
        finding_id = "wrong-accelerator" if task.accelerator else "default-accelerator-missed"
        if pool.accelerator != (sample.accelerator or context.default_accelerator):
            key = context.config.gpu_device_node_label
            value = context.installation.pools[pool.name][0].labels.get(key, _usual_label(str(pool.accelerator)))
            yield _Violation(finding_id, f"which has {pool.accelerator}", Taint(key, value))
        elif pool.partition != task.partition:
            guard = Taint(context.config.gpu_partition_size_node_label, pool.partition) if pool.partition else None
            yield _Violation(finding_id, f"which has {pool.partition or 'whole'} GPUs", guard)


def _usual_label(accelerator: str) -> str:
    device = find_device(accelerator)
    return device.label if device else accelerator


def _report(
    context: ProofContext, sample: Sample, placement: Placement, pool: PoolTraits, violation: _Violation
) -> None:
    message = f"a task ({describe(sample.task)}) can run on the pool {pool.name}, {violation.because}"
    taints = context.installation.pools[pool.name][0].taints
    present = next((taint for taint in taints if violation.guard and taint.key == violation.guard.key), None)
    if placement.demands and placement.demands.requests.get(GPU) and not sample.task.requests.gpus:
        fix = "Remove the default GPU, from task_resources.defaults or flyte.pod_template."
        context.report(
            violation.id, f"{message}: Flyte gives every task a GPU", fix, pool, context.where_in_values(*_DEFAULT_GPU)
        )
    elif violation.id == "closed-pool-open" and pool.closed_by_affinity:
        fix = (
            "Remove the required node affinity from flyte.pod_template, since Flyte lets a pod match it in place of "
            f"the fleet's. Or upgrade to Kubernetes 1.{FIRST_MINOR}."
        )
        context.report(violation.id, f"{message}: no taint reaches its running nodes", fix, pool)
    elif present:
        fix = "Remove that toleration from your values or flyte.pod_template. The fleet adds those that tasks need."
        where = _where_tolerated(context, present)
        context.report_violation(violation.id, f"{message}: the pod tolerates {present}", fix, pool, "", where)
    elif violation.guard:
        message += f": the pool lacks the taint {violation.guard}"
        context.report_violation(violation.id, message, "Restore the taint.", pool, violation.guard)
    else:
        fix = "Remove any selector of yours on the fleet's keys, and restore the pool's labels."
        context.report_violation(violation.id, f"{message}: no selector keeps it off", fix, pool, "")


def _where_tolerated(context: ProofContext, taint: Taint) -> Where | None:
    """Return where the user's values tolerate the taint."""
    for source in reversed(context.installation.value_sources):
        for path in source.lines:
            entry = dig(source.data, *path) if path[: len(INLINE_K8S)] == INLINE_K8S else None
            is_toleration = isinstance(entry, dict) and {"key", "operator"} & entry.keys() and "values" not in entry
            if is_toleration and Toleration.from_manifest(entry or {}).tolerates(taint):
                return source.where(*path)
    return None


def _lacked_labels(context: ProofContext, pool: PoolTraits, other: PoolTraits) -> list[str]:
    """Return the labels that `other` has and `pool` lacks, of those on which the routing policy compares pools."""
    config = context.config
    ours, theirs = (context.installation.pools[one.name][0].labels for one in (pool, other))
    compared = (keys.ROLE, config.gpu_device_node_label, config.gpu_partition_size_node_label, keys.CAPACITY)
    return [f"the label {key}={theirs[key]}" for key in compared if key in theirs and key not in ours]


def _lacked_pool_label(context: ProofContext, pool: PoolTraits) -> list[str]:
    """Return the fleet's pool label if the routing policy needs it, because Karpenter refuses the cloud's."""
    platform, labels = context.installation.platform, context.installation.pools[pool.name][0].labels
    is_refused = platform and platform.karpenter and platform.karpenter.refuses_in_pods(platform.pool_label)
    has_karpenter = any(POOL_LABEL in nodes[0].labels for nodes in context.installation.pools.values())
    is_needed = has_karpenter and is_refused and keys.POOL not in labels
    return [f"the label {keys.POOL}={pool.name}"] if is_needed else []


def _check_size(context: ProofContext, sample: Sample, placement: Placement, pool: PoolTraits) -> None:
    """Report a task that can run on this pool although a smaller pool would fit it."""
    smaller = placement.pod and context.smaller_that_holds(pool, placement.pod["spec"])
    if not smaller or not placement.pod:
        return
    table = context.placer.table
    message = f"a task ({describe(sample.task)}) can block a node of {pool.name}, though it fits {smaller.name}"
    if isinstance(table, SizeTable) and not table.is_movable(placement.pod["spec"]):
        context.report(
            "routing-skips-tasks",
            f"{message}: the routing policy skips a pod that has placement rules of its own",
            "Remove your node selectors and affinity from Flyte's values and flyte.pod_template, or use opt_in.",
            pool,
        )
    else:
        lacking = _lacked_labels(context, pool, smaller) or _lacked_pool_label(context, pool)
        labelled = pool if (pool.read_only and lacking) or not smaller.read_only else smaller
        missing = listed(lacking if labelled is pool else _lacked_labels(context, smaller, pool))
        context.report_violation("small-task-on-big-node", message, "Restore the routing policy.", labelled, missing)
