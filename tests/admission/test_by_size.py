import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from flyte_fleet.documents.document import Document
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.placement.placer import Placer
from flyte_fleet.plan.planner import make_plan
from flyte_fleet.proof.samples import zero_gpu_task
from flyte_fleet.spec.reading import declare
from tests.support.fleets import KINDS, assessed, fleet, random_fleet, random_task

ONE_GPU = Task(TaskResources(gpus=1))


def placer_of(data):
    return Placer(assessed(data).plan.installation)


def editing(**keys_by_pool):
    data = fleet()
    for name, keys in keys_by_pool.items():
        data["pools"][name.replace("_", "-")] |= keys
    return data


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.slow
def test_on_1000_fleets_no_task_is_stranded_or_moved_on_or_off_spot(batch, tmp_path):
    narrowed = 0
    for seed in range(batch * 250, (batch + 1) * 250):
        plan = make_plan(declare(Document(random_fleet(seed, KINDS[seed % 3], 1 + seed % 2)), tmp_path))
        traits = {pool.name: pool.traits for pool in plan.pools}
        templates = tuple(one for one in plan.manifests if one["kind"] == "PodTemplate")
        routed, plain = Placer(plan.installation), Placer(replace(plan.installation, manifests=templates))
        rng = random.Random(seed)
        for _ in range(12):
            task = random_task(rng, SimpleNamespace(plan=plan))
            if rng.random() < 0.2 and (
                zone := rng.choice(plan.pools).nodes[-1].labels.get("topology.kubernetes.io/zone")
            ):
                task = replace(task, node_selector={"topology.kubernetes.io/zone": zone})
            after, before = routed.place(task), plain.place(task).eligible
            assert set(after.eligible) <= set(before)
            assert {traits[name].node_type for name in after.eligible} == {traits[name].node_type for name in before}, (
                seed,
                task,
            )
            narrowed += after.eligible != before
            if after.admitted and routed.table:
                assert routed.table.route(after.admitted) == after.admitted
    assert narrowed > 50


@pytest.mark.parametrize(
    ("data", "eligible"),
    [
        (fleet(), ("gpu",)),
        (editing(gpu_x4={"small_tasks": "allow"}), ("gpu", "gpu-x4")),
        (editing(gpu={"draining": True}), ("gpu-x4",)),
        (editing(gpu={"max": 0}), ("gpu-x4",)),
        (editing(gpu={"opt_in": True}), ("gpu-x4",)),
        (editing(gpu={"spot": True}), ("gpu-x4",)),
        (editing(gpu={"zones": ["us-central1-a"]}), ("gpu", "gpu-x4")),
    ],
)
def test_where_one_gpu_goes(data, eligible):
    assert placer_of(data).place(ONE_GPU).eligible == eligible


@pytest.mark.parametrize(
    ("memory", "eligible"), [("20Gi", ("gpu",)), ("27Gi", ("gpu", "gpu-x4")), ("100Gi", ("gpu-x4",))]
)
def test_a_task_is_held_to_the_small_pool_only_where_it_is_sure_to_fit(memory, eligible):
    assert placer_of(fleet()).place(Task(TaskResources(gpus=1, memory=Quantity.parse(memory)))).eligible == eligible


def test_a_task_that_names_the_big_pool_gets_it():
    placer = placer_of(fleet())
    assert placer.place(replace(ONE_GPU, pod_template_name="gpu-x4")).eligible == ("gpu-x4",)
    assert placer.place(replace(ONE_GPU, node_selector={"flyte-fleet/pool": "gpu-x4"})).eligible == ("gpu-x4",)


def test_a_count_of_zero_stays_off_gpu_pools():
    assert placer_of(fleet(minor=35)).place(zero_gpu_task()).eligible == ("cpu", "gpu", "gpu-x4")
    assert placer_of(fleet()).place(zero_gpu_task()).eligible == ("cpu",)


def test_a_pod_that_predates_a_small_pools_taint_is_not_sent_there():
    pod = placer_of(fleet()).place(ONE_GPU).pod
    assert placer_of(editing(gpu={"taints": ["new:NoSchedule"]})).place_pod(pod).eligible == ("gpu-x4",)


def test_an_injected_sidecar_undoes_the_earlier_choice():
    placer = placer_of(fleet())
    first = placer.place(ONE_GPU)
    sidecar = {"name": "proxy", "resources": {"requests": {"cpu": "12"}}}
    grown = {**first.pod, "spec": {**first.admitted, "containers": [*first.admitted["containers"], sidecar]}}
    assert placer.place_pod(grown).eligible == ("gpu-x4",)


def test_an_agent_with_the_exported_tolerations_reaches_every_pool():
    plan = assessed(fleet()).plan
    agent = {"spec": {"containers": [{"name": "agent"}], "tolerations": list(plan.daemonset_tolerations)}}
    assert Placer(plan.installation).place_pod(agent).eligible == ("cpu", "gpu", "gpu-x4")


def test_only_an_interruptible_task_prefers_spot():
    data = fleet()
    data["pools"]["spot"] = data["pools"]["cpu"] | {"spot": True, "spot_for": "all"}
    placer = placer_of(data)
    labels = placer.installation.pools["spot"][0].labels
    scores = [placer.place(Task(interruptible=flag)).demands.preference_for("spot", labels) for flag in (False, True)]
    assert scores == [0, 100]


def test_existing_pools_are_routed_by_their_clouds_names():
    pools = {name: {"machine": pool["machine"], "existing": f"old-{name}"} for name, pool in fleet()["pools"].items()}
    placer = placer_of(fleet(pools=pools))
    assert placer.place(ONE_GPU).eligible == ("gpu",)
    assert placer.place(Task()).eligible == ("cpu",)


@pytest.mark.parametrize(("confined", "eligible"), [("gpu-x4", ("gpu",)), ("gpu", ("gpu", "gpu-x4"))])
@pytest.mark.parametrize("cluster", [{}, {"zones": ["us-east-1a", "us-east-1b"]}])
def test_on_eks_the_small_pool_needs_the_big_ones_subnets(confined, eligible, cluster):
    data = fleet("eks", cluster=cluster)
    data["pools"][confined]["subnets"] = ["subnet-0a"]
    assert placer_of(data).place(ONE_GPU).eligible == eligible
