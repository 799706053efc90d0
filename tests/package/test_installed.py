"""The package as users get it: in a new environment, with nothing of the checkout on its path."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from flyte_fleet.documents.dump import dump
from tests.support.engine import Project

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_cluster"


def run(*command, cwd=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_DIR"))}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(venv, *arguments):
    return run(venv / "bin" / "python", "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the package as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "components", folder / "components", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), (*identity, "commit", "--message=source")):
        run("git", *command, cwd=folder)
    return folder


def example_project(folder, venv):
    project = Project(
        folder, (EXAMPLE / "Pulumi.dev.yaml").read_text(), (EXAMPLE / "__main__.py").read_text(), name="ml-platform"
    )
    settings = yaml.safe_load((project.root / "Pulumi.yaml").read_text())
    settings["runtime"]["options"]["virtualenv"] = str(venv)
    (project.root / "Pulumi.yaml").write_text(dump(settings))
    return project


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_check_and_up_work_outside_the_checkout(tmp_path, source, origin):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    if origin == "wheel":
        pip(venv, "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", source)
        [wheel] = (tmp_path / "dist").iterdir()
        requirement = f"{wheel}[gcp]"
    else:
        requirement = f"flyte-fleet[gcp] @ git+file://localhost{source}"
    pip(venv, "install", "--no-compile", requirement)
    [package] = venv.glob("lib/*/site-packages/flyte_fleet")
    assert {"py.typed", "stack.schema.json"} <= {path.name for path in package.iterdir()}
    assert not list(package.parent.glob("pulumi_aws"))

    project, command = example_project(tmp_path, venv), venv / "bin" / "flyte-fleet"
    assert run(command, "--version").startswith("flyte-fleet 0.")
    assert "The check passes." in run(command, "check", "test", cwd=project.root)
    completing = {"_FLYTE_FLEET_COMPLETE": "complete_bash", "COMP_WORDS": "flyte-fleet check t", "COMP_CWORD": "2"}
    assert run(command, cwd=project.root, **completing).split() == ["test"]

    project.up()

    created = [type_ for action, type_, _ in project.cloud.take_calls() if action == "create"]
    claim = ["kubernetes:core/v1:NamespacePatch"] * 2
    assert created[:5] == ["gcp:container/cluster:Cluster", *claim, *["gcp:container/nodePool:NodePool"] * 2]
    assert project.outputs()["helm_values"] == project.assessment().plan.overlay
    assert project.outputs()["placement"][-1]["pools"] == ["l4"]


def test_the_example_keeps_its_state_current():
    assert yaml.safe_load((EXAMPLE / "Pulumi.yaml").read_text())["options"] == {"refresh": "always"}
