"""Each printed line asks for its share of a node, and the weak spots of size get a warning."""

import pytest

from flyte_fleet.commands.explain.report import explain_stack
from flyte_fleet.cost.tasks import task_hours
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.quantity import GIB, Quantity
from flyte_fleet.kube.resources import CPU, GPU, MEMORY
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import KINDS, assessed, fleet, k8s_values, karpenter_fleet, random_fleet


def rows_of(data):
    return {row.title: row for row in assessed(data).placements}


def resources(**blocks):
    return {"values": {"configuration": {"inline": {"task_resources": blocks}}}}


@pytest.mark.parametrize("minor", [33, 36])
@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_every_line_says_its_size_keeps_its_pools_and_leaves_room_for_the_other_gpus(kind, major, minor):
    for seed in range(8):
        assessment = assessed(random_fleet(seed, kind, major, minor=minor))
        placer = Placer(assessment.plan.installation)
        pools = {pool.name: pool.traits for pool in assessment.plan.pools}
        for row in assessment.placements:
            assert set(row.placement.eligible) >= set(placer.place(row.titled).eligible)
            if not row.placement.eligible:
                continue
            asked = row.placement.demands.requests
            assert all(word in row.line for word in ("cpu=", "mem")), row.title
            assert asked[MEMORY] >= GIB, row.title
            if asked.get(GPU) == 1 and row.titled.requests == TaskResources(gpus=1):
                for name in (CPU, MEMORY):
                    shares = [pools[pool].assured[name] / pools[pool].gpus for pool in row.placement.eligible]
                    assert 0.75 * min(shares) <= asked[name] <= min(shares), (seed, row.title)


def test_the_lines_of_a_small_fleet():
    assert {title: row.line for title, row in rows_of(fleet()).items()} == {
        "no GPU": '@task(requests=Resources(cpu="2", mem="7Gi"))',
        "1 GPU": '@task(requests=Resources(cpu="7", mem="26Gi", gpu="1"))',
        "1 L4": '@task(requests=Resources(cpu="7", mem="26Gi", gpu="1"), accelerator=L4)',
        "4 L4": '@task(requests=Resources(cpu="46", mem="175Gi", gpu="4"), accelerator=L4)',
    }


def test_a_line_stays_within_the_users_limits():
    row = rows_of(fleet(flyte=resources(limits={"cpu": 8, "memory": "20Gi"})))["4 L4"]
    assert (row.placement.eligible, str(row.task.requests.cpu), str(row.task.requests.memory)) == (
        ("gpu-x4",),
        "8",
        "20Gi",
    )


def test_a_task_on_the_clusters_other_nodes_gets_memory_too():
    row = rows_of(fleet(pools={"gpu": {"machine": "g2-standard-8", "max": 1}}))["no GPU"]
    assert (row.elsewhere, row.line) == (True, '@task(requests=Resources(cpu="1", mem="2Gi"))')


@pytest.mark.parametrize(
    ("major", "flyte", "key"),
    [
        (1, resources(defaults={"cpu": 4, "memory": "8Gi"}), "task_resources.defaults.cpu"),
        (1, resources(defaults={"memory": "20Gi"}), "task_resources.defaults.memory"),
        (2, k8s_values(default_memory="20Gi"), "plugins.k8s.default-memory"),
    ],
)
def test_defaults_that_fit_no_gpu_node_name_their_key(major, flyte, key):
    pools = {"cpu": {"machine": "m6i.4xlarge", "max": 1}, "t4": {"machine": "g4dn.xlarge", "max": 1}}
    assessment = assessed(fleet("eks", major, pools=pools, flyte=flyte))
    [found] = [one for one in assessment.findings if one.id == "default-task-too-big"]
    assert (found.pool, found.where.key) == ("t4", f"flyte.values.configuration.inline.{key}")
    assert f"lower configuration.inline.{key} in" in found.fix
    assert all(row.placement.eligible for row in assessment.placements)
    assert found in explain_stack(assessment, Task(TaskResources(gpus=1))).findings


@pytest.mark.parametrize(
    ("small", "big", "warned"),
    [({}, {"spot": True}, ["big"]), ({"spot": True}, {}, []), ({}, {"spot": True, "spot_for": "all"}, [])],
)
def test_a_gpu_count_that_only_spot_offers(small, big, warned):
    pools = {
        "small": {"machine": "g2-standard-8", "max": 1, **small},
        "big": {"machine": "g2-standard-48", "max": 1, **big},
    }
    assert [one.pool for one in assessed(fleet(pools=pools)).findings if one.id == "only-spot"] == warned


@pytest.mark.parametrize(
    ("cpu", "accept", "found"), [("15800m", [], ["tight-fit"]), ("14", [], []), ("15800m", ["tight-fit"], [])]
)
def test_explain_warns_of_a_tight_fit(cpu, accept, found):
    report = explain_stack(assessed(fleet(accept=accept)), Task(TaskResources(cpu=Quantity.parse(cpu))))
    assert [one.id for one in report.findings] == found


@pytest.mark.parametrize(
    ("title", "machines", "keys"),
    [
        ("1 GPU", ["g6.2xlarge", "g6.48xlarge"], {}),
        ("1 GPU", ["g6.xlarge", "g6.2xlarge", "g6.16xlarge"], {}),
        ("1 GPU, names p", ["g6.2xlarge", "g6.48xlarge"], {"opt_in": True}),
        ("no GPU", ["c6i.xlarge", "r6i.8xlarge"], {}),
    ],
)
def test_a_line_for_several_sizes_is_that_of_the_smallest_and_has_its_price(title, machines, keys):
    def line_and_price(listed):
        assessment = assessed(karpenter_fleet(pools={"p": {"machine": listed, "max": 2, **keys}}))
        (row,) = [row for row in assessment.placements if row.title == title]
        return row.line, task_hours(assessment.cost, row.placement)[0].dollars

    (line, price), (alone, its_price) = line_and_price(machines), line_and_price(machines[0])
    assert (line, price) == (alone, pytest.approx(its_price))


def test_a_larger_pool_is_shown_by_its_smallest_size():
    pools = {"one": {"machine": "g6.2xlarge", "max": 1}, "many": {"machine": ["g6.12xlarge", "g6.48xlarge"], "max": 1}}
    rows = rows_of(karpenter_fleet(pools=pools))
    assert (rows["4 L4"].placement.eligible, "8 L4" in rows) == (("many",), False)
