"""The forms in which the values come, and what must never leave them."""

import json
import random

import pytest

from flyte_fleet.documents.dump import dump
from flyte_fleet.flyte.options import K8S_OPTIONS
from tests.commands.doctor.support import (
    GPU,
    LAYOUTS,
    Install,
    binary,
    config,
    config_map,
    core,
    errors,
    gke,
    raised,
    toleration,
)

SECRET = "hunter2-s3cr3t"
CONFIG_MAPS = """\
apiVersion: v1
items:
- apiVersion: v1
  data:
    namespace.yaml: |
      name: {{ namespace }}
  kind: ConfigMap
  metadata: {name: templates, namespace: ml}
- apiVersion: v1
  data:
    001-plugins.yaml: |
      plugins:
        logs: {uri: "{{ project }}"}
        k8s:
          default-node-selector: {pool: a}
    100-inline-config.yaml: |
      plugins:
        k8s:
          default-node-selector:
          - pool: b
          default-tolerations:
          - {key: gpu, value: yes}
          inject-finalizer: true
          inject-finalizer: true
  kind: ConfigMap
  metadata: {name: flyte-binary-config, namespace: ml}
kind: List
"""


def places(findings):
    return {found["id"]: int(found["where"].split(" ")[0].rpartition(":")[2]) for found in findings if found["where"]}


def test_lines_inside_a_config_map_and_each_versions_parser(tmp_path):
    def errors_on(version):
        findings = Install(tmp_path, CONFIG_MAPS, version=version).findings()
        return places(found for found in findings if found["severity"] == "error")

    assert errors_on("1.16.5") == {"list-dropped": 19, "boolean-as-number": 22}
    assert errors_on("1.16.8") == {"list-dropped": 19, "config-rejected": 24}


def test_a_config_map_as_json_points_at_the_files_key(tmp_path):
    text = json.dumps(config_map(config({"default-tolerations": [toleration("a", True)]})), indent=2)
    assert places(Install(tmp_path, text).findings()) == {"boolean-as-number": 5}


def test_an_external_config_map_is_read_when_it_is_given(tmp_path):
    install = Install(
        tmp_path, {"configuration": {"externalConfigMap": "x"}}, [gke("cpu", taints=["a=b:NoSchedule"])], {}
    )
    assert raised(install.findings()) == ["config-unseen"]
    install.more_values = [dump(config_map(config({"default-tolerations": [toleration("a", "b")]})))]
    assert raised(install.findings()) == []
    assert install.report()["eligible"] == ["gke-cpu-1"]


def test_values_merge_as_in_helm_and_the_last_file_is_blamed(tmp_path):
    install = Install(tmp_path, binary(config({"default-tolerations": [toleration("a", True)]})))
    install.more_values = [dump(binary(config({"default-tolerations": [toleration("a", "true")]})))]
    assert raised(install.findings()) == []
    install.more_values.append("k8s:\n  default-tolerations:\n  - {key: a, value: on}\n")
    assert "values2.yaml:3 " in install.finding("boolean-as-number")["where"]


def test_flyte_core_has_defaults_of_its_own(tmp_path):
    def requests(values):
        pod = Install(tmp_path, values, [gke("cpu")], {}).report("explain")["pod"]
        return pod["spec"]["containers"][0]["resources"]["requests"]

    assert requests(core(config())) == {"cpu": "100m", "memory": "500Mi"}
    assert requests(binary(config())) == {"cpu": "2", "memory": "200Mi"}


def test_release_and_namespace_reach_the_templates(tmp_path):
    values = binary(config({"default-node-selector": {"owner": "{{ .Release.Name }}.{{ .Release.Namespace }}"}}))
    flags = ["--release", "a", "--namespace", "b"]
    assert Install(tmp_path, values, [gke("cpu", {"owner": "a.b"})], {}, flags=flags).report()["eligible"]


@pytest.mark.parametrize(
    ("values", "more", "words"),
    [
        (gke("cpu"), {}, "none is a ConfigMap"),
        ({}, {"version": "1.16"}, "three numbers"),
        ({}, {"version": "0.1.10"}, "neither Flyte 1 nor Flyte 2"),
        ({}, {"flags": ["--kind", "k3s"]}, "gke, gke-autopilot"),
        ({}, {"flags": ["--namespace", "My Space"]}, "lower-case"),
        (CONFIG_MAPS.replace("{pool: a}", "{pool: a]"), {}, "values.yaml:15"),
    ],
)
def test_bad_input(values, more, words, tmp_path):
    result = Install(tmp_path, values, **more).run("doctor", "text")
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize("layout", ["flyte-binary", "flyte-core", "ConfigMap"])
@pytest.mark.parametrize(
    "k8s",
    [
        {"default-env-vars": {"DB_URL": f"postgres://u:{SECRET}@db", "Flag": True}},
        {"default-env-vars": [{"A": SECRET}, {"A": f"\u201c{SECRET}\u201d"}]},
        {"default-env-var": [{"A": SECRET}]},
        {"default-env-vars": f"A={SECRET}"},
        {"default-annotations": {"example.org/api-key": SECRET, "ownerName": "ml"}},
        {"default-tolerations": [{"key": "a", "value": True, "password": SECRET, "valeu-token": SECRET}]},
        {"default-tolerations-token": SECRET, f"password:{SECRET}": "x", f"password:\u00a0{SECRET}": "x"},
        {"default-node-selector": {"password": SECRET, "a": True}},
        {"default-annotations": [{"a": "{{ .Values.configuration.database.password }}"}]},
        {"default-env-vars.A": SECRET, "co-pilot": {"default-tolerations": {"token": SECRET}}},
    ],
)
def test_no_secret_is_shown(k8s, layout, tmp_path):
    values = LAYOUTS[layout](config(k8s))
    if layout == "flyte-binary":
        values["configuration"] |= {"database": {"password": SECRET, "pasword": f"\u201c{SECRET}"}}
    for version in ("1.13.2", "2.0.42"):
        install = Install(tmp_path, values, [gke("cpu"), gke("l4", gpus=1)], {"gpus": 1}, version=version)
        for command in ("doctor", "explain"):
            result = install.run(command)
            assert result.exit_code in (0, 1)
            assert SECRET not in result.output


_WORDS = ("key", "value", "values", "operator", "effect", GPU, "gpu", "nodeAffinity", "limits", "defaults", "a.B", "")
_LEAVES = (None, True, 1, 1.5, "", "In", "Exists", "a=b", "4GB", "{{ x }}", "{{ now }}", "\u201ca\u201d", [], {})


def junk(rng, depth=3):
    choice = rng.random()
    if not depth or choice < 0.3:
        return rng.choice(_LEAVES)
    if choice < 0.55:
        return [junk(rng, depth - 1) for _ in range(rng.randint(1, 2))]
    return {rng.choice(_WORDS): junk(rng, depth - 1) for _ in range(rng.randint(1, 3))}


def junk_install(seed, folder):
    rng = random.Random(seed)
    k8s = {option: junk(rng) for option in rng.sample(sorted(K8S_OPTIONS)[:45], rng.randint(1, 2))}
    settings = rng.choice([config(k8s)] * 6 + [config(None, junk(rng)), {"plugins": {"k8s": junk(rng)}}])
    values = (
        LAYOUTS[rng.choice(sorted(LAYOUTS))](settings)
        if seed % 10
        else {rng.choice(("configuration", "configmap", "inline", "plugins", "k8s")): junk(rng)}
    )
    nodes = [gke("cpu", taints=["a=b:NoSchedule"]), gke("l4", taints=["c=d:NoSchedule"], gpus=1)]
    task = rng.choice([None, {"gpus": 1, "accelerator": "L4"}, {"interruptible": True}])
    flags = rng.choice([[], [], ["--kind", "gke-autopilot"]])
    return Install(folder, values, nodes, task, version=rng.choice(("1.13.2", "1.16.8", "2.0.42")), flags=flags)


@pytest.mark.slow
def test_junk_in_the_values_gives_findings_and_no_traceback(tmp_path):
    for seed in range(150):
        install = junk_install(seed, tmp_path)
        result = install.run("doctor")
        assert result.exit_code == bool(errors(json.loads(result.stdout)["findings"])), install.values
