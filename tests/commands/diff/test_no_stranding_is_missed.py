"""Seeded random edits, each held against a fixed grid of tasks that knows nothing of how `diff` searches."""

import copy
import random
from contextlib import suppress
from itertools import count, islice, product

import pytest

from flyte_fleet.commands.diff.compare import compare
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.pods import container_requests
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, to_amount
from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.neighbours import may_run_elsewhere
from tests.support.fleets import KARPENTER, KINDS, assessed, fleet, mixed_fleet, random_fleet

pytestmark = pytest.mark.slow

EDITS = 500
CPUS = ("1", "3", "7", "15", "30", "60", "150")
MEMORIES = ("2Gi", "12Gi", "25Gi", "50Gi", "100Gi", "300Gi", "1000Gi")
DISKS = ("15Gi", "40Gi", "90Gi", "250Gi")
# Each resource alone, and CPU beside memory in the two proportions in which machines are sold.
SIZES = [
    {},
    *({"cpu": cpu} for cpu in CPUS),
    *({"memory": memory} for memory in MEMORIES),
    *({"ephemeral_storage": disk} for disk in DISKS),
    *({"cpu": cpu, "memory": memory} for shift in (0, 1) for cpu, memory in zip(CPUS, MEMORIES[shift:], strict=False)),
]
SIZES = [{name: Quantity.parse(text) for name, text in size.items()} for size in SIZES]
SMALLEST = {"cpu": Quantity.parse("10m"), "memory": Quantity.parse("16Mi")}
AUTOPILOT_POOLS = (
    {},
    {"spot": True},
    {"accelerator": "L4"},
    {"accelerator": "L4", "gpus": 1},
    {"accelerator": "L4", "gpus": 4},
    {"accelerator": "L4", "gpus": 2, "spot": True},
    {"accelerator": "T4", "gpus": 2},
    {"accelerator": "A100", "gpus": 1, "opt_in": True},
    {"accelerator": "A100", "partition": "2g.10gb"},
)


def a_fleet(seed, kind, major, minor):
    if kind != "gke-autopilot":
        make = mixed_fleet if kind in KARPENTER and seed % 4 < 2 else random_fleet
        return make(seed, kind, major, pools=2 + seed % 2, minor=minor)
    pools = copy.deepcopy(random.Random(seed).sample(AUTOPILOT_POOLS, 3))
    default = {"default_accelerator": next(pool["accelerator"] for pool in pools if "accelerator" in pool)}
    return fleet(kind, major, minor, {f"pool-{number}": pool for number, pool in enumerate(pools)}, default)


def edit(rng, data, other, models):
    """Make one edit in place. `other` is another fleet of the same cloud, from which to borrow."""
    pools, flyte = data["pools"], data["flyte"]
    name = rng.choice(sorted(pools))
    pool, borrowed = pools[name], rng.choice(list(other["pools"].values()))

    def resources(part, **choices):
        key = rng.choice(sorted(choices))
        flyte["values"] = {"configuration": {"inline": {"task_resources": {part: {key: rng.choice(choices[key])}}}}}

    def toggle(key, value):
        return pool.pop(key) if key in pool else pool.update({key: value})

    sidecar = {"name": "proxy", "image": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}}
    rng.choice(
        (
            lambda: pools.pop(name),
            lambda: pools.update({f"{name}-new": pools.pop(name)}),
            lambda: pools.update({"added": borrowed}),
            lambda: pools.update({name: borrowed}),
            lambda: pool.update({"machine": borrowed.get("machine")}),
            lambda: pool.update({"disk_gb": rng.choice((40, 80, 600))}),
            lambda: pool.update({"min": 0, "max": 0}),
            lambda: toggle("draining", True),
            lambda: toggle("opt_in", True),
            lambda: toggle("spot", True),
            lambda: toggle("time_slices", 2),
            lambda: toggle("labels", {"team": "ml"}),
            lambda: toggle("taints", ["team=ml:NoSchedule"]),
            lambda: flyte.update({"default_accelerator": rng.choice(models or [None])}),
            lambda: flyte.update({"pod_template": {"initContainers": [sidecar]}}),
            lambda: data["cluster"].update({"version": rng.choice(("1.33", "1.36", "1.37"))}),
            lambda: resources("limits", gpu=(1, 2), cpu=(4, 20), memory=("20Gi", "200Gi")),
            lambda: resources("defaults", cpu=(6, 40), memory=("30Gi",)),
        )
    )()


def changes():
    """Yield pairs of sides that both pass their check."""
    for seed in count():
        rng = random.Random(seed)
        shape = rng.choice((*KINDS, *KINDS, "gke-autopilot")), rng.choice((1, 2)), rng.choice((33, 36, 36))
        data = a_fleet(seed, *shape)
        old = Placed(data)
        models = [pool.accelerator for pool in old.pools.values() if pool.accelerator]
        for attempt in range(16):
            edited = copy.deepcopy(data)
            with suppress(FleetError):
                edit(rng, edited, a_fleet(seed + attempt + 1000, *shape), models)
                new = Placed(edited)
                if edited != data and not has_errors([*old.side.assessment.findings, *new.side.assessment.findings]):
                    # Some edits are undone instead, which removes labels and lifts limits.
                    yield (seed, attempt), *((old, new) if attempt else (new, old))


class Placed:
    def __init__(self, data):
        self.side = Side(assessed(data), {})
        plan = self.side.plan
        self.placer = Placer(plan.installation)
        self.pools = {pool.name: pool.traits for pool in plan.pools}
        self._context = ProofContext.of(plan, self.placer)
        self._grid = None

    def runs(self, task):
        placement = self.placer.place(task)
        if not (placement.eligible or may_run_elsewhere(self._context, placement)):
            return False
        given, asked = container_requests(placement.pod["spec"]["containers"][0]), task.requests
        amounts = {CPU: asked.cpu, MEMORY: asked.memory, EPHEMERAL_STORAGE: asked.ephemeral_storage}
        is_whole = all(given[name] >= to_amount(name, amount) for name, amount in amounts.items() if amount)
        return is_whole and given.get(GPU, 0) >= (asked.gpus or 0)

    @property
    def grid(self):
        """Each task of the grid that runs here, with its pools."""
        if self._grid is None:
            self._grid = [
                (task, self.placer.place(task).eligible)
                for way in self._ways()
                for gpus in (None, 1, 2, 4, 8)
                if (gpus or not way["accelerator"]) and self.runs(Task(TaskResources(gpus, **SMALLEST), **way))
                # A task that is pinned to a pool or a label has every third size, which keeps the test short.
                for size in SIZES[:: 3 if way.keys() & {"pod_template_name", "node_selector"} else 1]
                if self.runs(task := Task(TaskResources(gpus, **size), **way))
            ]
        return self._grid

    def _ways(self):
        hardware = {(pool.accelerator, pool.partition) for pool in self.pools.values()} | {(None, None)}
        labels = {label for pool in self.side.plan.pools for label in pool.spec.labels.items()}
        pins = [{}, *({"pod_template_name": name} for name in self.pools)]
        pins += [{"node_selector": dict([label])} for label in sorted(labels)]
        for (model, partition), pin, spot in product(sorted(hardware, key=str), pins, (False, True)):
            if not (model and pin):
                yield {"accelerator": model, "partition": partition, "interruptible": spot, **pin}


def test_diff_reports_each_pool_that_loses_a_task_of_the_grid():
    harmless = 0
    for label, old, new in islice(changes(), EDITS):
        change = compare(old.side, new.side)
        stranded = [task for task in change.tasks if task.is_stranded]
        assert bool(stranded) == any(found.id == "task-stranded" for found in change.findings), label
        reported = {pool for task in stranded for pool in task.before.pools}
        of_names = {one.pool for one in change.findings if f"tasks that name {one.pool}" in one.message}
        for task, ran_on in old.grid:
            is_told = reported.intersection(ran_on) if ran_on else stranded
            assert is_told or task.pod_template_name in of_names or new.runs(task), (label, task)
        harmless += not stranded
    # Neither a diff that always warns nor edits that never strand would pass.
    assert EDITS * 0.2 < harmless < EDITS * 0.7
