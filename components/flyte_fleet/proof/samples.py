"""The sample tasks that the proof places: each way of asking for each pool, at its smallest and its largest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from flyte_fleet import keys
from flyte_fleet.flyte.sdk import can_name
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.pods import container_requests, is_sidecar
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import (
    CPU,
    EPHEMERAL_STORAGE,
    GPU,
    MEMORY,
    Amounts,
    read_amounts,
    to_amount,
    to_quantity,
)
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.proof.context import ProofContext

SMALL = {CPU: 10, MEMORY: 16 * MIB}


@dataclass(frozen=True)
class Sample:
    task: Task
    # The GPU model that the task is meant to get. The task itself may have to spell it differently.
    accelerator: str | None = None
    # The pool that must take the task, if any.
    target: PoolTraits | None = None


def sized(task: Task, amounts: Amounts) -> Task:
    """Return the task with these requests."""
    quantities = {name: to_quantity(name, amount) for name, amount in amounts.items()}
    requests = TaskResources(amounts.get(GPU) or None, *map(quantities.get, (CPU, MEMORY, EPHEMERAL_STORAGE)))
    return replace(task, requests=requests)


def asked_amounts(task: Task) -> dict[str, int]:
    """Return what the task's author expects it to get: its requests, or else its limits."""
    asked: dict[str, int] = {}
    for given in (task.limits, task.requests):
        sizes = {CPU: given.cpu, MEMORY: given.memory, EPHEMERAL_STORAGE: given.ephemeral_storage}
        asked.update({} if given.gpus is None else {GPU: given.gpus})
        asked.update({name: to_amount(name, size) for name, size in sizes.items() if size is not None})
    return asked


def zero_gpu_task() -> Task:
    """Return a task with an inline pod template and zero GPUs, to which Flyte 1 still gives the GPU tolerations."""
    task = sized(Task(tolerations=(keys.ROLE_TAINT.toleration(),)), SMALL)
    return replace(task, requests=replace(task.requests, gpus=0))


def largest(context: ProofContext, pool: PoolTraits, offered: Amounts) -> dict[str, int]:
    """Return the most that a task can request of `offered`, within the user's limits and beside their sidecars."""
    template = (context.placer.templates.get(pool.name) or {}).get("template", {}).get("spec", {})
    sidecars = [
        container_requests(container) for container in template.get("initContainers", ()) if is_sidecar(container)
    ]
    limits = read_amounts({name: str(limit) for name, limit in context.user_limits.items()})
    amounts = {}
    for name in (CPU, MEMORY, EPHEMERAL_STORAGE):
        free = max(offered.get(name, 0) - sum(sidecar.get(name, 0) for sidecar in sidecars), SMALL.get(name, 1))
        amounts[name] = min(free, limits.get(name, free))
    gpus = min(pool.gpus, 1) if pool.time_slices else pool.gpus
    return amounts | {GPU: min(gpus, limits.get(GPU, gpus))}


def _filling_request(context: ProofContext, pool: PoolTraits) -> dict[str, int]:
    # The routing policy selects a size of node only if the task is sure to fit.
    return largest(
        context, pool, pool.assured if pool.routed_by_selector else context.installation.pools[pool.name][0].allocatable
    )


def _other_sizes(context: ProofContext, pool: PoolTraits) -> Iterator[dict[str, int]]:
    """Yield a request that fills each size of node, besides the largest, of a pool that has several."""
    first, *others = (node.allocatable for node in context.installation.pools[pool.name])
    for offered in () if pool.routed_by_selector else others:
        if offered != first:
            most = largest(context, pool, offered)
            yield most | {GPU: min(most[GPU], offered.get(GPU, 0))}


def task_for_hardware(context: ProofContext, pool: PoolTraits) -> Task | None:
    """Return a task that asks for the pool's GPU model and not for the pool, or None if the SDK cannot say that."""
    if pool.accelerator is None:
        return Task()
    version, label_key = context.config.version, context.config.gpu_device_node_label
    label = context.installation.pools[pool.name][0].labels.get(label_key)
    name = pool.accelerator
    if label and label_key != keys.ACCELERATOR and not (pool.routed_by_selector and context.can_have_policy):
        # The nodes' own label may spell the model otherwise than the SDK's constant does.
        demands = context.placer.place(Task(TaskResources(gpus=1), accelerator=name)).demands
        rules = [rule for rule in (demands.requirements() if demands else ()) if rule.key == label_key]
        name = name if all(rule.admits(label) for rule in rules) else label
    if pool.routed_by_selector and pool.time_slices and not context.can_have_policy:
        return None
    return Task(accelerator=name, partition=pool.partition) if can_name(name, pool.partition, version) else None


def samples(context: ProofContext) -> Iterator[Sample]:
    for interruptible in (False, True):
        base = Task(interruptible=interruptible)
        yield Sample(sized(base, SMALL))
        yield Sample(sized(base, SMALL | {GPU: 1}))
        for pool in context.pools.values():
            is_open = not pool.closed and (interruptible or not pool.interruptible_only)
            yield from _for_pool(context, pool, base, pool if is_open else None)


def _for_pool(context: ProofContext, pool: PoolTraits, base: Task, target: PoolTraits | None) -> Iterator[Sample]:
    filling, named = _filling_request(context, pool), task_for_hardware(context, pool)
    named = named and replace(named, interruptible=base.interruptible)
    by_name = replace(base, pod_template_name=pool.name)
    yield Sample(sized(by_name, filling), None, target)
    # These do not depend on spot, so they are tried once, and are interruptible only if the pool requires it.
    if base.interruptible == pool.interruptible_only:
        yield Sample(sized(by_name, SMALL), None, None if pool.gpus else target)
        yield from (Sample(sized(by_name, size), None, target) for size in _other_sizes(context, pool))
        if named:
            yield Sample(sized(replace(named, pod_template_name=pool.name), filling), pool.accelerator, target)
            yield Sample(sized(named, SMALL | {GPU: min(pool.gpus, 1)}), pool.accelerator)
            yield Sample(sized(named, largest(context, pool, pool.assured)), pool.accelerator)
        if pool.partition:
            yield Sample(sized(replace(base, accelerator=pool.accelerator), filling), pool.accelerator)
    # Without the routing policy, such a pool takes only a task that selects its nodes by itself.
    needs_selectors = pool.routed_by_selector and not context.can_have_policy
    if named:
        is_hidden = pool.opt_in or (needs_selectors and (pool.spot or not pool.gpus))
        yield Sample(sized(named, filling), pool.accelerator, None if is_hidden else target)
        if pool.spot and context.has_karpenter and not is_hidden:
            # Karpenter's node of the same machine holds less, so only a smaller task shows which pool is preferred.
            yield Sample(sized(named, SMALL | {GPU: min(pool.gpus, 1)}), pool.accelerator, target)
    if pool.gpus:
        is_default = pool.accelerator == context.default_accelerator and not pool.partition
        yield Sample(
            sized(base, filling), None, target if is_default and not (pool.opt_in or needs_selectors) else None
        )
