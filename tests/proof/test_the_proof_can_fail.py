"""Take one toleration, taint or label out of what was emitted. If any pod then moves, the proof must say so."""

import copy
import random
from dataclasses import replace

import pytest

from flyte_fleet.documents.document import dig
from flyte_fleet.kube.pods import Demands
from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.prove import prove
from tests.support.fleets import MACHINES, SMALL_GPU, assessed, fleet, random_fleet, random_task

K8S = ("configuration", "inline", "plugins", "k8s")


def rich_fleet(kind, major, minor=36):
    cpu, gpu, four, a100 = MACHINES[kind]
    pools = {
        "cpu": {"machine": cpu, "taints": ["team=ml:NoSchedule"]},
        "spot": {"machine": cpu, "spot": True},
        "gpu": {"machine": gpu},
        "gpu-x4": {"machine": four, "taints": ["dedicated=flyte:NoExecute"]},
        "shared": {"machine": gpu, "time_slices": 4},
        "a100": {"machine": a100},
        "mig": {"machine": a100, "partition": "3g.40gb"},
        "own": {"machine": four, "opt_in": True, "taints": ["owner=vision:NoSchedule"]},
        "old": {"machine": gpu, "draining": True},
    }
    pools = {name: pool | {"max": 2} for name, pool in pools.items()}
    return fleet(kind, major, minor, pools, {"default_accelerator": SMALL_GPU[kind]})


def errors(plan, installation):
    traits = {pool.name: pool.traits for pool in plan.pools}
    findings = prove(installation, traits, plan.declaration.default_accelerator).findings
    return [finding for finding in findings if finding.severity == "error"]


def with_nodes(installation, pool, change):
    return replace(installation, pools={**installation.pools, pool: tuple(map(change, installation.pools[pool]))})


def without_taint(installation, pool, key):
    return with_nodes(
        installation, pool, lambda node: replace(node, taints=tuple(t for t in node.taints if t.key != key))
    )


def without_label(installation, pool, key):
    return with_nodes(
        installation, pool, lambda node: replace(node, labels={k: v for k, v in node.labels.items() if k != key})
    )


def without(installation, *path):
    emitted = copy.deepcopy({"values": installation.values, "manifests": list(installation.manifests)})
    del dig(emitted, *path[:-1])[path[-1]]
    return replace(installation, values=emitted["values"], manifests=tuple(emitted["manifests"]))


def toleration_paths(data, path=()):
    for step, item in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        if isinstance(item, dict) and "operator" in item and "toleration" in str(path):
            yield (*path, step)
        else:
            yield from toleration_paths(item, (*path, step))


def removals(plan):
    installation = plan.installation
    for path in toleration_paths({"values": installation.values, "manifests": list(installation.manifests)}):
        yield path, without(installation, *path)
    for pool in plan.pools:
        for taint in pool.nodes[0].taints:
            yield (pool.name, taint), without_taint(installation, pool.name, taint.key)
        for key in pool.labels:
            yield (pool.name, key), without_label(installation, pool.name, key)


def where_pods_go(installation, tasks):
    placer = Placer(installation)
    others = [{}, *(one["spec"]["template"]["spec"] for one in installation.manifests if one["kind"] == "DaemonSet")]
    return [placer.place(task).eligible for task in tasks], [placer.feasible(Demands.of(spec)) for spec in others]


@pytest.mark.parametrize(("kind", "major", "minor"), [("gke", 1, 36), ("eks", 2, 36), ("aks", 1, 33), ("aks", 2, 36)])
@pytest.mark.slow
def test_any_removal_that_moves_a_pod_is_an_error(kind, major, minor):
    needed = 0
    for data in (rich_fleet(kind, major, minor), *(random_fleet(seed, kind, major, 3, minor) for seed in range(3))):
        assessment = assessed(data)
        plan, rng = assessment.plan, random.Random(0)
        tasks = [row.task for row in assessment.placements] + [random_task(rng, assessment) for _ in range(40)]
        before = where_pods_go(plan.installation, tasks)
        assert not errors(plan, plan.installation)
        for what, broken in removals(plan):
            if where_pods_go(broken, tasks) != before:
                needed += 1
                assert errors(plan, broken), (what, data)
    assert needed > 50


# On AKS the cloud's own spot taint makes the fleet's redundant.
@pytest.mark.parametrize("kind", ["gke", "eks"])
@pytest.mark.parametrize(
    ("remove", "pool", "key", "finding_id"),
    [
        (without_taint, "spot", "flyte-fleet/capacity", "task-on-spot"),
        (without_taint, "a100", "flyte-fleet/accelerator", "default-accelerator-missed"),
        (without_taint, "mig", "flyte-fleet/partition", "wrong-accelerator"),
        (without_taint, "old", "flyte-fleet/draining", "closed-pool-open"),
        (without_taint, "gpu", "nvidia.com/gpu", "cpu-task-on-gpu"),
        (without_label, "gpu", "flyte-fleet/accelerator", "pool-unreachable"),
        (without_label, "cpu", "flyte-fleet/role", "pool-unreachable"),
        (without_label, "own", "flyte-fleet/pool", "pool-unreachable"),
    ],
)
def test_the_break_is_named(kind, remove, pool, key, finding_id):
    plan = assessed(rich_fleet(kind, 1, minor=33)).plan
    found = errors(plan, remove(plan.installation, pool, key))
    assert any((one.id, one.pool) == (finding_id, pool) and key in one.message for one in found), found


@pytest.mark.parametrize(
    ("major", "path", "finding_id"),
    [
        (1, (*K8S, "default-node-selector"), "task-leaves-fleet"),
        (1, (*K8S, "gpu-device-node-label"), "pool-unreachable"),
        (1, (*K8S, "interruptible-tolerations"), "pool-unreachable"),
        (1, ("configuration", "inline", "task_resources", "limits", "gpu"), "task-trimmed"),
        (2, (*K8S, "gpu-partition-size-node-label"), "pool-unreachable"),
    ],
)
def test_a_missing_value_is_named(major, path, finding_id):
    plan = assessed(rich_fleet("eks", major)).plan
    assert finding_id in {one.id for one in errors(plan, without(plan.installation, "values", *path))}


@pytest.mark.parametrize(
    ("kind", "finding_id"),
    [
        ("DaemonSet", "device-plugin-missing"),
        ("ConfigMap", "device-plugin-missing"),
        ("PodTemplate", "pool-unreachable"),
        ("MutatingAdmissionPolicyBinding", "small-task-on-big-node"),
    ],
)
def test_a_missing_manifest_is_named(kind, finding_id):
    plan = assessed(rich_fleet("aks", 2)).plan
    broken = replace(plan.installation, manifests=tuple(one for one in plan.manifests if one["kind"] != kind))
    assert finding_id in {one.id for one in errors(plan, broken)}


def test_flyte_2s_name_for_h100_needs_the_device_table():
    plan = assessed(fleet("eks", 2, pools={"h100": {"machine": "p5.48xlarge", "max": 1}})).plan
    [found] = errors(plan, without(plan.installation, "values", *K8S, "accelerator-devices"))
    assert "nvidia-tesla-h100" in found.message


def test_a_node_without_the_role_taint_lets_any_pod_in():
    plan = assessed(fleet()).plan
    assert [one.id for one in errors(plan, without_taint(plan.installation, "cpu", "flyte-fleet/role"))] == [
        "foreign-pod-on-pool"
    ]


@pytest.mark.parametrize("tag", ["label/flyte-fleet/pool", "resources/ephemeral-storage"])
def test_a_missing_autoscaler_tag_leaves_the_pool_asleep(tag):
    plan = assessed(fleet("eks")).plan
    pool = plan.pools[1]
    tags = {key: value for key, value in pool.autoscaler_tags.items() if not key.endswith(tag)}
    imagined = plan.declaration.platform.node_at_zero(pool.hardware, tags, pool.nodes[0])
    broken = replace(plan.installation, nodes_at_zero={**plan.installation.nodes_at_zero, pool.name: (imagined,)})
    assert [(one.id, one.pool) for one in errors(plan, broken)] == [("pool-cannot-wake", pool.name)]
