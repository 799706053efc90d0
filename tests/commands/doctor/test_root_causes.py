"""The first finding is the cause, and a sound install that looks odd gets no error."""

import pytest

from flyte_fleet.documents.dump import dump
from tests.commands.doctor.support import GPU, Install, binary, config, eks, errors, gke, node, raised, toleration

TOLERATING = binary(config({"default-tolerations": [toleration("team", "ml")]}))
TAINTED = [gke("cpu", taints=["team=ml:NoSchedule"])]
NO_GPU_OPTIONS = {"configuration": {"inline": {"task_resources": {"limits": {"cpu": 0, "memory": 0}}}}}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (dump(TOLERATING).replace("  ", "\xa0\xa0"), "pasted-text"),
        (dump(TOLERATING) + "    plugins:\n      logs: {}\n", "duplicate-key"),
        (dump(TOLERATING) + "configuration:\n  database: {host: db}\n", "duplicate-key"),
    ],
)
def test_config_that_flyte_never_sees_comes_before_what_follows_from_it(tmp_path, values, cause):
    found = errors(Install(tmp_path, values, TAINTED, {"cpu": 1}).findings())
    assert found[0] == cause
    assert "taint-not-tolerated" in found


def test_gpu_tasks_may_bring_their_own_tolerations(tmp_path):
    nodes = [gke("cpu"), gke("one", taints=["num-gpus=1:NoSchedule"], gpus=1)]
    task = {"gpus": 1, "tolerations": [toleration("num-gpus", "1")]}
    found = Install(tmp_path, binary(config()), nodes, task).findings()
    assert not errors(found)
    assert "task-may-wait" in raised(found)
    assert errors(Install(tmp_path, binary(config()), nodes, {"gpus": 1}).findings()) == ["taint-not-tolerated"]


def test_gpus_may_be_for_another_program(tmp_path):
    nodes = [gke("cpu"), gke("serving", taints=["team=serving:NoSchedule"], gpus=1)]
    assert not errors(Install(tmp_path, NO_GPU_OPTIONS, nodes, {"cpu": 1}).findings())
    assert errors(Install(tmp_path, binary(config()), nodes, {"cpu": 1}).findings()) == ["taint-not-tolerated"]


def test_a_karpenter_pool_is_empty_when_idle(tmp_path):
    values = binary(config({"default-node-selector": {"karpenter.sh/nodepool": "flyte"}}))
    found = Install(tmp_path, values, [eks("system")]).findings()
    assert not errors(found)
    assert "task-may-wait" in raised(found)


def test_placement_may_be_in_a_config_map_that_the_values_only_name(tmp_path):
    found = Install(tmp_path, {"configuration": {"inlineConfigMap": "placement"}}, TAINTED).findings()
    assert not errors(found)
    assert "task-may-wait" in raised(found)


def test_the_gpu_taint_marks_a_gpu_machine_unless_the_catalogue_knows_better(tmp_path):
    taints = [f"{GPU}=true:NoSchedule"]
    unknown = Install(tmp_path, binary(config()), [node("cpu"), node("metal", taints=taints)], {"gpus": 1})
    assert errors(unknown.findings()) == ["gpu-not-advertised"]
    known = Install(tmp_path, binary(config()), [eks("cpu"), eks("other", taints=taints)])
    assert not errors(known.findings())


def test_a_resource_name_that_flyte_1_does_not_apply_is_named(tmp_path):
    amd = node("amd")
    amd["status"]["allocatable"]["amd.com/gpu"] = "8"
    values = binary(config({"gpu-resource-name": "amd.com/gpu"}))
    first = Install(tmp_path, values, [node("cpu"), amd], {"gpus": 1}).findings()[0]
    assert "gpu-resource-name" in first["where"]
    assert "inline pod template" in first["fix"]


def test_a_pod_shows_that_nothing_adds_the_gpu_toleration(tmp_path):
    container = {"name": "main", "resources": {"requests": {GPU: "1"}, "limits": {GPU: "1"}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}}
    nodes = [node("cpu"), node("gpu", taints=[f"{GPU}=present:NoSchedule"], gpus=1)]
    install = Install(tmp_path, binary(config()), nodes, pod=pod)
    assert errors(install.findings()) == ["taint-not-tolerated"]
    install.apply(install.finding("taint-not-tolerated"))
    assert errors(install.findings()) == ["pod-differs"]


def test_without_nodes_nothing_is_said_of_which_are_eligible(tmp_path):
    assert Install(tmp_path, binary(config()), task={"cpu": 1}).report()["eligible"] is None
