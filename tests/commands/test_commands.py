import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from flyte_fleet.commands.main import app
from tests.support.fleets import assessed, fleet, k8s_values, write_stack

ROOT = Path(__file__).parents[2]
SHIPPED = sorted(path.name.split(".")[1] for path in ROOT.glob("stacks/Pulumi.*.yaml"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def answer(*arguments):
    result = run(*arguments, "--format", "json")
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("stack", SHIPPED)
def test_each_shipped_stack_passes_by_name_from_any_folder_of_the_project(stack, monkeypatch):
    monkeypatch.chdir(ROOT / "docs")
    status, report = answer("check", stack)
    assert (status, report["findings"]) == (0, [])


@pytest.mark.parametrize(
    ("kind", "keys", "notes"),
    [
        ("eks", {"provisioner": "karpenter", "fabric": True, "local_ssd": True}, "Karpenter, fabric, local SSD"),
        ("eks", {"capacity_block": "cr-0a1b2c3d4e5f60718", "node_version": "1.35"}, "Capacity Block, nodes on 1.35"),
        ("gke", {"flex_start": True, "fast_pull": True}, "flex-start, fast pull"),
    ],
)
def test_check_notes_how_a_pool_gets_its_nodes_and_what_they_have(tmp_path, kind, keys, notes):
    machine, zone = {"eks": ("p5.48xlarge", "us-east-1a"), "gke": ("a3-ultragpu-8g", "us-central1-b")}[kind]
    config = fleet(kind, pools={"train": {"machine": machine, "max": 2, "zones": [zone]} | keys})
    config["cluster"] |= {"karpenter": "self-managed"} if "provisioner" in keys else {}
    result = run("check", write_stack(tmp_path, config))
    assert re.search(rf"^  train +{machine} .*Gi +{notes}$", result.stdout, re.MULTILINE), result.stdout


@pytest.mark.parametrize(
    ("major", "line"), [(1, r'Resources\(.*gpu="4".*\), accelerator=L4'), (2, r'flyte.Resources\(.*gpu="L4:4".*\)')]
)
@pytest.mark.parametrize("format", ["text", "markdown"])
def test_check_prints_the_line_to_write_beside_its_pool(tmp_path, major, line, format):
    result = run("check", write_stack(tmp_path, fleet(major=major)), "--format", format)
    assert any("gpu-x4" in row and re.search(line, row) for row in result.stdout.splitlines())


def test_exit_statuses(tmp_path):
    assert answer("check", write_stack(tmp_path, fleet(minor=33)))[0] == 0
    path = write_stack(tmp_path, fleet(workloads={"train": {"gpus": 8}}))
    status, report = answer("check", path)
    assert status == 1
    assert report["findings"][0].keys() >= {"id", "severity", "message", "fix", "where"}
    line = path.read_text().splitlines().index("    train:") + 1
    assert report["findings"][0]["where"] == f"{path}:{line} (workloads.train)"
    assert answer("check", write_stack(tmp_path, fleet(deploy="some")))[0] == 2


def test_an_unknown_stack_gets_the_nearest_name(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = run("check", "gcp-prd")
    assert result.exit_code == 2
    assert "Did you mean gcp-prod" in result.stderr


def test_check_imports_neither_pulumi_nor_what_only_other_commands_need():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from flyte_fleet.commands.main import main; main()",
        "check",
        "local",
    ]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not {name for name in imported if name.startswith(("pulumi", "grpc", "rattler"))}


def test_what_render_writes_explains_as_the_stack_does(tmp_path):
    data = fleet("eks")
    data["pools"]["gpu"]["labels"] = {"a": "y", "b": "1e3", "c": "true"}
    stack, out = write_stack(tmp_path, data), tmp_path / "out"
    assert run("render", stack, "--out", out).exit_code == 0
    assert yaml.safe_load((out / "values.yaml").read_text()) == assessed(data).plan.overlay
    nodes = {node["metadata"]["name"]: node for node in yaml.safe_load_all((out / "nodes.yaml").read_text())}
    assert nodes["gpu"]["metadata"]["labels"].items() >= data["pools"]["gpu"]["labels"].items()
    files = [part for name in ("values", "nodes", "manifests") for part in (f"--{name}", out / f"{name}.yaml")]
    for count, pools in ((1, ["gpu"]), (4, ["gpu-x4"]), (8, [])):
        of_stack = answer("explain", stack, "--gpus", count)
        of_files = answer("explain", *files, "--flyte-version", "1.16.8", "--gpus", count)
        assert of_stack[0] == of_files[0] == (0 if pools else 1)
        assert of_stack[1]["eligible"] == of_files[1]["eligible"] == pools
        assert of_stack[1]["pod"] == of_files[1]["pod"]


def test_render_writes_nothing_when_the_check_fails(tmp_path):
    result = run("render", write_stack(tmp_path, fleet(workloads={"train": {"gpus": 8}})), "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert not (tmp_path / "out").exists()


def test_render_never_overwrites_the_users_values(tmp_path):
    (tmp_path / "values.yaml").write_text("mine: true\n")
    result = run("render", write_stack(tmp_path, fleet(flyte={"values_files": ["values.yaml"]})), "--out", tmp_path)
    assert result.exit_code == 2
    assert (tmp_path / "values.yaml").read_text() == "mine: true\n"


def test_render_into_a_file_is_bad_input(tmp_path):
    stack = write_stack(tmp_path, fleet())
    assert run("render", stack, "--out", stack).exit_code == 2


def test_explain_says_why_each_other_pool_refuses(tmp_path):
    (tmp_path / "task.yaml").write_text("gpus: 4\naccelerator: l4\n")
    status, report = answer("explain", write_stack(tmp_path, fleet()), "--task", tmp_path / "task.yaml", "--gpus", 1)
    assert (status, report["eligible"], report["rejected"]) == (0, ["gpu"], None)
    assert "smaller pool" in report["refused"]["gpu-x4"][0]
    assert "offers none" in report["refused"]["cpu"][-1]
    assert "flyte-fleet/pool" not in json.dumps(report["pod"])


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_explain_starts_with_its_verdict_and_the_nearest_fix(tmp_path, format):
    result = run("explain", write_stack(tmp_path, fleet()), "--gpus", 1, "--accelerator", "L44", "--format", format)
    verdict, fix, *rest = result.stdout.split("\n\n")
    assert (result.exit_code, verdict.strip("*")) == (1, "No pool takes it.")
    assert fix == "Nearest fix: Set accelerator to L4. It then runs on gpu."
    assert "kind: Pod" in "".join(rest)


def test_the_manual_quotes_explain_as_it_answers(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs" / "commands.md").read_text()
    command, quoted = re.search(r"\$ flyte-fleet (explain .*?)\n(.*?)```", page, re.DOTALL).groups()
    assert run(*command.split()).stdout.startswith(quoted)


def test_explain_suggests_a_fix_on_live_nodes_too(tmp_path):
    run("render", write_stack(tmp_path, fleet()), "--out", tmp_path / "out")
    files = [part for name in ("values", "nodes") for part in (f"--{name}", tmp_path / "out" / f"{name}.yaml")]
    files += ["--manifests", tmp_path / "out" / "manifests.yaml", "--flyte-version", "1.16.8"]
    result = run("explain", *files, "--gpus", 8, "--accelerator", "L44")
    assert "Set accelerator to L4 and set gpus to 4. It then runs on gpu-x4." in result.stdout


def test_explain_warns_of_memory_without_a_unit(tmp_path):
    _, report = answer("explain", write_stack(tmp_path, fleet()), "--memory", 16)
    assert [(one["id"], "16Gi" in one["fix"]) for one in report["findings"]] == [("size-without-unit", True)]
    assert list(report) == ["pod", "eligible", "refused", "elsewhere", "rejected", "findings"]


def test_explain_gives_the_stage_of_a_rejection(tmp_path):
    status, report = answer("explain", write_stack(tmp_path, fleet()), "--pod-template-name", "absent")
    assert (status, report["pod"], report["rejected"]["stage"]) == (1, None, "launch")


def test_a_time_sliced_pool_takes_one_gpu_a_task(tmp_path):
    stack = write_stack(tmp_path, fleet(pools={"shared": {"machine": "g2-standard-8", "max": 1, "time_slices": 4}}))
    assert [
        run("explain", stack, "--accelerator", "nvidia-l4-shared", "--gpus", count).exit_code for count in (1, 2)
    ] == [0, 1]


def test_no_secret_is_shown_or_written(tmp_path):
    flyte = k8s_values(default_env_vars={"API_TOKEN": "hunter2"})
    flyte["values"]["configuration"]["database"] = {"password": "hunter2"}
    flyte["secret_values"] = {
        "configuration": {"auth": {"oidc": {"clientSecret": {"secure": "v1:hunter2"}}}},
        "x": "hunter2",
    }
    stack = write_stack(tmp_path, fleet(flyte=flyte))
    for command in (["check"], ["explain"], ["render", "--out", tmp_path / "out"]):
        for format in ("text", "markdown", "json"):
            result = run(*command, stack, "--format", format)
            assert result.exit_code == 0
            assert "hunter2" not in result.output
    assert not any("hunter2" in path.read_text() for path in (tmp_path / "out").iterdir())


def test_a_users_text_cannot_drive_the_terminal(tmp_path):
    result = run("check", write_stack(tmp_path, fleet(workloads={"\x1b[2J\n::error::x": {"gpus": 8}})))
    assert "\x1b" not in result.stdout
    assert "\\x1b[2J\\n::error::x" in result.stdout
