"""The promises, stated again from the stack file alone, and tried with random tasks on random fleets."""

import copy
import random
from dataclasses import replace
from itertools import product

import pytest

from flyte_fleet.findings import has_errors
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import KARPENTER, KINDS, VERSIONS, assessed, mixed_fleet, random_fleet, random_task

MIXED = {f"{kind}-mixed": kind for kind in KARPENTER}
EVERYWHERE = pytest.mark.parametrize(("kind", "major"), [*product(KINDS, (1, 2)), ("eks-mixed", 1), ("aks-mixed", 2)])


def fleets(kind, major, count=25):
    for seed in range(count):
        make = mixed_fleet if kind in MIXED else random_fleet
        data = make(seed, MIXED.get(kind, kind), major, minor=36 if seed % 3 else 33)
        yield random.Random(seed), data, assessed(data)


def may_take(task, name, data, hardware, default):
    """Promises 1 to 4, and what opt_in and draining say."""
    pool = data["pools"][name]
    if pool.get("draining") or pool["max"] == 0 or bool(task.requests.gpus) != bool(hardware.card):
        return False
    if pool.get("spot") and pool.get("spot_for") != "all" and not task.interruptible:
        return False
    if task.pod_template_name:
        is_that_gpu = task.accelerator in (None, hardware.accelerator) and task.partition in (None, hardware.partition)
        return task.pod_template_name == name and is_that_gpu
    wanted = (task.accelerator or default, task.partition) if hardware.card else (None, None)
    return not pool.get("opt_in") and wanted == (hardware.accelerator, hardware.partition)


def fits(task, size):
    asked, room = task.requests, size.resources.allocatable
    return (
        (asked.gpus or 0) <= (1 if size.hardware.time_slices else size.hardware.advertised_gpus)
        and asked.cpu.millis <= room["cpu"]
        and asked.memory.units <= room["memory"]
        and (asked.ephemeral_storage or Quantity(0)).units <= room["ephemeral-storage"]
    )


@EVERYWHERE
def test_a_task_runs_on_exactly_the_pools_that_it_may_and_fits(kind, major):
    placed = 0
    for rng, data, assessment in fleets(kind, major):
        assert not has_errors(assessment.findings), assessment.findings
        plan = assessment.plan
        # Without the routing policy, which only ever narrows the choice.
        templates = tuple(manifest for manifest in plan.manifests if manifest["kind"] == "PodTemplate")
        placer = Placer(replace(plan.installation, manifests=templates))
        with_policy = Placer(plan.installation)
        for task in (random_task(rng, assessment) for _ in range(30)):
            placement = placer.place(task)
            if placement.rejected:
                assert placement.rejected.stage == "sdk", placement.rejected
                continue
            expected = [
                pool.name
                for pool in plan.pools
                if may_take(task, pool.name, data, pool.hardware, plan.declaration.default_accelerator)
                and any(fits(task, size) for size in pool.sizes)
            ]
            # On Kubernetes 1.36 it takes the policy to close a Karpenter pool.
            closed = {pool.name for pool in plan.karpenter_pools if pool.traits.closed and not task.pod_template_name}
            closed = closed if data["cluster"]["version"] == "1.36" else set()
            assert [name for name in placement.eligible if name not in closed] == expected, (data, task)
            routed = with_policy.place(task).eligible
            assert set(routed) <= set(expected)
            assert bool(routed) == bool(expected), (data, task)
            placed += bool(expected)
    assert placed > 200


@EVERYWHERE
def test_every_open_pool_can_be_filled_and_woken(kind, major):
    for _, _, assessment in fleets(kind, major):
        placer = Placer(assessment.plan.installation)
        for pool in (pool for pool in assessment.plan.pools if not pool.traits.closed):
            node = pool.nodes[0].manifest()["status"]["allocatable"]
            gpus = 1 if pool.hardware.time_slices else pool.hardware.advertised_gpus
            sizes = (Quantity.parse(node[name]) for name in ("cpu", "memory", "ephemeral-storage"))
            placement = placer.place(
                Task(TaskResources(gpus or None, *sizes), interruptible=True, pod_template_name=pool.name)
            )
            assert placement.eligible == (pool.name,)
            requests = placement.pod["spec"]["containers"][0]["resources"]["requests"]
            assert (requests["cpu"], requests["memory"]) == (node["cpu"], node["memory"])
            assert not filter_failures(placement.demands, assessment.plan.installation.nodes_at_zero[pool.name][0])


@EVERYWHERE
def test_other_pods_stay_off_and_one_device_plugin_runs_on_each_gpu_pool(kind, major):
    for _, data, assessment in fleets(kind, major):
        plan = assessment.plan
        plugins = [Demands.of(one["spec"]["template"]["spec"]) for one in plan.manifests if one["kind"] == "DaemonSet"]
        agent = Demands.of({"tolerations": list(plan.daemonset_tolerations)})
        for pool in plan.pools:
            assert filter_failures(Demands.of({}), pool.nodes[0])
            assert not filter_failures(agent, pool.nodes[0])
            is_built_in = kind == "gke" or (kind.startswith("eks") and "partition" in data["pools"][pool.name])
            running = sum(not filter_failures(plugin, pool.nodes[0]) for plugin in plugins)
            assert running == (bool(pool.hardware.card) and not is_built_in)


@EVERYWHERE
def test_a_pools_labels_and_taints_depend_on_that_pool_alone(kind, major):
    for _, data, assessment in fleets(kind, major, count=10):
        for pool in assessment.plan.pools:
            alone = copy.deepcopy(data)
            alone["pools"] = {pool.name: data["pools"][pool.name]}
            alone["flyte"] = {"version": VERSIONS[3 - major]}
            plan = assessed(alone).plan
            [same] = plan.pools
            assert plan.pool_manifests.get(pool.name) == assessment.plan.pool_manifests.get(pool.name)
            assert (same.labels, same.taints, same.autoscaler_tags) == (pool.labels, pool.taints, pool.autoscaler_tags)


@EVERYWHERE
def test_the_order_of_pools_and_keys_changes_nothing(kind, major):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    for _, data, assessment in fleets(kind, major, count=10):
        plan = assessed(backwards(data)).plan
        assert repr((plan.overlay, plan.manifests)) == repr((assessment.plan.overlay, assessment.plan.manifests))
