"""What the real autoscalers did in `make e2e`, with the stack and the tasks that led to it."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.names import HOSTNAME_LABEL
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, PODS
from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.samples import sized
from flyte_fleet.spec.workload import WorkloadSpec
from tests.support.fleets import assessed
from tests.support.recorded_pods import as_workload

FOLDER = Path(__file__).parents[1] / "recorded" / "autoscalers"
RECORD_AGAIN = "The real autoscaler was given something else. Run `make e2e ARGS=--record`."


class ScaledFleet:
    """A stack's plan, and the model's pods. A task is written with the keys of a workload."""

    def __init__(self, stack):
        self.stack = stack
        self.assessment = assessed(stack, Path(__file__).parents[2])
        self.plan = self.assessment.plan
        self.pools = {pool.name: pool for pool in self.plan.pools}

    @cached_property
    def _placer(self):
        return Placer(self.plan.installation)

    def place(self, task):
        return self._placer.place(WorkloadSpec(**task).task())

    def printed(self):
        """Yield the task of each line that `check` prints, and the pools that the line names."""
        for row in self.assessment.placements:
            task = as_workload(row.task)
            assert self.place(task).demands.requests == row.placement.demands.requests, row.title
            yield task, set(row.placement.eligible)

    def first_choices(self, task):
        """Return the pools that are promised the task's first node: spot if it may, and then the smallest."""
        pools = [self.pools[name].traits for name in self.place(task).eligible]
        pools = [pool for pool in pools if pool.spot and task.get("interruptible")] or pools
        return {pool.name for pool in pools if not any(other.is_smaller_than(pool) for other in pools)}

    def filling(self, name):
        """Return a task that names the pool, and asks for all that a task can count on there."""
        traits = self.pools[name].traits
        amounts = {key: traits.assured[key] for key in (CPU, MEMORY, EPHEMERAL_STORAGE)}
        gpus = {GPU: 1 if traits.time_slices or traits.partition else traits.gpus}
        return as_workload(sized(Task(pod_template_name=name, interruptible=traits.spot), amounts | gpus))


def node_pool_specs(plan):
    return {name: node_pool["spec"] for name, (_, node_pool) in plan.pool_manifests.items()}


def without_name(node):
    """Return the node without the random name that an autoscaler gave it."""
    labels = {key: value for key, value in node.labels.items() if key != HOSTNAME_LABEL}
    return replace(node, name="template", labels=labels, taints=tuple(sorted(set(node.taints))))


def assert_same_template(model, real):
    """The real node also has labels of the autoscaler's own, and room for 110 pods on any machine."""
    model = without_name(model)
    assert model.labels.items() <= real.labels.items()
    assert model.taints == real.taints
    assert model.allocatable | {PODS: 110} == real.allocatable


def record(name, stack, lines):
    """Write the stack on the file's first line, and one of `lines` on each of the others."""
    text = "".join(f"{json.dumps(line, sort_keys=True)}\n" for line in (stack, *lines))
    (FOLDER / f"{name}.jsonl").write_text(text)


def read(name):
    stack, *lines = map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())
    return ScaledFleet(stack), lines
