"""`make demo`: the real Pulumi CLI on the `local` stack, then the same fleet on a real scheduler."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs
from flyte_fleet.documents.dump import dump
from flyte_fleet.findings import FleetError

ROOT = Path(__file__).absolute().parents[1]
DEMO = ROOT / ".demo"


def main() -> None:
    pulumi = ensure_programs(["pulumi"])["pulumi"]
    project = fresh_project()
    environment = pulumi_environment(pulumi)

    def run_pulumi(*arguments: str, show: bool = False) -> bytes:
        stdout = None if show else subprocess.PIPE
        command = [str(pulumi), "--non-interactive", *arguments]
        return subprocess.run(command, cwd=project, env=environment, stdout=stdout, check=True).stdout

    heading("pulumi up --stack local")
    run_pulumi("stack", "init", "local")
    run_pulumi("up", "--yes", "--skip-preview", "--suppress-outputs", show=True)
    heading("pulumi stack output helm_values")
    print(dump(json.loads(run_pulumi("stack", "output", "--json"))["helm_values"]), end="")
    for command in ("check", "rehearse"):
        heading(f"flyte-fleet {command} local")
        subprocess.run([Path(sys.executable).with_name("flyte-fleet"), command, "local"], cwd=ROOT, check=True)


def fresh_project() -> Path:
    """A copy of the project, because `pulumi stack init` rewrites the stack's file."""
    shutil.rmtree(DEMO, ignore_errors=True)
    project = DEMO / "project"
    shutil.copytree(ROOT / "stacks", project / "stacks")
    for name in ("Pulumi.yaml", "__main__.py", "requirements.txt", "requirements.lock"):
        shutil.copy(ROOT / name, project)
    (project / ".venv").symlink_to(sys.prefix)
    (DEMO / "state").mkdir()
    return project


def pulumi_environment(pulumi: Path) -> dict[str, str]:
    """Keeps Pulumi off the network, and away from the user's own login, stacks and plugins."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")},
        "PATH": os.pathsep.join([str(pulumi.parent), os.environ.get("PATH", "")]),
        "PULUMI_BACKEND_URL": "file://../state",
        "PULUMI_HOME": str(DEMO / "home"),
        "PULUMI_CONFIG_PASSPHRASE": "",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def heading(command: str) -> None:
    print(f"\n$ {command}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except FleetError as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
