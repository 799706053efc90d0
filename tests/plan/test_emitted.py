import json

import pytest

from flyte_fleet.documents.document import dig
from flyte_fleet.kube.selectors import PREFERRED
from flyte_fleet.spec.fields import Deferred
from tests.support.fleets import KINDS, MACHINES, assessed, fleet, k8s_values

MINE = {"key": "mine", "operator": "Exists"}


def k8s(plan):
    return dig(plan.overlay, "configuration", "inline", "plugins", "k8s")


def tolerated(tolerations):
    return [toleration["key"] for toleration in tolerations]


def manifest(plan, kind, name):
    [found] = [one for one in plan.manifests if one["kind"] == kind and one["metadata"]["name"].endswith(name)]
    return found


def test_the_overlay_of_a_small_fleet():
    def equal(key, value):
        return {"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"}

    gpu = [equal("flyte-fleet/accelerator", "nvidia-l4"), equal("nvidia.com/gpu", "present")]
    assert assessed(fleet()).plan.overlay["configuration"]["inline"] == {
        "plugins": {
            "k8s": {
                "default-tolerations": [equal("flyte-fleet/role", "task")],
                "resource-tolerations": [{"nvidia.com/gpu": gpu}],
                "default-node-selector": [{"flyte-fleet/role": "task"}],
                "gpu-device-node-label": "flyte-fleet/accelerator",
                "gpu-partition-size-node-label": "flyte-fleet/partition",
            }
        },
        "task_resources": {"limits": {"cpu": 0, "memory": 0, "gpu": 0}},
    }


def test_each_taint_goes_in_the_narrowest_list():
    cpu, gpu, *_ = MACHINES["aks"]
    pools = {
        "cpu": {"machine": cpu, "taints": ["on-cpu:NoSchedule"]},
        "spot": {"machine": cpu, "spot": True, "taints": ["cheap:NoSchedule"]},
        "gpu": {"machine": gpu, "taints": ["on-gpu:NoSchedule"]},
        "own": {"machine": gpu, "spot": True, "opt_in": True, "taints": ["on-own:NoSchedule"]},
    }
    plan = assessed(fleet("aks", pools={name: pool | {"max": 1} for name, pool in pools.items()})).plan
    assert tolerated(k8s(plan)["default-tolerations"]) == ["flyte-fleet/role", "on-cpu"]
    assert tolerated(k8s(plan)["interruptible-tolerations"]) == [
        "cheap",
        "flyte-fleet/capacity",
        "kubernetes.azure.com/scalesetpriority",
    ]
    assert tolerated(k8s(plan)["resource-tolerations"][0]["nvidia.com/gpu"]) == [
        "flyte-fleet/accelerator",
        "nvidia.com/gpu",
        "on-gpu",
    ]
    own = manifest(plan, "PodTemplate", "own")["template"]["spec"]
    assert tolerated(own["tolerations"]) == ["flyte-fleet/accelerator", "flyte-fleet/opt-in", "on-own"]
    assert own["nodeSelector"] == {"flyte-fleet/pool": "own"}


@pytest.mark.parametrize(("kind", "declared", "on_node"), [("gke", [], "present"), ("eks", ["true"], "true")])
def test_a_users_gpu_taint_stands_in_for_the_fleets_except_on_gke(kind, declared, on_node):
    pools = {"gpu": {"machine": MACHINES[kind][1], "max": 1, "taints": ["nvidia.com/gpu=true:NoSchedule"]}}
    [pool] = assessed(fleet(kind, pools=pools)).plan.pools
    assert [taint.value for taint in pool.taints if taint.key == "nvidia.com/gpu"] == declared
    assert [taint.value for taint in pool.nodes[0].taints if taint.key == "nvidia.com/gpu"] == [on_node]


@pytest.mark.parametrize(
    "by_resource", [{"nvidia.com/gpu": [MINE], "cpu": MINE}, [{"nvidia.com/gpu": MINE}, {"cpu": [MINE]}]]
)
def test_a_users_tolerations_are_appended_to(by_resource):
    plan = assessed(fleet(flyte=k8s_values(default_tolerations=[MINE], resource_tolerations=by_resource))).plan
    assert tolerated(k8s(plan)["default-tolerations"]) == ["mine", "flyte-fleet/role"]
    cpu, gpu = k8s(plan)["resource-tolerations"]
    assert cpu == {"cpu": [MINE]}
    assert tolerated(gpu["nvidia.com/gpu"]) == ["mine", "flyte-fleet/accelerator", "nvidia.com/gpu"]


@pytest.mark.parametrize(("major", "minor"), [(1, 36), (2, 36), (2, 33)])
def test_the_overlay_given_back_as_values_changes_nothing(major, minor):
    overlay = assessed(fleet(major=major, minor=minor)).plan.overlay
    assert assessed(fleet(major=major, minor=minor, flyte={"values": overlay})).plan.overlay == overlay


def test_values_files_merge_in_order_and_the_overlay_has_only_the_fleets_keys(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "configuration: {database: {host: a, port: 1}, inline: {task_resources: {limits: {cpu: 500}}}}"
    )
    (tmp_path / "b.yaml").write_text("configuration: {database: {host: b}}\ningress: {create: yes}")
    secret = {"configuration": {"database": {"password": Deferred("hunter2")}}}
    plan = assessed(fleet(flyte={"values_files": ["a.yaml", "b.yaml"], "secret_values": secret}), tmp_path).plan
    assert plan.user_values["configuration"]["database"] == {"host": "b", "port": 1}
    assert plan.user_values["ingress"] == {"create": True}
    assert plan.overlay["configuration"]["inline"]["task_resources"] == {"limits": {"cpu": 500, "memory": 0, "gpu": 0}}
    assert list(plan.overlay["configuration"]) == ["inline"]
    assert "hunter2" not in repr(plan)


def test_on_chart_2_tasks_follow_the_namespace():
    plan = assessed(fleet(major=2, flyte={"namespace": "ml"})).plan
    assert plan.overlay["flyte-core-components"] == {"actions": {"kubernetes": {"namespace": "ml"}}}
    assert manifest(plan, "PodTemplate", "cpu")["metadata"]["namespace"] == "ml"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("major", [1, 2])
def test_resizing_draining_or_adding_a_size_restarts_neither_flyte_nor_the_plugin(kind, major):
    before, after = fleet(kind, major), fleet(kind, major)
    del before["pools"]["gpu-x4"]
    after["pools"]["cpu"]["max"] = 40
    after["pools"]["gpu"]["draining"] = True
    old, new = assessed(before).plan, assessed(after).plan
    assert (old.overlay, old.device_plugin) == (new.overlay, new.device_plugin)


def test_the_users_pod_spec_is_the_base_of_every_template():
    base = {"serviceAccountName": "tasks", "containers": [{"name": "default", "env": [{"name": "A", "value": "b"}]}]}
    plan = assessed(fleet(flyte={"pod_template": base})).plan
    assert k8s(plan)["default-pod-template-name"] == "flyte-fleet-default"
    for name in ("flyte-fleet-default", "cpu", "gpu-x4"):
        spec = manifest(plan, "PodTemplate", name)["template"]["spec"]
        assert spec["serviceAccountName"] == "tasks"
        assert spec["containers"][0].items() > base["containers"][0].items()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("keys", "per_card"), [({"partition": "2g.20gb"}, 3), ({"time_slices": 5}, 5)])
def test_a_divided_card_is_advertised_in_full_and_at_zero_nodes(kind, keys, per_card):
    plan = assessed(fleet(kind, pools={"p": {"machine": MACHINES[kind][3], "max": 1, **keys}})).plan
    [pool] = plan.pools
    for node in (pool.nodes[0], plan.installation.nodes_at_zero["p"][0]):
        assert node.allocatable["nvidia.com/gpu"] == pool.hardware.machine.gpus * per_card


def test_the_plugin_is_told_how_to_divide_cards():
    a100 = {"machine": MACHINES["aks"][3], "max": 1}
    plan = assessed(
        fleet("aks", pools={"mig": a100 | {"partition": "1g.10gb"}, "shared": a100 | {"time_slices": 4}})
    ).plan
    mig, shared = (
        json.loads(manifest(plan, "ConfigMap", name)["data"]["config.json"]) for name in ("mig", "time-slices-4")
    )
    assert mig["flags"] == {"migStrategy": "single"}
    assert shared["sharing"]["timeSlicing"]["resources"] == [{"name": "nvidia.com/gpu", "replicas": 4}]
    assert plan.pools[1].labels["flyte-fleet/accelerator"] == "nvidia-a100-80gb-shared"


def test_only_the_mig_plugin_is_privileged_and_pulumi_waits_for_none():
    a100 = {"machine": MACHINES["aks"][3], "max": 1}
    plan = assessed(fleet("aks", pools={"mig": a100 | {"partition": "1g.10gb"}, "whole": a100})).plan
    plugins = [manifest(plan, "DaemonSet", name) for name in ("mig", "plugin")]
    security = ("spec", "template", "spec", "containers", 0, "securityContext")
    assert [dig(plugin, *security, "privileged") for plugin in plugins] == [True, None]
    assert all(plugin["metadata"]["annotations"] == {"pulumi.com/skipAwait": "true"} for plugin in plugins)


def test_a_machine_that_the_catalogue_lacks_is_described():
    shape = {"cpu": 32, "memory": "256Gi", "gpus": 2, "accelerator": "nvidia-b300"}
    assessment = assessed(fleet("eks", 2, pools={"p": {"machine": "p7.8xlarge", "max": 1, "shape": shape}}))
    assert not assessment.findings
    assert assessment.plan.pools[0].labels["flyte-fleet/accelerator"] == "nvidia-b300"


def test_before_1_36_there_is_no_policy_and_tasks_prefer_small_and_spot_pools():
    data = fleet(minor=35)
    data["pools"]["spot"] = data["pools"]["gpu-x4"] | {"spot": True}
    assessment = assessed(data)
    assert {one["kind"] for one in assessment.plan.manifests} == {"PodTemplate"}
    assert k8s(assessment.plan)["default-affinity"]["nodeAffinity"][PREFERRED]
    demands = assessment.placements[0].placement.demands
    score = {pool.name: demands.preference_for(pool.name, pool.nodes[0].labels) for pool in assessment.plan.pools}
    assert score["spot"] > score["gpu"] > score["gpu-x4"]
