"""The proof's warnings: cases in which no promise is broken, and a task may still wait or waste a node."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.findings import listed
from flyte_fleet.flyte.sdk import task_line
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.values import INLINE, INLINE_K8S
from flyte_fleet.kube.resources import CPU, GPU, MEMORY, describe_amount, to_amount
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.proof.context import LIMIT_KEYS, ProofContext
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.samples import SMALL, sized, task_for_hardware
from flyte_fleet.proof.wording import describe

# Where Flyte 2 keeps its default requests.
_DEFAULT_KEYS = {CPU: "default-cpus", MEMORY: "default-memory"}


def check_caveats(context: ProofContext) -> None:
    open_pools = [pool for pool in context.pools.values() if not pool.closed]
    _check_default_gpu(context)
    _check_default_size(context, open_pools)
    _check_only_spot(context, open_pools)
    for pool in open_pools:
        _check_sdk_name(context, pool)
        if not pool.routed_by_selector:
            _check_routing(context, pool)


def _check_default_gpu(context: ProofContext) -> None:
    def obstacle(pool: PoolTraits) -> str | None:
        return pool.closed_by or ("opt_in: true" if pool.opt_in else pool.partition and f"partition: {pool.partition}")

    default = context.default_accelerator
    pools = [pool for pool in context.pools.values() if pool.accelerator == default]
    if default and all(map(obstacle, pools)):
        causes = listed([f"{pool.name} has `{obstacle(pool)}`" for pool in pools])
        context.report(
            "no-default-gpu-pool",
            f"a task that asks for a GPU and names no accelerator and no pool has nowhere to run: the default "
            f"is {default}, and {causes}",
            "Add an ordinary pool of that model, or set flyte.default_accelerator to one that has such a pool.",
            where=next((pool.where for pool in pools), None),
        )


def _check_default_size(context: ProofContext, pools: list[PoolTraits]) -> None:
    place = context.placer.place
    placement = place(Task())
    if placement.demands and not (placement.eligible or placement.denied or may_run_elsewhere(context, placement)):
        candidates = [context.pools[name] for name in place(sized(Task(), SMALL)).eligible]
        _report_defaults(context, "a task that asks for nothing", "a larger CPU pool", candidates)
    for pool in (pool for pool in pools if pool.gpus):
        task = (None if pool.opt_in else task_for_hardware(context, pool)) or Task(pod_template_name=pool.name)
        task = replace(task, interruptible=pool.interruptible_only)
        bare = sized(task, {GPU: 1})
        if not place(bare).eligible and pool.name in place(sized(task, SMALL | {GPU: 1})).eligible:
            what = f"a task that asks only for a GPU ({describe(bare)})"
            _report_defaults(context, what, f"a larger machine for {pool.name}", [pool], pool)


def _report_defaults(
    context: ProofContext, what: str, larger: str, candidates: list[PoolTraits], pool: PoolTraits | None = None
) -> None:
    """Report that Flyte's default requests are too large. `candidates` would take the task if it were small."""
    defaults = context.config.defaults
    capacity = {name: max((candidate.assured.get(name, 0) for candidate in candidates), default=0) for name in defaults}
    too_large = [name for name, amount in defaults.items() if to_amount(name, amount) > capacity[name]] or list(
        defaults
    )
    is_flyte_1 = context.config.version.major == 1
    paths = [
        (*INLINE, "task_resources", "defaults", LIMIT_KEYS[name]) if is_flyte_1 else (*INLINE_K8S, _DEFAULT_KEYS[name])
        for name in too_large
    ]
    given = listed([f"{amount} {name}" for name, amount in defaults.items()])
    offered = listed([f"{describe_amount(name, capacity[name])} {name}" for name in too_large])
    context.report(
        "default-task-too-big",
        f"{what} gets Flyte's defaults, {given}, and no pool takes it"
        + (f": a task can count on {offered}" if candidates else ""),
        f"Use {larger}, or lower {listed(['.'.join(path) for path in paths])} in your values.",
        pool,
        next(filter(None, (context.where_in_values(*path) for path in paths)), None),
    )


def _check_only_spot(context: ProofContext, pools: list[PoolTraits]) -> None:
    by_gpu = defaultdict(list)
    for pool in pools:
        if pool.gpus and not pool.opt_in:
            by_gpu[" ".join(filter(None, (pool.accelerator, pool.partition)))].append(pool)
    retry = ", as does the last retry of one that is" if context.config.version.major == 1 else ""
    for gpu, alike in by_gpu.items():
        on_demand = max((_gpus_for_a_task(pool) for pool in alike if not pool.interruptible_only), default=0)
        size = f" with more than {on_demand} on a node" if on_demand else ""
        task = f"a task that asks for more than {on_demand} and" if on_demand else "a task that"
        for pool in alike:
            if _gpus_for_a_task(pool) > on_demand:
                context.report(
                    "only-spot",
                    f"every pool of {gpu}{size} is spot, so {task} is not interruptible waits for ever{retry}",
                    f"Add an on-demand pool{' of this size' * bool(on_demand)}, or give {pool.name} `spot_for: all`.",
                    pool,
                )


def _gpus_for_a_task(pool: PoolTraits) -> int:
    """Return the most GPUs that one task can use. A process can use only one slice of a card."""
    return 1 if pool.partition or pool.time_slices else pool.gpus


def _check_sdk_name(context: ProofContext, pool: PoolTraits) -> None:
    task = None if pool.opt_in else task_for_hardware(context, pool)
    if task and task.accelerator != pool.accelerator:
        context.report(
            "sdk-name-differs",
            f"the SDK's name for {pool.accelerator} misses the pool {pool.name}, whose label is {task.accelerator}",
            f"In tasks, write {task_line(sized(task, {GPU: 1}), context.config.version)}",
            pool,
        )


def _check_routing(context: ProofContext, pool: PoolTraits) -> None:
    smaller = {other.name: other for other in context.smaller[pool.name]}
    if smaller and not context.can_have_policy:
        context.report(
            "routing-is-preference",
            f"a task that fits {listed(list(smaller), 3, 'or')} can still block a node of {pool.name}: "
            f"before Kubernetes 1.{FIRST_MINOR}, it only prefers the smaller pool",
            f"Upgrade the cluster, or give {pool.name} `opt_in: true` so that only tasks that name it get in.",
            pool,
        )
    elif elsewhere := [name for name, other in smaller.items() if not other.covers(pool)]:
        context.report(
            "routing-zones-differ",
            f"a task that fits {listed(elsewhere, 3, 'or')} can still block a node of {pool.name}, which is in "
            "zones or subnets that the smaller pool lacks",
            f"Give the smaller pool every zone and subnet of {pool.name}, or give {pool.name} `opt_in: true`.",
            pool,
        )
