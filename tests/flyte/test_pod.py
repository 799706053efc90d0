import copy

import pytest

from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.pod import build_pod, visible_templates
from flyte_fleet.flyte.task import Rejected, Task, TaskResources
from flyte_fleet.kube.selectors import REQUIRED
from tests.flyte.support import inline, k8s, pod, template, version

NAMED = Task(pod_template_name="base")
ONE_L4 = Task(TaskResources(gpus=1), accelerator="L4")
GPU_TOLERATION = {"key": "gpu", "operator": "Exists"}


def test_a_plain_task_is_a_whole_pod():
    amounts = {"cpu": "2", "memory": "200Mi"}
    assert pod({}, "1.16.8", Task()) == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": "task",
            "namespace": "flytesnacks-development",
            "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
        },
        "spec": {
            "restartPolicy": "Never",
            "containers": [
                {"name": "primary", "image": "placeholder", "resources": {"requests": amounts, "limits": amounts}}
            ],
        },
    }


def test_a_template_carries_over_but_for_its_other_containers():
    mount = {"name": "data", "mountPath": "/data"}
    kept = {"volumes": [{"name": "data"}], "serviceAccountName": "ml", "priorityClassName": "low"}
    containers = [{"name": "logs", "image": "x"}, {"name": "default", "image": "x", "volumeMounts": [mount]}]
    base = template(kept | {"containers": containers, "restartPolicy": "Always"}, metadata={"labels": {"team": "a"}})
    built = pod(k8s({"default-labels": {"team": "b", "org": "c"}}), "2.0.42", NAMED, base)
    assert built["metadata"]["labels"] == {"team": "a", "org": "c"}
    assert built["spec"].items() >= (kept | {"restartPolicy": "Never"}).items()
    assert [(each["name"], each["volumeMounts"]) for each in built["spec"]["containers"]] == [("primary", [mount])]


def test_the_configured_service_account_beats_the_templates():
    base = template({"serviceAccountName": "ml"})
    built = pod(inline({"executor": {"defaultK8sServiceAccount": "tasks"}}), "2.0.42", NAMED, base)
    assert built["spec"]["serviceAccountName"] == "tasks"


@pytest.mark.parametrize(("flyte", "kept"), [("1.13.3", True), ("1.14.0", False), ("2.0.42", False)])
def test_only_1_13_keeps_a_templates_init_containers(flyte, kept):
    sidecar = {"name": "proxy", "image": "x", "restartPolicy": "Always"}
    spec = pod({}, flyte, NAMED, template({"initContainers": [sidecar]}))["spec"]
    assert spec.get("initContainers") == ([sidecar] if kept else None)


@pytest.mark.parametrize(("flyte", "seen"), [("1.15.3", False), ("1.16.0", True), ("2.0.29", False)])
def test_only_1_16_sees_a_templates_gpu(flyte, seen):
    base = template({"containers": [{"name": "default", "resources": {"limits": {"nvidia.com/gpu": 4}}}]})
    spec = pod(k8s({"resource-tolerations": {"nvidia.com/gpu": [GPU_TOLERATION]}}), flyte, NAMED, base)["spec"]
    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == ("1" if seen else "4")
    assert spec.get("tolerations") == ([GPU_TOLERATION] if seen else None)


def test_flyte_2_loads_templates_from_2_0_29():
    base = template({"nodeSelector": {"pool": "a"}})
    assert pod({}, "2.0.29", NAMED, base)["spec"]["nodeSelector"] == {"pool": "a"}
    with pytest.raises(Rejected, match="does not exist"):
        pod({}, "2.0.28", NAMED, base)


@pytest.mark.parametrize(("flyte", "times"), [("1.16.8", 2), ("2.0.23", 2), ("2.0.24", 1)])
def test_a_rule_is_not_repeated_from_2_0_24(flyte, times):
    rule = {"key": "card", "operator": "In", "values": ["nvidia-l4"]}
    values = k8s({"gpu-device-node-label": "card", "non-interruptible-node-selector-requirement": rule})
    required = pod(values, flyte, ONE_L4)["spec"]["affinity"]["nodeAffinity"][REQUIRED]
    assert required == {"nodeSelectorTerms": [{"matchExpressions": [rule] * times}]}


def test_the_tasks_namespace_comes_before_flytes_own():
    places = [("a", "flyte"), ("a", "ml"), ("b", None), ("c", "other")]
    manifests = [template({}, name, namespace) for name, namespace in places]
    manifests.append({"kind": "ConfigMap", "metadata": {"name": "d"}})
    on_2 = visible_templates(load_config({}, version("2.0.42"), namespace="ml"), manifests)
    on_1 = visible_templates(load_config({}, version("1.16.8"), namespace="ml"), manifests)
    assert on_2 == {"a": manifests[0], "b": manifests[2]}
    assert on_1 == {"a": manifests[1], "b": manifests[2]}


def test_a_template_that_kubernetes_refuses_is_named_with_the_cause():
    base = template({"tolerations": [{"key": "num-gpus", "value": 1}]})
    with pytest.raises(Rejected, match=r"'base': template\.spec\.tolerations\[0\]\.value must be text"):
        pod({}, "1.16.8", NAMED, base)


def test_a_device_class_has_its_own_resource_labels_and_template():
    spec = pod({}, "2.0.42", Task(TaskResources(gpus=1), accelerator="v5e", partition="2x2"))["spec"]
    assert "google.com/tpu" in spec["containers"][0]["resources"]["limits"]
    assert [toleration["value"] for toleration in spec["tolerations"]] == ["tpu-v5-lite-podslice", "2x2"]
    own = {"pod-template": {"template": {"spec": {"nodeSelector": {"example.com/gpu": "yes"}}}}}
    values = k8s({"accelerator-device-classes": {"NVIDIA_GPU": own}})
    assert pod(values, "2.0.30", ONE_L4)["spec"]["nodeSelector"] == {"example.com/gpu": "yes"}
    assert "nodeSelector" not in pod(values, "2.0.30", Task(TaskResources(gpus=1)))["spec"]


def test_building_changes_no_input():
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [GPU_TOLERATION]}]}}}
    options = {"default-affinity": affinity, "default-tolerations": [GPU_TOLERATION]}
    values = k8s(options | {"default-pod-template-name": "base", "default-node-selector": {"A.b/C": "d"}})
    container = {"name": "default", "resources": {"limits": {"cpu": 1.5}}}
    templates = {"base": template({"affinity": affinity, "tolerations": [GPU_TOLERATION], "containers": [container]})}
    given = copy.deepcopy((values, templates))
    config = load_config(values, version("1.16.8"))
    loaded = copy.deepcopy(config)
    build_pod(config, ONE_L4, templates)
    assert ((values, templates), config) == (given, loaded)
