"""Reading, merging and templating of values, against the real Helm on a chart that does what flyte-binary does."""

import json
import os
import subprocess

import pytest
import yaml

from flyte_fleet.documents.files import parse_values
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import Renderer, UnresolvedText
from flyte_fleet.flyte.values import merge_values
from tests.support.tools import tool_path

pytestmark = pytest.mark.slow

CONFIG_MAP = """\
kind: ConfigMap
data:
  inline: |
    {{- tpl ( .Values.inline | toYaml ) . | nindent 4 }}
"""


@pytest.fixture
def helm(tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (chart / "values.yaml").write_text("inline: {}")
    (chart / "templates" / "configmap.yaml").write_text(CONFIG_MAP)

    def render(*texts):
        """What Helm makes of `inline`, or None where it fails."""
        command = [tool_path("helm"), "template", "flyte-binary", chart, "--namespace", "flyte"]
        for index, text in enumerate(texts):
            (tmp_path / f"{index}.yaml").write_text(text)
            command += ["--values", tmp_path / f"{index}.yaml"]
        environment = {"PATH": os.defpath, "HOME": str(tmp_path), "KUBECONFIG": os.devnull}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        return None if done.returncode else parse_values(yaml.safe_load(done.stdout)["data"]["inline"], "out")[0].data

    return render


def model(*texts):
    layers = (document.data for text in texts for document in parse_values(text, "values.yaml"))
    return Renderer(merge_values(*layers)).render("inline")


def values_with(*strings):
    return json.dumps({"own": {"name": "ml", "count": 4, "on": True}, "inline": {"list": strings}})


def test_scalars_mean_the_same(helm):
    spellings = "y No ON oN ~ 010 08 0o17 0x1F 0b11 1_000 1e3 1.10 +.5 1. 1000000 1:30 2026-03-01 0x 1e 4GB = -0"
    text = "inline:\n  list:\n" + "".join(f"  - {spelling}\n" for spelling in spellings.split())
    assert json.dumps(model(text)) == json.dumps(helm(text))


def test_files_merge_the_same(helm):
    first = "inline: {a: {b: 1, c: [1, 2]}, d: {e: 1}, f: [{g: 1}], h: 1}"
    second = "inline: {a: {c: [3], i: 2}, d: [{e: 2}], f: {g: 2}}\n---\ninline: {h: {j: 1}}"
    assert model(first, second) == helm(first, second)


def test_simple_templates_expand_the_same(helm):
    text = values_with(
        "{{ .Release.Namespace }}/{{.Release.Name}}",
        "{{ .Values.own.name }}-{{ $.Values.own.count }}-{{ .Values.own.on }}",
        '{{ "{{" }} project {{ "}}" }}',
        "{{`{{ project }}-{{ domain }}`}}",
        'a  {{- "b" -}}  c }}',
        "a{{/* it's {{ not }} read */}}b",
        "logs/{{ .podName }}",
    )
    assert model(text) == helm(text)


def test_other_valid_templates_are_left_alone(helm):
    strings = (
        '{{ printf "%s project" .Release.Name | upper | trunc 63 }}',
        "{{ if .Values.own.on }}a{{ else }}b{{ end }}",
        "{{ with .Values }}{{ .own.name }}{{ end }}",
        "{{ $name := .Chart.Name }}{{ $name }}",
        "{{ mustToJson 0x1f }}",
    )
    assert helm(values_with(*strings)) is not None
    rendered = model(values_with(*strings))["list"]
    assert [(text, type(text)) for text in rendered] == [(text, UnresolvedText) for text in strings]


@pytest.mark.parametrize("string", ["{{ project }}-{{ domain }}", '{{ env "A" }}', "a{{b", "{{ }}", "{{ .Inputs.x }}"])
def test_what_helm_fails_on_is_rejected(helm, string):
    assert helm(values_with("fine", string)) is None
    with pytest.raises(Rejected) as caught:
        model(values_with("fine", string))
    assert caught.value.path == ("inline", "list", 1)
