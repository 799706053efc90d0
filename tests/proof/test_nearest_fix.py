"""The change that is suggested for a task with nowhere to run."""

import random
from dataclasses import replace

import pytest

from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.nearest_fix import nearest_fix
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.rows import check_tight_fit
from flyte_fleet.spec.workload import WorkloadSpec
from tests.support.fleets import KINDS, assessed, fleet, random_fleet, random_task

POOLS = {
    "cpu": {"machine": "n2-standard-16", "max": 4},
    "l4": {"machine": "g2-standard-8", "max": 4},
    "l4-x4": {"machine": "g2-standard-48", "max": 4},
    "mig": {"machine": "a2-highgpu-1g", "max": 1, "partition": "2g.10gb"},
    "t4-spot": {"machine": "n1-standard-8", "accelerator": "T4", "gpus": 1, "max": 1, "spot": True},
    "h100": {"machine": "a3-highgpu-8g", "max": 1, "opt_in": True},
    "old": {"machine": "n2-highmem-64", "max": 1, "draining": True},
}


def context_of(assessment):
    return ProofContext.of(assessment.plan, Placer(assessment.plan.installation))


@pytest.fixture(scope="module", params=[1, 2])
def context(request):
    return context_of(assessed(fleet(major=request.param, pools=POOLS, flyte={"default_accelerator": "L4"})))


@pytest.mark.parametrize(
    ("task", "edits", "pool"),
    [
        ({"gpus": 1, "accelerator": "L44"}, {"accelerator": "L4"}, "l4"),
        ({"gpus": 1, "accelerator": "A10"}, {"accelerator": "L4"}, "l4"),
        ({"gpus": 1, "accelerator": "H100"}, {"pod_template_name": "h100"}, "h100"),
        ({"gpus": 8, "accelerator": "H-100"}, {"accelerator": "H100", "pod_template_name": "h100"}, "h100"),
        ({"gpus": 1, "pod_template_name": "l4x4"}, {"pod_template_name": "l4-x4"}, "l4-x4"),
        ({"gpus": 1, "accelerator": "T4"}, {"interruptible": "True"}, "t4-spot"),
        ({"gpus": 1, "accelerator": "A100", "partition": "1g.5gb"}, {"partition": "2g.10gb"}, "mig"),
        ({"gpus": 8, "accelerator": "L4"}, {"gpus": "4"}, "l4-x4"),
        ({"gpus": 4, "cpu": 49}, {"cpu": "46"}, "l4-x4"),
        ({"gpus": 1, "accelerator": "V5E"}, {"accelerator": "L4"}, "l4"),
        ({"memory": "300Gi"}, {"memory": "55Gi"}, "cpu"),
        ({"cpu": 1, "node_selector": {"team": "x"}}, {"node_selector": "{}"}, "cpu"),
    ],
)
def test_the_nearest_fix(context, task, edits, pool):
    task = WorkloadSpec.model_validate(task).task()
    assert not context.placer.place(task).eligible
    fix = nearest_fix(context, task)
    assert ({edit.key: str(edit.value) for edit in fix.edits}, fix.runs_on) == (edits, (pool,))
    assert not list(check_tight_fit(context, context.placer.place(fix.task), "it"))


def test_a_gpu_task_is_never_told_to_do_without():
    context = context_of(assessed(fleet(pools={"cpu": POOLS["cpu"]})))
    assert nearest_fix(context, WorkloadSpec(gpus=1).task()) is None


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_each_suggestion_works_on_a_fresh_model(kind, major):
    rng, fixed = random.Random(f"{kind} {major}"), 0
    for seed in range(4):
        assessment = assessed(random_fleet(seed, kind, major))
        context, fresh = context_of(assessment), Placer(assessment.plan.installation)
        for _ in range(10):
            task = random_task(rng, assessment)
            task = replace(task, accelerator=f"{task.accelerator}x") if task.accelerator else task
            if not fresh.place(task).eligible and (fix := nearest_fix(context, task)):
                for edit in fix.edits:
                    task = edit.applied_to(task)
                assert fresh.place(task).eligible == fix.runs_on != ()
                assert not trimmed(task, fresh.place(task))
                fixed += 1
    assert fixed >= 5


def test_a_share_of_the_same_card_comes_before_another_model():
    pools = {"t4": POOLS["t4-spot"] | {"spot": False}, "shared": POOLS["l4"] | {"time_slices": 2}}
    context = context_of(assessed(fleet(pools=pools, flyte={"default_accelerator": "T4"})))
    assert nearest_fix(context, WorkloadSpec(gpus=1, accelerator="L4").task()).runs_on == ("shared",)
