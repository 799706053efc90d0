"""Each pod of a job is placed as a plain task of its size would be, or a finding says why not."""

import random
import re
from dataclasses import replace

import pytest

from flyte_fleet.admission import policy
from flyte_fleet.findings import has_errors
from flyte_fleet.flyte.jobs import ROLES, Job, Role
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import KINDS, MACHINES, assessed, fleet, random_fleet, random_task
from tests.support.jobs import PLUGINS, gpu_job, job_fleet, size


def of_jobs(assessment):
    return {(found.id, found.pool): found for found in assessment.findings if found.id.startswith("job-")}


def stranded(assessment):
    return {pool for finding_id, pool in of_jobs(assessment) if finding_id == "job-workers-stranded"}


def tolerated(data, option):
    return {one["key"] for one in getattr(Placer(assessed(data).plan.installation).config, option)}


@pytest.mark.parametrize("minor", [35, 36])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_on_random_fleets_a_worker_runs_where_a_plain_task_does_or_a_finding_names_the_pool(kind, minor):
    compared = 0
    for seed in range(12):
        data = random_fleet(seed, kind, 1 + seed % 2, minor=minor)
        plain = Placer(assessed(data).plan.installation)
        data["flyte"]["plugins"] = PLUGINS
        assessment, rng = assessed(data), random.Random(seed)
        assert not has_errors(assessment.findings)
        assert minor < 36 or not stranded(assessment)
        placer = Placer(assessment.plan.installation)
        for _ in range(15):
            task = replace(random_task(rng, assessment), accelerator=None, partition=None)
            expected = set(plain.place(task).eligible)
            assert set(placer.place(task).eligible) == expected
            for plugin in PLUGINS:
                role = ROLES[plugin][0]
                job = Job(plugin, replace(task, requests=size()), {role: Role(task.requests)})
                worker = placer.place_job(job, role)
                if worker.denied:
                    assert (plugin, seed % 2) == ("dask", 1)
                    continue
                assert set(worker.eligible) <= expected
                assert expected - set(worker.eligible) <= stranded(assessment), (seed, plugin, task)
                compared += bool(worker.eligible and task.requests.gpus)
    assert compared > 20


def test_the_policy_needs_no_plugins_key_and_nothing_is_reported_without_it():
    assessment = assessed(job_fleet(plugins=[]))
    assert Placer(assessment.plan.installation).place_job(gpu_job("ray"), "worker").eligible == ("gpu",)
    assert not of_jobs(assessment)
    assert not of_jobs(assessed(job_fleet("gke", minor=35, plugins=[])))


@pytest.mark.parametrize("kind", ["eks", "aks"])
def test_before_1_36_every_task_tolerates_what_workers_need_but_no_guard(kind):
    data = job_fleet(kind, minor=35, plugins=["ray"])
    every_task = {"flyte-fleet/role", "flyte-fleet/accelerator", "team", "dedicated", "owner"}
    assert tolerated(data, "default_tolerations") == every_task
    assert "cheap" in tolerated(data, "interruptible_tolerations")
    assert not stranded(assessed(data))


@pytest.mark.parametrize(
    "data",
    [
        job_fleet(minor=36),
        job_fleet(minor=35, plugins=[]),
        job_fleet(minor=35, plugins=["pytorch", "tensorflow", "mpi"]),
        job_fleet("gke", minor=35),
    ],
)
def test_nothing_more_is_tolerated_where_it_is_needless_or_unsafe(data):
    assert tolerated(data, "default_tolerations") == {"flyte-fleet/role"}


def test_a_taint_that_guards_an_existing_pool_is_not_tolerated_for_every_task():
    old = {"machine": MACHINES["eks"][1], "existing": "old", "taints": ["team=ml:NoSchedule"]}
    data = job_fleet(minor=35, plugins=["ray"], old=old)
    del data["pools"]["old"]["max"]
    assessment = assessed(data)
    assert stranded(assessment) == {"gpu", "old"}
    assert Placer(assessment.plan.installation).place(Task()).eligible == ("cpu",)


def test_a_spot_pool_for_all_tasks_keeps_its_taints_and_is_reported():
    assert stranded(assessed(job_fleet(minor=35, plugins=["ray"], spot={"spot_for": "all"}))) == {"spot"}


def test_taints_that_the_policy_has_no_room_for_are_reported(monkeypatch):
    monkeypatch.setattr(policy, "LONGEST_EXPRESSION", 400)
    taints = [f"z{number}-{'x' * 50}=yes:NoSchedule" for number in range(5)]
    assert stranded(assessed(job_fleet(plugins=["ray"], big={"taints": taints}))) == {"big"}


@pytest.mark.parametrize(
    ("major", "minor", "plugins", "expected"),
    [
        (1, 36, ["pytorch"], set()),
        (1, 36, ["mpi"], {("job-role-pinned", "own")}),
        (1, 36, ["ray"], {("job-role-pinned", "own"), ("job-accelerator-ignored", "a100")}),
        (2, 36, ["ray", "spark"], {("job-role-pinned", "own")}),
        (2, 36, ["dask"], {("job-role-pinned", "own"), ("job-pod-denied", None)}),
        (
            1,
            35,
            ["spark"],
            {("job-role-pinned", "own"), ("job-accelerator-ignored", "a100"), ("job-role-on-gpu", None)},
        ),
    ],
)
def test_each_exception_has_its_finding(major, minor, plugins, expected):
    assessment = assessed(job_fleet("eks", major, minor, plugins))
    assert of_jobs(assessment).keys() == expected
    assert not has_errors(assessment.findings)


@pytest.mark.parametrize(("minor", "pools"), [(35, {"l4", "t4"}), (36, {"t4"})])
def test_on_autopilot_an_ignored_accelerator_is_reported_as_that(minor, pools):
    declared = {"cpu": {}, "l4": {"accelerator": "L4"}, "t4": {"accelerator": "T4"}}
    data = fleet("gke-autopilot", 1, minor, declared, {"default_accelerator": "L4", "plugins": PLUGINS})
    assert of_jobs(assessed(data)).keys() == {("job-accelerator-ignored", pool) for pool in pools}


@pytest.mark.parametrize("plugin", ["ray", "spark"])
@pytest.mark.parametrize(
    ("finding_id", "pool"),
    [("job-role-pinned", "own"), ("job-accelerator-ignored", "a100"), ("job-workers-stranded", "big")],
)
def test_the_pod_template_in_a_fix_gets_the_workers_there(plugin, finding_id, pool):
    assessment = assessed(job_fleet("gke", 1, 35, [plugin]))
    fix = of_jobs(assessment)[finding_id, pool].fix
    selector = dict(re.findall(r'"([^"]+)": "([^"]+)"', fix))
    written = re.findall(r'key="(.*?)", operator="(.*?)", value="(.*?)"', fix)
    worker, helper, *_ = ROLES[plugin]
    role = Role(size(1), node_selector=selector, tolerations=tuple(Toleration(*one) for one in written))
    job, placer = Job(plugin, Task(size()), {worker: role, helper: Role(size())}), Placer(assessment.plan.installation)
    assert placer.place_job(job, worker).eligible == (pool,)
    assert placer.place_job(job, helper).eligible == ("cpu",)


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("plugin", ["dask", "mpi", "tensorflow"])
def test_with_gpus_on_the_task_every_pod_of_a_job_runs_on_the_named_pool(plugin, major):
    placer = Placer(assessed(job_fleet("gke", major, 35, [plugin])).plan.installation)
    job = Job(plugin, Task(TaskResources(gpus=1), pod_template_name="own"))
    for role in ROLES[plugin]:
        placement = placer.place_job(job, role)
        assert (placement.eligible, placement.demands.requests[GPU]) == (("own",), 1)
