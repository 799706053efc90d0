"""Checks that a task reaches its pool: with all that it asked for, at any size that fits, and from zero nodes."""

from __future__ import annotations

from collections.abc import Sequence

from flyte_fleet import keys
from flyte_fleet.findings import listed
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.values import INLINE_LIMITS
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.pods import container_requests
from flyte_fleet.kube.resources import CPU, GPU, MEMORY, describe_amount, read_amounts
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.placement.placer import Placement, closest_refusals, is_by_policy
from flyte_fleet.proof.context import LIMIT_KEYS, ProofContext
from flyte_fleet.proof.samples import Sample, asked_amounts
from flyte_fleet.proof.wording import describe

SET_ZONES = "The task selects a zone, and the check knows only declared ones: set `zones` on the cluster or the pool."


def trimmed(task: Task, placement: Placement) -> list[str]:
    """Return each request that Flyte silently lowered, such as `1 GPU in place of 4`."""
    if placement.pod is None:
        return []
    primary = placement.pod["spec"]["containers"][0]
    given = container_requests(primary)
    if task.before_override or task.role:
        # Such a task may raise only its limit. It then keeps the smaller request, and can still use what it asked for.
        given |= read_amounts(primary["resources"]["limits"])
    return [
        f"{_with_noun(name, given[name])} in place of {describe_amount(name, asked)}"
        for name, asked in asked_amounts(task).items()
        if given.get(name, asked) < asked
    ]


def _with_noun(name: str, amount: int) -> str:
    text = describe_amount(name, amount)
    if name in (GPU, CPU):
        return f"{text} {'GPU' if name == GPU else 'CPU'}{'s' * (text != '1')}"
    return f"{text} of {'memory' if name == MEMORY else 'disk'}"


def needs_unknown_zone(placement: Placement, nodes: Sequence[Node]) -> bool:
    """Return whether the pod selects a zone while a pool declares none, so that the proof cannot tell."""
    rules = placement.demands.requirements() if placement.demands else ()
    return any(rule.key == ZONE_LABEL for rule in rules) and any(ZONE_LABEL not in node.labels for node in nodes)


def check_reach(context: ProofContext, sample: Sample, placement: Placement, pool: PoolTraits) -> None:
    """Report it if the sample task does not run on the pool exactly as it asked."""
    task = sample.task
    if placement.rejected and placement.rejected.stage == "registration":
        message = f"Flyte rejects a task that fills the pool {pool.name}: {placement.rejected.message}"
        context.report("task-trimmed", message, "Set task_resources.limits to 0, which is no limit.", pool)
    elif lowered := trimmed(task, placement):
        is_built_in = context.config.limits.keys() - context.user_limits.keys()
        message = f"a task that fills the pool {pool.name} runs with {listed(lowered)}"
        fix = "Set task_resources.limits to 0." if is_built_in else "Remove the limits from flyte.pod_template."
        context.report("task-trimmed" if is_built_in else "user-limit", message, fix, pool)
    elif placement.denied and not pool.routed_by_selector:
        fix = "Correct it in your values or in flyte.pod_template."
        context.report("pod-denied", f"a task ({describe(task)}) gets no pod: {placement.denied}", fix)
    elif pool.name in placement.eligible:
        _check_scale_from_zero(context, task, placement, pool)
        _check_spot_comes_first(context, task, placement, pool)
    elif not _is_better_served(context, task, placement, pool):
        _report_unreachable(context, task, placement, pool)


def check_user_limits(context: ProofContext) -> None:
    """Report each pool whose nodes are larger than the user's task limits allow a task to be."""
    limits = read_amounts({name: str(limit) for name, limit in context.user_limits.items()})
    for pool in context.pools.values():
        offered = {**pool.assured, GPU: 1} if pool.time_slices else pool.assured
        tight = [name for name, limit in limits.items() if limit < offered.get(name, 0)]
        if tight and not pool.closed:
            caps = listed([f"{describe_amount(name, limits[name])} {name}" for name in tight])
            context.report(
                "user-limit",
                f"no task can fill the pool {pool.name}: your task_resources.limits allow only {caps}",
                "Remove the limit if it is not meant. Flyte rejects a request above it, and trims a limit.",
                pool,
                context.where_in_values(*INLINE_LIMITS, LIMIT_KEYS[tight[0]]),
            )


def _is_better_served(context: ProofContext, task: Task, placement: Placement, pool: PoolTraits) -> bool:
    """Return whether the task misses the pool only because the routing policy chose a better one."""
    if task.pod_template_name or not placement.eligible or not placement.pod or not placement.demands:
        return False
    if pool.routed_by_selector:
        # The routing policy selects one pool's nodes, and any pool that the promises allow will do.
        return True
    refusals = closest_refusals(placement.demands, context.installation.pools[pool.name])
    return all(map(is_by_policy, refusals)) and context.smaller_that_holds(pool, placement.pod["spec"]) is not None


def _report_unreachable(context: ProofContext, task: Task, placement: Placement, pool: PoolTraits) -> None:
    is_only_when_interruptible = (
        task.interruptible and not pool.spot and not context.has_reported("pool-unreachable", pool)
    )
    finding_id = "interruptible-excluded" if is_only_when_interruptible else "pool-unreachable"
    if context.has_reported(finding_id, pool):
        return
    nodes = context.installation.pools[pool.name]
    refusals = closest_refusals(placement.demands, nodes) if placement.demands else []
    wanted = [
        f"the label {rule}"
        for rule in (refusal.subject for refusal in refusals)
        if isinstance(rule, Requirement) and rule.operator == "In" and rule.key not in nodes[0].labels
    ]
    reasons = "; ".join(context.placer.reasons(placement, pool.name))
    fix = "Remove the cause from your values or flyte.pod_template. The fleet sets all that placement needs."
    context.report_violation(
        finding_id,
        f"a task ({describe(task)}) cannot run on the pool {pool.name}: {reasons}",
        SET_ZONES if needs_unknown_zone(placement, nodes) else fix,
        pool,
        listed(wanted),
    )


def _check_scale_from_zero(context: ProofContext, task: Task, placement: Placement, pool: PoolTraits) -> None:
    """Check that the autoscaler would start a node of the empty pool for the task."""
    if not pool.starts_empty or pool.read_only or not placement.demands:
        return
    templates = context.installation.nodes_at_zero.get(pool.name)
    if templates is None:
        context.report(
            "pool-cannot-wake",
            f"the pool {pool.name} has min: 0, and nothing scales it up, so it would stay empty",
            "Install Cluster Autoscaler and set `cluster.autoscaler: external`, or set min to 1 or more.",
            pool,
        )
    elif refusals := closest_refusals(placement.demands, templates):
        reasons = "; ".join(refusal.message for refusal in refusals)
        message = f"the autoscaler would not start a node of {pool.name} for a task ({describe(task)}): {reasons}"
        context.report("pool-cannot-wake", message, "Set min to 1 or more, or drop that requirement.", pool)


def _check_spot_comes_first(context: ProofContext, task: Task, placement: Placement, pool: PoolTraits) -> None:
    demands = placement.demands
    if not (task.interruptible and pool.spot and demands) or pool.routed_by_selector:
        return

    def score(name: str) -> int:
        node = context.installation.pools[name][0]
        return demands.preference_for(node.name, node.labels)

    ours = score(pool.name)
    preferred = next(
        (name for name in placement.eligible if not context.pools[name].spot and score(name) >= ours), None
    )
    if preferred:
        fix = "Before Kubernetes 1.36 only pools without `spot_for: all` can be preferred: remove it, or upgrade."
        if pool.read_only and (context.can_have_policy or pool.interruptible_only):
            label = f"{keys.CAPACITY}={keys.SPOT_TAINT.value}"
            fix = f"Add the label {label} to the pool in your cloud, and list it under the pool here."
        message = f"an interruptible task does not prefer the spot pool {pool.name} to {preferred}"
        context.report("spot-not-preferred", message, fix, pool)
