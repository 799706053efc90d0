import pytest

from flyte_fleet.flyte.config import load_config, load_config_files
from flyte_fleet.flyte.decoding import fold_map, tolerations
from flyte_fleet.flyte.options import k8s_options
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Toleration
from tests.flyte.support import inline, k8s, version

K8S_PATH = ("configuration", "inline", "plugins", "k8s")
LOWER, EXACT = "example.com/capacitytype", "example.com/capacityType"


def rejection(values, flyte="1.16.8"):
    with pytest.raises(Rejected) as caught:
        load_config(values, version(flyte))
    assert caught.value.stage == "config"
    return caught.value


@pytest.mark.parametrize(
    ("flyte", "keys"),
    [("1.16.6", {LOWER}), ("1.16.7", {LOWER, EXACT}), ("2.0.38", {LOWER}), ("2.0.39", {EXACT})],
)
def test_a_dotted_key_with_capitals_in_map_form(flyte, keys):
    config = load_config(k8s({"default-node-selector": {EXACT: "SPOT"}}), version(flyte))
    assert config.default_node_selector == dict.fromkeys(keys, "SPOT")


@pytest.mark.parametrize(("old", "new"), [("1.16.6", "1.16.7"), ("2.0.38", "2.0.39")])
def test_restoring_dotted_keys_mends_annotations_and_breaks_paths(old, new):
    annotations = k8s({"default-annotations": {"example.com/owner": "ml"}})
    assert "list of one-key maps" in rejection(annotations, old).message
    assert load_config(annotations, version(new)).annotations == {"example.com/owner": "ml"}
    path = inline({"plugins.k8s.gpu-device-node-label": "card"})
    assert load_config(path, version(old)).gpu_device_node_label == "card"
    assert load_config(path, version(new)).gpu_device_node_label == "k8s.amazonaws.com/accelerator"


@pytest.mark.parametrize("flyte", ["1.13.2", "1.16.8", "2.0.43"])
@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ({"a": "1"}, {"b": "2"}, {"a": "1", "b": "2"}),
        ([{"a": "1"}], [{"b": "2"}], {"b": "2"}),
        ([{"a": "1"}], {"b": "2"}, {"b": "2"}),
        ({"a": "1"}, [{"b": "2"}], {"a": "1"}),
    ],
)
def test_files_merge_in_name_order(flyte, first, second, merged):
    selectors = {"200.yaml": second, "100.yaml": first}
    files = {name: {"plugins": {"k8s": {"default-node-selector": given}}} for name, given in selectors.items()}
    assert load_config_files(files, version(flyte)).default_node_selector == merged


def test_only_limits_in_force_are_listed():
    values = inline({"task_resources": {"limits": {"cpu": 0, "ephemeralStorage": "5Gi"}}})
    expected = {"memory": "1Gi", "nvidia.com/gpu": "1", "ephemeral-storage": "5Gi"}
    assert load_config(values, version("1.16.8")).limits == {k: Quantity.parse(v) for k, v in expected.items()}
    assert load_config(values, version("2.0.42")).limits == {}


def test_the_task_namespace_of_flyte_2_does_not_follow_the_release():
    moved = {"flyte-core-components": {"actions": {"kubernetes": {"namespace": "{{ .Release.Namespace }}"}}}}
    assert load_config({}, version("2.0.42"), namespace="ml").task_namespace == "flyte"
    assert load_config(moved, version("2.0.42"), namespace="ml").task_namespace == "ml"
    assert load_config({}, version("1.16.8"), namespace="ml").task_namespace is None


def test_an_external_config_silences_inline():
    values = k8s({"default-pod-template-name": "base"})
    values["configuration"]["externalConfigMap"] = "mine"
    assert load_config(values, version("1.16.8")).default_pod_template_name == ""


@pytest.mark.parametrize(
    ("values", "flyte", "path"),
    [
        (k8s({"Default-Tolerations": [{}, {"Key": []}]}), "1.16.8", (*K8S_PATH, "Default-Tolerations", 1, "Key")),
        (k8s({"default-tolerations": {"key": []}}), "1.16.8", (*K8S_PATH, "default-tolerations", "key")),
        (k8s({"resource-tolerations": [{"a.b/c": 1}]}), "2.0.42", (*K8S_PATH, "resource-tolerations", 0, "a.b/c")),
        (k8s({"pod-pending-timeout": "1d"}), "1.13.2", (*K8S_PATH, "pod-pending-timeout")),
        (inline({"plugins.k8s.default-cpus": "x"}), "1.13.2", (*K8S_PATH[:2], "plugins.k8s.default-cpus")),
        (inline("text"), "1.13.2", K8S_PATH[:2]),
        (
            {"flyte-core-components": {"actions": {"kubernetes": {"namespace": ["a"]}}}},
            "2.0.42",
            ("flyte-core-components", "actions", "kubernetes", "namespace"),
        ),
    ],
)
def test_a_rejection_points_at_the_key_as_written(values, flyte, path):
    assert rejection(values, flyte).path == path


@pytest.mark.parametrize(
    "values",
    [
        k8s({"default-env-vars": ["PASSWORD=hunter2"]}),
        k8s({"inject-finalizer": "hunter2"}),
        k8s({"pod-pending-timeout": "hunter2"}),
        inline({"database": {"password": "a{{ hunter2 }}"}}),
        inline({"database": {"password": "{{hunter2"}}),
        inline({"database": {"password": "{{ .hunter2.x }}"}}),
    ],
)
def test_no_rejection_quotes_a_password(values):
    assert "hunter2" not in rejection(values).message


@pytest.mark.parametrize("flyte", ["1.13.2", "2.0.42"])
def test_a_secret_may_stand_for_any_option(flyte):
    values = k8s(dict.fromkeys(k8s_options(version(flyte)), "<secret>"))
    values["configuration"]["inline"]["task_resources"] = {"limits": {"cpu": "<secret>"}}
    config = load_config(values, version(flyte))
    assert (config.default_tolerations, config.limits) == ([], load_config({}, version(flyte)).limits)


def test_a_template_call_in_a_quantity_is_no_fault():
    values = inline({"task_resources": {"limits": {"cpu": "{{ mul 2 4 }}", "gpu": "{{ .Values.most }}"}}})
    assert load_config(values | {"most": 8}, version("1.16.8")).limits["nvidia.com/gpu"] == Quantity.parse(8)


def test_an_option_of_the_other_major_is_ignored():
    values = k8s({"accelerator-devices": "junk"})
    assert load_config(values, version("1.16.8")).accelerator_devices == {}
    assert rejection(values, "2.0.42").path == (*K8S_PATH, "accelerator-devices")


def test_reading_a_users_own_lists():
    def read_tolerations(raw):
        return tuple(map(Toleration.from_manifest, tolerations(raw, ())))

    assert read_tolerations({"KEY": "spot", "value": True}) == (Toleration("spot", value="1"),)
    assert read_tolerations(None) == ()
    assert fold_map([{"a": 1, "b": 2}, {"a": [3]}]) == {"a": [3], "b": 2}
    for read in (read_tolerations, fold_map):
        with pytest.raises(Rejected, match="is text") as caught:
            read([{}, "a=b"])
        assert caught.value.path == (1,)
