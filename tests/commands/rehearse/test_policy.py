"""The routing policy on a real API server and scheduler."""

import random

import pytest

from flyte_fleet.commands.rehearse.comparison import rehearse
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.keys import POOL, ROLE
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.placement.placer import Placer
from scripts.bench_policy import SMALL_TASK, wide_fleet
from tests.commands.rehearse.pods import EVERYTHING, any_fleet, random_pods
from tests.support.fleets import assessed

pytestmark = pytest.mark.slow


def gpu_task(gpus):
    return Task(TaskResources(gpus, Quantity.parse("2"), Quantity.parse("8Gi")), accelerator="L4")


def is_policy(manifest):
    return manifest["kind"].startswith("MutatingAdmissionPolicy")


def load(cluster, nodes, manifests):
    assert cluster.load(nodes, manifests) == []


@pytest.fixture(params=["1.16.8", "2.0.42"])
def small_and_big(request):
    """Four zones give the one-GPU pool four nodes. The four-GPU pool has one."""
    zones = [f"us-central1-{letter}" for letter in "abcf"]
    fleet = {
        "deploy": "none",
        "cluster": {"kind": "gke", "name": "ml", "location": "us-central1", "zones": zones, "version": "1.36"},
        "pools": {
            "small": {"machine": "g2-standard-8", "max": 4},
            "big": {"machine": "g2-standard-48", "max": 1, "zones": zones[:1]},
        },
        "flyte": {"version": request.param},
    }
    return assessed(fleet).plan.installation


def run_four_small_then_one_big(cluster, installation, manifests):
    nodes = {node.name: node for nodes in installation.pools.values() for node in nodes}
    load(cluster, list(nodes.values()), manifests)
    bound = [cluster.run(Placer(installation).place(gpu_task(gpus)).pod) for gpus in (1, 1, 1, 1, 4)]
    return [name and nodes[name].labels[POOL] for name in bound]


def test_four_small_tasks_leave_the_big_node_to_the_big_task(cluster, small_and_big):
    pools = run_four_small_then_one_big(cluster, small_and_big, small_and_big.manifests)
    assert pools == ["small", "small", "small", "small", "big"]


def test_without_the_policy_a_small_task_blocks_the_big_node(cluster, small_and_big):
    manifests = [manifest for manifest in small_and_big.manifests if not is_policy(manifest)]
    *small, big = run_four_small_then_one_big(cluster, small_and_big, manifests)
    assert "big" in small
    assert big is None


@pytest.mark.parametrize("kind", ["gke", "eks", "aks", "gke-autopilot"])
def test_the_policy_does_what_the_model_says_once_and_only_to_tasks(cluster, kind):
    changed = 0
    for seed in range(100, 106 if EVERYTHING else 101):
        assessment = assessed(any_fleet(seed, kind, 1 + (seed + len(kind)) % 2, pools=8))
        installation = assessment.plan.installation
        placements = map(Placer(installation).place_pod, random_pods(random.Random(seed), assessment, 30))
        tasks = [placement for placement in placements if placement.admitted]
        others = [{"spec": without_role(placement.pod["spec"])} for placement in tasks]
        others += [{"spec": placement.pod["spec"] | {"nodeName": "chosen"}} for placement in tasks[:5]]

        # With no policy, the server only fills in its defaults.
        load(cluster, [], [])
        modelled = [cluster.admit({"spec": placement.admitted}) for placement in tasks]
        plain = [cluster.admit(placement.pod) for placement in tasks]
        others_before = list(map(cluster.admit, others))

        load(cluster, [], filter(is_policy, installation.manifests))
        once = [cluster.admit(placement.pod) for placement in tasks]
        assert list(map(in_order, once)) == list(map(in_order, modelled))
        assert [cluster.admit({"spec": spec}) for spec in once] == once
        assert list(map(cluster.admit, others)) == others_before
        changed += sum(after != before for after, before in zip(once, plain, strict=True))
    assert changed >= 5


def without_role(spec):
    return spec | {"tolerations": [each for each in spec.get("tolerations", ()) if each.get("key") != ROLE]}


def in_order(spec):
    """The server's own tolerations come before the policy's, and after the model's."""
    return spec | {"tolerations": sorted(spec["tolerations"], key=str)}


def test_the_policy_is_in_force_at_400_pools(cluster):
    assessment = assessed(wide_fleet(400))
    installation = assessment.plan.installation
    placer = Placer(installation)
    pods = random_pods(random.Random(400), assessment, 100 if EVERYTHING else 10)
    rehearsal = rehearse(cluster, installation, [placer.place(SMALL_TASK), *map(placer.place_pod, pods)])
    assert [found.message for found in rehearsal.findings if found.severity == "error"] == []
    small = rehearsal.trials[0]
    assert "flyte-fleet.routed" in str(small.answer.admitted["affinity"])
    assert {wide_fleet(400)["pools"][pool]["machine"] for pool in small.pools} == {"g2-standard-4"}


def test_a_pod_that_repeats_a_toleration_is_routed_as_the_model_says(cluster):
    pools = {
        "small": {"machine": "n2-standard-4", "max": 4, "taints": ["team=a:NoSchedule"]},
        "big": {"machine": "n2-standard-32", "max": 4},
        "gpu": {"machine": "g2-standard-8", "max": 2},
    }
    where = {"kind": "gke", "location": "us-central1-a", "version": "1.36"}
    fleet = {"deploy": "none", "cluster": where, "pools": pools, "flyte": {"version": "1.16.8"}}
    installation = assessed(fleet).plan.installation
    placer = Placer(installation)
    pod = placer.place(Task()).pod
    kept = [each for each in pod["spec"]["tolerations"] if each["key"] != "team"]
    repeated = [{"key": "x", "operator": "Equal", "value": "y", "effect": "NoSchedule"}] * 2
    pod = pod | {"spec": pod["spec"] | {"tolerations": kept + repeated}}
    load(cluster, [], filter(is_policy, installation.manifests))

    assert cluster.admit(pod)["affinity"] == placer.place_pod(pod).admitted["affinity"]
