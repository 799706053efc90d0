"""The corners of YAML in which Helm and Pulumi differ, against the programs themselves."""

import json
import os
import subprocess

import pytest

from flyte_fleet.documents.files import parse_map, parse_values
from flyte_fleet.documents.scalars import PULUMI
from flyte_fleet.flyte.values import merge_values
from tests.support.tools import tool_path

pytestmark = pytest.mark.slow

TEXT = """\
config:
  p:base: &base {key: base, other: 1}
  p:merged-last: {key: own, <<: *base}
  p:merged-first: {<<: *base, key: own}
  p:several: {<<: [{key: first}, *base]}
  p:scalars: {word: yes, octal: 010, clock: "1:30", version: 1.30}
"""


def output(command, folder):
    environment = {
        "PATH": os.defpath,
        "HOME": str(folder),
        "KUBECONFIG": os.devnull,
        "PULUMI_BACKEND_URL": folder.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "test",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "text", [TEXT, "a:\n\u00a0\u00a0b: \u201c1\u201d\n<http://c.io/d|c.io/d>: 2\n", "a: 1\na: 2\n---\nb: 3\n"]
)
def test_values_are_read_as_helm_reads_them(tmp_path, text):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (tmp_path / "templates" / "all.yaml").write_text("all: {{ toJson .Values }}")
    (tmp_path / "mine.yaml").write_text(text)
    rendered = output([tool_path("helm"), "template", ".", "--values", "mine.yaml"], tmp_path)
    assert merge_values(*(one.data for one in parse_values(text, "v"))) == json.loads(rendered.partition("all: ")[2])


def test_a_key_that_helm_loses_to_a_merge_counts_as_written_twice():
    (twice,) = parse_values(TEXT, "v")[0].duplicates
    assert twice.path == ("config", "p:merged-last", "key")


def test_a_stack_is_read_as_pulumi_reads_it(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: p\nruntime: python\n")
    output([tool_path("pulumi"), "stack", "init", "test"], tmp_path)
    (tmp_path / "Pulumi.test.yaml").write_text(TEXT)
    config = json.loads(output([tool_path("pulumi"), "config", "--stack", "test", "--json"], tmp_path))
    assert parse_map(TEXT, "s", PULUMI).data["config"] == {key: one["objectValue"] for key, one in config.items()}
