"""A namespace and a release that exist already, and every change of `deploy`, under the real engine."""

import pytest

from tests.support.engine import Project
from tests.support.fake_cloud import NAMESPACE, RELEASE
from tests.support.stacks import stack

pytestmark = pytest.mark.slow

OLD_PASSWORD = "installed-pa55word"


def test_adopt_takes_over_a_release_whose_values_differ(tmp_path):
    project = Project(tmp_path, stack("gke"))
    project.cloud.add_namespace("flyte")
    project.cloud.add_release({"configuration": {"database": {"password": OLD_PASSWORD}}})
    installed = project.cloud.objects(RELEASE)

    assert "cannot re-use a name that is still in use" in project.up(succeeds=False).text

    project.configure(stack("gke", flyte={"adopt": True}))
    taking = project.up()
    assert "Run `pulumi up` once more" in taking.messages("warning")
    assert project.cloud.objects(RELEASE) == installed
    assert OLD_PASSWORD not in project.state_file.read_text()

    upgrading = project.up()
    assert [(step.op, step.type) for step in upgrading.changes] == [("update", RELEASE)]
    (release,) = project.cloud.objects(RELEASE)
    assert release["inputs"]["values"] == project.assessment().plan.overlay
    assert release["inputs"]["version"] == "v1.16.8"
    assert OLD_PASSWORD not in upgrading.text

    assert "once more" not in project.preview("--expect-no-changes").text


def test_every_change_of_deploy(tmp_path):
    project = Project(tmp_path)

    def move_to(deploy, **flyte):
        project.configure(stack("aks", deploy=deploy, flyte=flyte))
        run = project.up()
        return run, {each["type"] for each in project.cloud.objects()}

    assert move_to("none")[1] == set()
    exported = project.outputs()
    _, beside_release = move_to("pools")
    assert RELEASE not in beside_release
    run, everything = move_to("all")
    assert (run.pool_changes(), everything) == ({}, beside_release | {RELEASE})
    run, left = move_to("pools")
    assert (run.pool_changes(), left, project.resources(RELEASE)) == ({}, everything, [])
    assert move_to("all", adopt=True)[1] == everything
    assert move_to("none")[1] == {NAMESPACE, RELEASE}
    assert move_to("all", adopt=True)[1] == everything
    assert project.outputs() == exported
    assert len(project.resources(RELEASE)) == 1
