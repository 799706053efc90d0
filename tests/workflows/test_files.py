"""What must hold of the workflow files themselves."""

import re
import subprocess

import pytest

from tests.support.tools import tool_path
from tests.workflows.actions import WORKFLOWS, workflow

FILES = sorted(path.name for path in WORKFLOWS.glob("*.yml"))


@pytest.mark.slow
def test_actionlint_passes():
    paths = [WORKFLOWS / name for name in FILES]
    done = subprocess.run([tool_path("actionlint"), *paths], cwd=WORKFLOWS, capture_output=True, text=True)
    assert (len(paths), done.returncode, done.stdout) == (4, 0, "")


@pytest.mark.parametrize("name", FILES)
def test_each_job_has_the_least_that_it_needs(name):
    assert "pull_request_target" not in (WORKFLOWS / name).read_text()
    assert workflow(name)["permissions"] == {}
    for job_id, job in workflow(name)["jobs"].items():
        writes = {scope for scope, level in job["permissions"].items() if level == "write"}
        runs_pulumi = job_id in ("preview", "up", "pulumi")
        assert writes == ({"id-token"} if runs_pulumi else {"pull-requests"} if job_id == "comment" else set())
        for step in job.get("steps", ()):
            assert "${{" not in step.get("run", "")
            assert "run" in step or re.search(r"@[0-9a-f]{40}$", step["uses"])
            assert "checkout" not in step.get("uses", "") or step["with"]["persist-credentials"] is False


def test_one_update_runs_at_a_time_and_is_never_cancelled():
    deploy = workflow("deploy.yml")
    assert deploy["concurrency"] == {"group": "deploy-${{ github.ref }}", "cancel-in-progress": False}
    assert "github.ref == 'refs/heads/main'" in deploy["jobs"]["stacks"]["if"]
    assert deploy["jobs"]["up"]["strategy"]["max-parallel"] == 1
