"""The search for tasks that run before a change and not after it.

If a task runs, so does a smaller one that asks in the same way. So it is enough to try, for each old pool and each way
of asking for it, the largest task that the pool took.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

from flyte_fleet.commands.diff.outcomes import places
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.flyte.task import UNPARTITIONED, Task
from flyte_fleet.kube.quantity import GIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, Amounts, read_amounts
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.samples import asked_amounts, largest, sized, task_for_hardware

_ROUND_UNIT = {GPU: 1, CPU: 1000, MEMORY: GIB, EPHEMERAL_STORAGE: GIB}
# The size of the cluster's other nodes is not known. No cloud sells a larger one than this.
_ANY_NODE = {CPU: 2**11 * 1000, MEMORY: 2**15 * GIB, EPHEMERAL_STORAGE: 2**17 * GIB}


class LostTasks:
    def __init__(
        self, old: Side, before: ProofContext, after: ProofContext, counts: Callable[[Task], bool] | None = None
    ) -> None:
        """If `counts` is given, only the lost tasks for which it is true are reported."""
        self._old, self._before, self._after, self._counts = old, before, after, counts
        # Leaving a resource out only makes a task smaller, so it needs no trial unless Flyte's defaults change.
        self._defaults_differ = _defaults(before) != _defaults(after)

    def is_lost(self, task: Task) -> bool:
        """Return whether the task ran with all that it asked for before the change, and does not after it."""
        if not places(self._before, task).runs_as_asked or places(self._after, task).runs_as_asked:
            return False
        # Users rewrite tasks for another major version, so a task that the new SDK cannot express is not lost.
        rejected = self._after.placer.place(task).rejected
        if (
            rejected
            and rejected.stage == "sdk"
            and self._before.config.version.major != self._after.config.version.major
        ):
            return False
        return self._counts is None or self._counts(task)

    def on_pool(self, pool: PlannedPool) -> Task | None:
        """Return the simplest lost task that ran on the pool and has no node selector."""
        return self._first(self._ways_to_ask(pool), pool, self.is_lost)

    def by_label(self, pool: PlannedPool) -> Task | None:
        """Return a task that ran on the pool, and is lost only because it selects labels that the user gave it."""
        labels = dict(sorted(pool.spec.labels.items()))
        ways = (replace(way, node_selector=labels) for way in self._ways_to_ask(pool) if labels)
        return self._first(
            ways, pool, lambda task: self.is_lost(task) and not self.is_lost(replace(task, node_selector={}))
        )

    def elsewhere(self) -> Task | None:
        """Return a lost task that ran on the cluster's other nodes, with a size near the least that is lost."""
        most = self._within_limits(_ANY_NODE)
        for way in (Task(), Task(interruptible=True)):
            tasks = (sized(way, size) for size in self._sizes(most))
            task = next((task for task in tasks if places(self._before, task).elsewhere and self.is_lost(task)), None)
            if task:
                task = _simplified(task, self.is_lost, {})
                while (half := _halved(task)) != task and self.is_lost(half):
                    task = half
                return task
        return None

    def over_limits(self) -> Iterator[Task]:
        """Yield small tasks with a limit that Flyte no longer allows. A limit may be larger than any node."""
        was, now = _limits(self._before), _limits(self._after)
        for name in sorted(name for name in now if name != GPU and now[name] < was.get(name, now[name] + 1)):
            limit = sized(Task(), {name: was.get(name, 2 * now[name])}).requests
            ways = (Task(), *(way for pool in self._old.plan.pools for way in self._ways_to_ask(pool)))
            tasks = (
                replace(sized(way, {name: min(_ROUND_UNIT[name], now[name]), GPU: gpus}), limits=limit)
                for way, gpus in product(ways, (0, 1))
            )
            if task := next(filter(self.is_lost, tasks), None):
                yield task

    def _first(self, ways: Iterator[Task], pool: PlannedPool, is_lost: Callable[[Task], bool]) -> Task | None:
        def is_lost_here(task: Task) -> bool:
            return pool.name in places(self._before, task).pools and is_lost(task)

        sizes = [size for most in self._largest(pool) for size in self._sizes(most)]
        task = next(filter(is_lost_here, (sized(way, size) for way in ways for size in sizes)), None)
        return task and _simplified(task, is_lost_here, pool.traits.assured)

    def _ways_to_ask(self, pool: PlannedPool) -> Iterator[Task]:
        """Yield each way of asking that may lead to the pool, the simplest first."""
        traits, named = pool.traits, task_for_hardware(self._before, pool.traits)
        models = dict.fromkeys(filter(None, (traits.accelerator, named and named.accelerator)))
        hardware = [(None, None), *product(models, (None, traits.partition or UNPARTITIONED))]
        # If a pool has no nodes of its own, the PodTemplates of other pools may select the same nodes.
        others = (other for other in self._old.plan.pools if not traits.has_own_nodes and other is not pool)
        # A pool that is removed or closed gets its own warning about the tasks that name it.
        staying = (self._after.pools.get(other.name) for other in (pool, *others))
        templates = [None, *(other.name for other in staying if other and not other.closed)]
        for template, interruptible, (model, partition) in product(templates, (False, True), hardware):
            yield Task(accelerator=model, partition=partition, interruptible=interruptible, pod_template_name=template)

    def _largest(self, pool: PlannedPool) -> Iterator[dict[str, int]]:
        """Yield the largest requests that the pool took."""
        offers = [size.resources.allocatable for size in pool.sizes]
        if pool.traits.routed_by_selector:
            # The routing policy chooses among several sizes of node, and only one that the task is sure to fit.
            sizes = [size.resources for size in pool.sizes]
            offers = [amounts for size in sizes for amounts in (size.allocatable, size.assured)]
        for offered in offers:
            most = self._within_limits(largest(self._before, pool.traits, offered))
            yield most | {GPU: min(most[GPU], offered.get(GPU, 0))}
            if most[GPU] and pool.traits.read_only:
                # A read-only pool may lack the taint that keeps tasks without GPUs off.
                yield most | {GPU: 0}

    def _within_limits(self, amounts: Amounts) -> dict[str, int]:
        limits = _limits(self._before)
        return {name: min(amount, limits.get(name, amount)) for name, amount in amounts.items()}

    def _sizes(self, most: Amounts) -> Iterator[Amounts]:
        """Yield the request, and, if Flyte's defaults change, each version of it with resources left out."""
        yield most
        for count in (1, 2, 3) if self._defaults_differ else ():
            for left_out in combinations((CPU, MEMORY, EPHEMERAL_STORAGE), count):
                yield {name: amount for name, amount in most.items() if name not in left_out}


def _limits(context: ProofContext) -> dict[str, int]:
    amounts = read_amounts({name: str(limit) for name, limit in context.config.limits.items()})
    return {name: amount for name, amount in amounts.items() if amount}


def _defaults(context: ProofContext) -> object:
    """Return every setting that fills in the resources that a task leaves out."""
    specs = (template.get("template", {}).get("spec", {}) for template in context.placer.templates.values())
    own = {str(container.get("resources")) for spec in specs for container in spec.get("containers", ())}
    return context.config.version, context.config.defaults, own


def _simplified(task: Task, is_lost: Callable[[Task], bool], assured: Mapping[str, int]) -> Task:
    """Return the task without what is irrelevant to its loss, and in round figures if it is still lost then."""
    for key in list(task.node_selector):
        fewer = replace(task, node_selector={name: text for name, text in task.node_selector.items() if name != key})
        task = fewer if fewer.node_selector and is_lost(fewer) else task
    for name in (EPHEMERAL_STORAGE, CPU, MEMORY, GPU):
        asked = asked_amounts(task)
        if amount := asked.pop(name, 0):
            less = (1,) if name == GPU else (min(amount, assured.get(name, amount)), amount)
            tasks = (sized(task, asked | size) for size in ({}, *({name: _rounded(name, each)} for each in less)))
            task = next(filter(is_lost, tasks), task)
    return task


def _rounded(name: str, amount: int) -> int:
    return amount // _ROUND_UNIT[name] * _ROUND_UNIT[name] or amount


def _halved(task: Task) -> Task:
    return sized(
        task,
        {name: max(_rounded(name, amount // 2), _ROUND_UNIT[name]) for name, amount in asked_amounts(task).items()},
    )
