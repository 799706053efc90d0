"""`flyte-fleet check --nodes`."""

import copy
import subprocess
import sys

import pytest
import yaml

from flyte_fleet.clouds.kinds import PLATFORMS
from tests.commands.adopt.support import checked, drift, node, run, taint
from tests.support.fleets import KINDS, MACHINES, fleet, write_stack


@pytest.fixture(params=KINDS)
def cluster(request, tmp_path):
    """A stack, and its rendered nodes by name."""
    cpu, small, large, _ = MACHINES[request.param]
    pools = {
        "cpu": {"machine": cpu, "min": 2, "max": 3},
        "gpu": {"machine": small, "max": 2, "labels": {"team": "ml"}, "taints": ["dedicated=ml:NoSchedule"]},
        "big": {"machine": large, "max": 1},
    }
    workloads = {"train": {"gpus": 1, "expect": ["gpu"]}}
    stack = write_stack(tmp_path, fleet(request.param, pools=pools, workloads=workloads))
    assert run("render", stack, "--out", tmp_path).exit_code == 0
    return stack, {one["metadata"]["name"]: one for one in yaml.safe_load_all((tmp_path / "nodes.yaml").read_text())}


def twin(original, name):
    other = copy.deepcopy(original)
    other["metadata"]["name"] = name
    return other


def labels(nodes):
    return nodes["gpu"]["metadata"]["labels"]


@pytest.mark.parametrize(
    ("edit", "finding_id", "says"),
    [
        (lambda n: labels(n).pop("team"), "drift-label", "team=ml is missing"),
        (lambda n: labels(n).pop("flyte-fleet/pool"), "drift-label", "flyte-fleet/pool=gpu is missing"),
        (lambda n: labels(n).update({"flyte-fleet/accelerator": "x"}), "drift-label", "is 'x' and not"),
        (lambda n: labels(n).update(owner="me"), "drift-extra-label", "owner"),
        (lambda n: n["gpu"]["spec"]["taints"].pop(0), "drift-taint", "flyte-fleet/role=task:NoSchedule is missing"),
        (
            lambda n: n["gpu"]["spec"]["taints"].append(taint("x=y")),
            "drift-taint",
            "x=y:NoSchedule is not in the stack",
        ),
        (lambda n: labels(n).update({"node.kubernetes.io/instance-type": "tiny"}), "drift-machine", "is tiny and not"),
        (lambda n: labels(n).update({"karpenter.sh/capacity-type": "spot"}), "drift-machine", "spot"),
        (lambda n: n["gpu"]["status"]["allocatable"].pop("nvidia.com/gpu"), "drift-gpus", "no nvidia.com/gpu"),
        (lambda n: n["gpu"]["status"]["allocatable"].update(memory="9Gi"), "drift-allocatable", "offers 9Gi"),
        (lambda n: n.update(more=twin(n["big"], "more")), "drift-count", "2 nodes, and its max is 1"),
        (lambda n: n.pop("cpu"), "drift-count", "0 of the 2"),
        (lambda n: n.pop("big"), "drift-no-nodes", "big has no nodes"),
    ],
)
@pytest.mark.slow
def test_each_difference_is_one_finding(cluster, edit, finding_id, says):
    stack, nodes = cluster
    edit(nodes)
    (found,) = drift(checked(stack, list(nodes.values())))
    assert (found["id"], says in found["message"], str(stack) in found["where"]) == (finding_id, True, True)


def test_the_promises_and_workloads_are_proved_on_the_live_nodes(cluster):
    stack, nodes = cluster
    nodes["gpu"]["spec"]["taints"].append(taint("x=y"))
    nodes["big"]["spec"]["taints"] = []
    live = {one["id"] for one in checked(stack, list(nodes.values())) if one["message"].startswith("on the live nodes")}
    assert {"workload-stranded", "pool-unreachable", "foreign-pod-on-pool"} <= live


def test_a_node_that_is_starting_or_cordoned_is_no_drift(cluster):
    stack, nodes = cluster
    starting = twin(nodes["gpu"], "starting")
    starting["spec"]["taints"].append(taint("node.kubernetes.io/not-ready"))
    del starting["status"]["allocatable"]["nvidia.com/gpu"]
    nodes["gpu"]["spec"]["unschedulable"] = True
    assert checked(stack, [*nodes.values(), starting]) == checked(stack)


def test_nodes_outside_the_stack_matter_only_where_tasks_can_reach_them(cluster, request):
    stack, nodes = cluster
    kind = request.node.callspec.params["cluster"]
    cpu, small, *_ = MACHINES[kind]
    others = [node(kind, "default", cpu), node(kind, "theirs", small, taints=["team=other"]), node(kind, "gpu", cpu)]
    assert drift(checked(stack, [*nodes.values(), *others])) == []
    left = twin(nodes["big"], "left")
    left["metadata"]["labels"]["flyte-fleet/pool"] = "gone"
    left["metadata"]["labels"][PLATFORMS[kind].pool_label] = "gone"
    (found,) = drift(checked(stack, [*nodes.values(), left]))
    assert (found["id"], "the pool gone" in found["message"]) == ("drift-unknown-pool", True)


def test_gpu_nodes_of_an_undeclared_pool_that_take_tasks_are_named_and_can_be_accepted(tmp_path):
    data = fleet(pools={"l4": {"machine": "g2-standard-8", "max": 1}})
    nodes = [node("gke", "forgotten", "a2-highgpu-1g", taints=["nvidia.com/gpu=present"])]
    assert "forgotten" in drift(checked(write_stack(tmp_path, data), nodes))[0]["message"]
    accepting = write_stack(tmp_path, data | {"accept": ["drift-unknown-pool", "drift-no-nodes"]})
    assert checked(accepting, nodes) == checked(accepting) == []


def test_a_zone_that_the_pool_lacks_and_another_clouds_nodes_are_named(tmp_path):
    stack = write_stack(tmp_path, fleet(pools={"cpu": {"existing": "cpu", "machine": "n2-standard-8"}}))
    astray = node("gke", "cpu", "n2-standard-8", 0, {"topology.kubernetes.io/zone": "us-central1-f"})
    assert [one["id"] for one in drift(checked(stack, [astray]))] == ["drift-zone"]
    assert [one["id"] for one in drift(checked(stack, [node("eks", "cpu", "m5.xlarge")]))] == ["drift-cluster"]


def test_plain_check_loads_none_of_this(tmp_path):
    command = [sys.executable, "-X", "importtime", "-c", "from flyte_fleet.commands.main import main; main()", "check"]
    done = subprocess.run([*command, write_stack(tmp_path, fleet())], capture_output=True, text=True, check=True)
    assert "flyte_fleet.assessment" in done.stderr
    assert not any(name in done.stderr for name in ("commands.adopt.live", "flyte_fleet.live", "documents.objects"))


def test_a_node_that_gke_provisioned_by_itself_is_not_taken_for_the_pools(tmp_path):
    stack = write_stack(tmp_path, fleet())
    assert run("render", stack, "--out", tmp_path).exit_code == 0
    nodes = list(yaml.safe_load_all((tmp_path / "nodes.yaml").read_text()))
    stray = twin(nodes[1], "stray")
    stray["metadata"]["labels"][PLATFORMS["gke"].pool_label] = "nap-g2-standard-8-gpu1-1a2b3c4d"
    for listing, is_named in ((nodes, False), ([*nodes, stray], True)):
        (tmp_path / "live.yaml").write_text(yaml.safe_dump_all(listing))
        assert (
            "--no-enable-autoprovisioning" in run("check", stack, "--nodes", tmp_path / "live.yaml").stdout
        ) == is_named
