"""`flyte-fleet rehearse`, and the faults that it must find."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flyte_fleet.admission import task_pods
from flyte_fleet.assessment import assess
from flyte_fleet.commands.main import app
from flyte_fleet.commands.rehearse.comparison import rehearse
from flyte_fleet.commands.rehearse.summary import rehearsal_report
from flyte_fleet.kube.taints import Taint
from flyte_fleet.spec.stack import load_stack
from tests.commands.rehearse.pods import EVERYTHING
from tests.support.control_plane import control_plane_programs
from tests.support.tools import TOOLS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
LOCAL = ROOT / "stacks/Pulumi.local.yaml"
STACKS = sorted(ROOT.glob("stacks/Pulumi.*.yaml"))


def errors_of(cluster, assessment, installation=None):
    placements = [row.placement for row in assessment.placements] + (list(assessment.sampled) if EVERYTHING else [])
    rehearsal = rehearse(cluster, installation or assessment.plan.installation, placements)
    assert rehearsal.trials
    return [found for found in rehearsal_report(assessment, rehearsal).findings if found.severity == "error"]


def test_two_run_at_once_without_the_users_kubeconfig_or_proxy(tmp_path, cluster):
    # Opening this would block for ever, as nothing writes to it.
    os.mkfifo(tmp_path / "kubeconfig")
    (tmp_path / "scratch").mkdir()
    environment = os.environ | {
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "HTTPS_PROXY": cluster.plane.extender.url,
        "TMPDIR": str(tmp_path / "scratch"),
        "FLYTE_FLEET_CACHE": str(TOOLS),
    }
    command = [Path(sys.executable).with_name("flyte-fleet"), "rehearse", LOCAL, "--format"]
    runs = [subprocess.Popen([*command, form], env=environment, stdout=subprocess.PIPE) for form in ("json", "text")]
    as_json, as_text = (run.communicate()[0].decode() for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    report = json.loads(as_json)
    assert report["agreed"] == report["pods"] > 20
    assert {"task": "train", "pools": ["l4-x4"], "agrees": True} in report["placement"]
    notes = [found["id"] for found in report["findings"]]
    assert ("rehearsal-version" in notes) == (report["kubernetes"] != "1.36")
    assert f"agrees with check on {report['pods']} of {report['pods']} pods" in as_text
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_model_that_overlooks_taints_makes_it_fail(monkeypatch):
    control_plane_programs()
    monkeypatch.setenv("FLYTE_FLEET_CACHE", str(TOOLS))
    monkeypatch.setattr(Taint, "repels", property(lambda taint: taint.key != "flyte-fleet/capacity"))
    result = CliRunner().invoke(app, ["rehearse", str(LOCAL), "--format", "json"])
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["agreed"] < report["pods"]
    disagreement = next(found for found in report["findings"] if found["id"] == "rehearsal-disagrees")
    assert "the scheduler finds cpu, and the model cpu and cpu-spot" in disagreement["message"]


def test_a_model_that_misreads_only_a_preference_is_caught(cluster, monkeypatch):
    monkeypatch.setattr(task_pods, "SPOT_WEIGHT", 1)
    errors = errors_of(cluster, assess(load_stack(LOCAL)))
    assert any(found.id == "rehearsal-disagrees" and "after admission" in found.message for found in errors)


def test_a_policy_that_is_not_in_force_is_caught(cluster):
    assessment = assess(load_stack(LOCAL))
    installation = assessment.plan.installation
    unbound = tuple(each for each in installation.manifests if not each["kind"].endswith("Binding"))
    errors = errors_of(cluster, assessment, replace(installation, manifests=unbound))
    assert any("the scheduler finds l4 and l4-x4, and the model l4" in found.message for found in errors)


def test_a_misspelt_field_in_the_users_pod_template_is_named(cluster, tmp_path):
    stack = tmp_path / "Pulumi.typo.yaml"
    typo = "    pod_template: {volumes: [{name: scratch, emptyDirr: {}}]}\n    default_accelerator"
    stack.write_text(LOCAL.read_text().replace("    default_accelerator", typo))
    errors = errors_of(cluster, assess(load_stack(stack)))
    assert any(found.id == "rehearsal-refused" and "emptyDirr" in found.message for found in errors)


def test_a_broken_promise_fails_though_the_scheduler_agrees(cluster, tmp_path):
    stack = tmp_path / "Pulumi.wrong.yaml"
    stack.write_text(LOCAL.read_text().replace("expect: [l4-x4]", "expect: [l4]"))
    assert [found.id for found in errors_of(cluster, assess(load_stack(stack)))] == ["workload-misplaced"]


@pytest.mark.parametrize("stack", STACKS, ids=lambda path: path.stem)
def test_each_shipped_stack_has_no_warning_and_rehearses(cluster, stack):
    assessment = assess(load_stack(stack))
    assert [str(found) for found in assessment.findings if found.severity != "note"] == []
    assert errors_of(cluster, assessment) == []


def test_bad_input_is_refused_before_anything_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("FLYTE_FLEET_CACHE", str(tmp_path / "cache"))
    result = CliRunner().invoke(app, ["rehearse", str(tmp_path / "missing.yaml"), "--format", "json"])
    assert result.exit_code == 2
    assert json.loads(result.stdout)["findings"][0]["id"] == "bad-input"
    assert not (tmp_path / "cache").exists()
