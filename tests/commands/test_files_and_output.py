"""The commands lose none of the user's files, show no secret, and name what is wrong around them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.commands.test_commands import ROOT, SHIPPED, answer, run
from tests.support.fleets import fleet, write_stack

COMMAND = Path(sys.executable).with_name("flyte-fleet")
RENDERED = ("values.yaml", "manifests.yaml", "nodes.yaml")


@pytest.fixture
def stack(tmp_path):
    return write_stack(tmp_path, fleet())


def shell(line, folder):
    script = f'fleet() {{ "{COMMAND}" "$@"; }}; {line}'
    done = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr
    assert "Exception" not in done.stderr
    return done


@pytest.mark.parametrize("shipped", SHIPPED)
def test_render_overwrites_its_output_for_any_other_stack(stack, tmp_path, shipped):
    for name in RENDERED:
        shutil.copy(ROOT / "tests" / "snapshots" / shipped / name, tmp_path)
    assert run("render", stack, "--out", tmp_path).exit_code == 0
    assert "gpu-x4" in (tmp_path / "nodes.yaml").read_text()


@pytest.mark.parametrize("name", RENDERED)
@pytest.mark.parametrize(
    "by_hand",
    [
        lambda text: "configuration:\n  database:\n    host: db\n",
        lambda text: "not: [yaml",
        lambda text: f"# Mine.\n{text}",
        lambda text: f"{text}---\nkind: Secret\n",
        lambda text: yaml.safe_dump_all(yaml.safe_load_all(text)),
    ],
)
def test_render_leaves_a_users_file_and_writes_nothing(stack, tmp_path, name, by_hand):
    run("render", stack, "--out", tmp_path / "first")
    out, text = tmp_path / "out", by_hand((tmp_path / "first" / name).read_text())
    out.mkdir()
    (out / name).write_text(text)
    assert run("render", stack, "--out", out).exit_code == 2
    assert {path.name: path.read_text() for path in out.iterdir()} == {name: text}


@pytest.mark.parametrize(
    "database",
    [
        "{host: x, password:hunter2}",
        "{password=hunter2}",
        "{password:\u00e9hunter2}",
        "{password: a,hunter2}",
        "{password: {hunter2}}",
    ],
)
@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_a_password_that_is_read_as_a_key_is_named_and_not_shown(stack, tmp_path, database, format):
    (tmp_path / "own.yaml").write_text(f"configuration:\n  database: {database}\n")
    result = run(
        "diff", stack, write_stack(tmp_path, fleet(flyte={"values_files": ["own.yaml"]}), "new"), "--format", format
    )
    assert (result.exit_code, "own.yaml:2" in result.stderr) == (2, True)
    assert "hunter2" not in result.stdout + result.stderr


def test_a_null_that_is_meant_is_read(tmp_path):
    (tmp_path / "own.yaml").write_text("commonLabels: {token: a, b: null, 'c:d': , e:f: null}")
    assert run("check", write_stack(tmp_path, fleet(flyte={"values_files": ["own.yaml"]}))).exit_code == 0


@pytest.mark.parametrize(("text", "is_meant"), [("", False), ("# Nothing.\n", False), ("{}", True)])
def test_an_empty_file_is_not_taken_as_meant(stack, tmp_path, text, is_meant):
    (path := tmp_path / "empty.yaml").write_text(text)
    assert ("is empty" in run("explain", stack, "--task", path).stderr) != is_meant
    assert ("is empty" in run("doctor", "--values", path, "--flyte-version", "1.16.8").stderr) != is_meant
    status, report = answer("check", write_stack(tmp_path, fleet(flyte={"values_files": [path.name]})))
    assert (status, "empty-values-file" in [found["id"] for found in report["findings"]]) == (0, not is_meant)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fleet check Pulumi.test.yaml > /dev/full", "no space left"),
        ("fleet check Pulumi.test.yaml >&-", "it is closed"),
        ("fleet schema > /dev/full", "no space left"),
        ("fleet --help > /dev/full", "no space left"),
        ("fleet check missing.yaml 2> /dev/full", ""),
        ("mkdir gone; cd gone; rmdir ../gone; fleet check test", "working folder has been deleted"),
        ("ln -s loop loop; fleet render Pulumi.test.yaml --out loop", "symbolic links"),
        ("ln -s loop loop; fleet check loop/Pulumi.a.yaml", "symbolic links"),
    ],
)
def test_a_fault_around_the_command_is_named(stack, line, cause):
    done = shell(line, stack.parent)
    assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_failed_import_leaves_no_file(stack, tmp_path):
    run("render", stack, "--out", tmp_path)
    done = shell("ulimit -f 0; fleet import --nodes nodes.yaml --out new.yaml", tmp_path)
    assert (done.returncode, "too large" in done.stderr, (tmp_path / "new.yaml").exists()) == (2, True, False)
