import pytest

from flyte_fleet.documents.files import parse_map
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.values import external_config_key, layout_faults, merge_values, server_pods
from tests.flyte.support import version

FOR_1 = """\
configuration:
  database:
    password: hunter2
  storage: {userDataContainer: data}
  auth: {enabled: true}
clusterResourceTemplates: {inline: {a.yaml: text}}
"""
FOR_2 = """\
configuration:
  database:
    postgres: {password: hunter2}
console: {replicaCount: 2}
flyte-core-components:
  runs: {storagePrefix: "gs://data"}
"""


def faults(text, flyte):
    return layout_faults(parse_map(text, "values.yaml"), version(flyte))


def test_merging_shares_nothing_with_its_inputs():
    first, second = {"a": {"b": [1]}}, {"a": {"c": {"d": 2}}}
    merged = merge_values(first, second)
    assert merged == {"a": {"b": [1], "c": {"d": 2}}}
    merged["a"]["b"].clear()
    merged["a"]["c"].clear()
    assert (first, second) == ({"a": {"b": [1]}}, {"a": {"c": {"d": 2}}})


@pytest.mark.parametrize(
    ("text", "flyte", "lines"),
    [
        (FOR_1, "1.13.2", []),
        (FOR_1, "2.0.23", [6]),
        (FOR_1, "2.0.24", [3, 6]),
        (FOR_1, "2.0.29", [3, 4, 5, 6]),
        (FOR_2, "2.0.42", []),
        (FOR_2, "1.16.8", [3, 4, 6]),
        ("configuration: {auth: {enabled: false}, database: {host: null}}", "2.0.42", []),
    ],
)
def test_values_for_the_other_major(text, flyte, lines):
    found = faults(text, flyte)
    assert [fault.where.line for fault in found] == lines
    assert not any("hunter2" in str(fault) for fault in found)


def test_the_key_that_silences_inline():
    assert external_config_key({"configuration": {"externalSecretRef": "a"}}) == ("configuration", "externalSecretRef")
    assert external_config_key({"configuration": {"externalConfigMap": "", "inlineConfigMap": "a"}}) is None


@pytest.mark.parametrize(
    ("flyte", "values", "names"),
    [
        ("1.15.3", {"flyteagent": {"enabled": True}, "flyteconnector": {"enabled": True}}, ["server", "agent"]),
        ("1.16.0", {}, ["server"]),
        ("1.16.0", {"flyteconnector": {"enabled": True}}, ["server", "connector"]),
        ("2.0.20", {}, ["server"]),
        ("2.0.26", {}, ["server", "console"]),
        ("2.0.27", {}, ["server", "console", "connector"]),
        ("2.0.42", {"flyteconnector": {"enabled": False}}, ["server", "console"]),
    ],
)
def test_which_pods_a_chart_has(flyte, values, names):
    assert list(server_pods(values, version(flyte))) == names


def test_each_pod_has_its_own_placement():
    values = {"deployment": {"extraPodSpec": {"nodeSelector": {"a": "b"}}}, "console": {"tolerations": [{"key": "c"}]}}
    pods = server_pods(values, version("2.0.42"))
    assert pods["server"] == {"nodeSelector": {"a": "b"}, "containers": [{"name": "server", "image": "placeholder"}]}
    assert pods["console"]["tolerations"] == [{"key": "c"}]


def test_a_boolean_in_the_servers_selector_is_refused():
    with pytest.raises(Rejected, match="quote it") as caught:
        server_pods({"deployment": {"extraPodSpec": {"nodeSelector": {"spot": False}}}}, version("1.16.8"))
    assert caught.value.path == ("deployment", "extraPodSpec", "nodeSelector", "spot")
