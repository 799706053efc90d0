"""What `pulumi preview` says of a stack file, with no provider plugin in reach."""

import pytest

from flyte_fleet import FleetError
from tests.support.engine import Project
from tests.support.stacks import stack

pytestmark = pytest.mark.slow

FAULTY = """\
config:
  flyte-fleet:cluster: {kind: gke, name: ml, location: us-central1, version: 1.30}
  flyte-fleet:pools:
    cpu: {machine: n2-standard-8, min: 5, max: 2}
    gpu:
      machine: g2-standard-8
      max: 2
      spott: true
  flyte-fleet:flyte: {version: 1.16.8, values_files: [missing.yaml]}
  flyte-fleet:deplyo: all
"""
EDITING_PROGRAM = """
import pulumi
from flyte_fleet import Fleet

args = Fleet.config()
args["cluster"]["name"] = pulumi.Output.from_input("ml")
Fleet("fleet", args)
"""
# Pulumi hands over `1.10` as 1.1, and a date as Go prints it.
SPELLINGS = """\
config:
  flyte-fleet:deploy: none
  flyte-fleet:cluster: {kind: eks, version: "1.36", autoscaler: external}
  flyte-fleet:pools:
    cpu: {machine: m6i.2xlarge, max: 2, labels: {release: 1.10, since: 2026-01-31, ready: yes}}
  flyte-fleet:flyte:
    version: 1.16.8
    pod_template: {hostname: 2026-01-31}
    values: {service: {type: null}}
"""
IMPORTS = """
import sys
pulumi.export("sdks", [name for name in sys.modules if name.startswith("pulumi_")])
"""


def assert_refused(run, words):
    assert words in run.messages("error")
    assert "Traceback" not in run.text
    assert run.changes == []


@pytest.mark.parametrize("program", [None, EDITING_PROGRAM], ids=["the repository's program", "a user's program"])
def test_bad_input_gets_the_words_of_the_command_line(tmp_path, monkeypatch, program):
    project = Project(tmp_path, FAULTY, program, providers=())
    monkeypatch.chdir(project.root)
    with pytest.raises(FleetError) as caught:
        project.assessment()

    assert_refused(project.preview(succeeds=False), str(caught.value))
    assert [finding.where.line for finding in caught.value.findings] == [2, 4, 8, 9, 10]


def test_a_broken_promise_stops_the_preview(tmp_path):
    workloads = {"train": {"gpus": 1, "expect": ["cpu"]}}
    project = Project(tmp_path, stack("aks", workloads=workloads), providers=())
    error = project.assessment().findings[0]

    assert error.severity == "error"
    assert_refused(project.preview(succeeds=False), f"[{error.id}] {error.message}")


def test_an_unknown_override_stops_the_preview(tmp_path):
    project = Project(tmp_path, stack("eks", pools={"gpu": {"overrides": {"updateConfg": {}}}}), providers=())

    assert_refused(project.preview(succeeds=False), "has no argument 'updateConfg'\n  fix: Did you mean update_config?")


def test_deploy_none_exports_what_render_does_with_no_plugin_or_sdk(tmp_path):
    project = Project(tmp_path, SPELLINGS, providers=())
    program = project.root / "__main__.py"
    program.write_text(program.read_text() + IMPORTS)

    run = project.up()

    plan = project.assessment().plan
    assert [step.type for step in run.changes] == ["flyte-fleet:index:Fleet"]
    assert project.outputs()["sdks"] == []
    assert (project.outputs()["helm_values"], project.outputs()["manifests"]) == (plan.overlay, list(plan.manifests))


def test_config_from_elsewhere_wins_over_the_stack_file(tmp_path):
    project = Project(tmp_path, stack("gke", deploy="none"), providers=())
    other = tmp_path / "other.yaml"
    other.write_text(project.stack_file.read_text().replace("n2-standard-8", "n2-standard-9"))

    run = project.preview("--config-file", str(other), succeeds=False)

    assert_refused(run, "n2-standard-9")
    assert "Pulumi.test.yaml" not in run.text
