"""A pool or release that fails after it has an id, and each way out of that, under the real engine."""

import subprocess
import sys

import pytest

from tests.support.engine import Project
from tests.support.fake_cloud import LAUNCH_TEMPLATE, POOL_TYPES, RELEASE
from tests.support.stacks import stack

pytestmark = pytest.mark.slow


def one_pool(kind, deploy="pools", **edits):
    return stack(kind, deploy=deploy, pools={"gpu": None, "cpu": edits}, flyte={"default_accelerator": None})


def pool_ids(project):
    return [each["id"] for each in project.cloud.objects() if each["type"] in POOL_TYPES]


def with_failed_replacement(tmp_path, kind):
    """Return the project and the ids of the working and the failed pool, after a failure and a retry."""
    project = Project(tmp_path, one_pool(kind))
    project.up()
    project.configure(one_pool(kind, disk_gb=300))
    project.cloud.fail_late("::fleet-cpu")
    assert "did not become ready" in project.up(succeeds=False).text
    working, failed = pool_ids(project)
    project.cloud.take_calls()

    retry = project.up(succeeds=False)

    assert "[pool-failed] the pool cpu" in retry.messages("error")
    assert "Traceback" not in retry.text
    assert project.cloud.take_calls() == []
    return project, working, failed


def test_on_gke_a_failed_replacement_is_made_again_once_it_is_deleted(tmp_path):
    project, working, failed = with_failed_replacement(tmp_path, "gke")

    project.cloud.remove(failed)
    # Without a refresh, Pulumi takes the deleted pool for a finished one.
    assert "no longer in the cloud" in project.up("--refresh=false", succeeds=False).messages("error")
    assert pool_ids(project) == [working]

    project.up()
    assert pool_ids(project) == [failed]

    # From now on the same report from the cloud means a stock-out.
    project.cloud.set_health(failed, "short")
    assert "[pool-unhealthy]" in project.up().messages("warning")

    # That ends when the pool is created again, although it has the same name and id.
    project.cloud.remove(failed)
    project.cloud.fail_late("::fleet-cpu")
    project.up(succeeds=False)
    assert "[pool-failed]" in project.up(succeeds=False).messages("error")


def test_on_gke_a_failure_that_no_count_shows_deletes_no_working_pool(tmp_path):
    project = Project(tmp_path, one_pool("gke", min=0))
    project.up()
    project.configure(one_pool("gke", min=0, disk_gb=300))
    project.cloud.fail_late("::fleet-cpu")
    project.up(succeeds=False)
    working, new = pool_ids(project)
    # The provider answers for such a pool as for one that is well.
    project.cloud.set_health(new, "well")

    assert "[pool-unconfirmed]" in project.up(succeeds=False).messages("error")
    assert pool_ids(project) == [working, new]

    project.cloud.remove(working)
    project.up()
    assert pool_ids(project) == [new]


def test_on_gke_one_pools_failure_hides_no_other(tmp_path):
    pools = {"gpu": None, "cpu": {"min": 0}, "spot": {"machine": "n2-standard-8", "max": 2, "spot": True}}
    project = Project(tmp_path, stack("gke", deploy="pools", pools=pools, flyte={"default_accelerator": None}))
    project.cloud.fail_late("::fleet-cpu")
    project.cloud.fail_once("create", "::fleet-spot")

    assert "injected failure: create" not in project.up(succeeds=False).text
    assert list(project.cloud.pools()) == ["cpu"]

    project.up(succeeds=False)
    assert "[pool-unconfirmed] an update stopped while it was creating the pool cpu" in project.up(succeeds=False).text


def test_on_aks_an_edit_fixes_a_failed_replacement(tmp_path):
    project, _, failed = with_failed_replacement(tmp_path, "aks")

    project.configure(one_pool("aks", disk_gb=300, max=3))
    project.up()
    assert pool_ids(project) == [failed]


def test_continue_on_error_keeps_the_working_pool_when_its_replacement_fails(tmp_path):
    project = Project(tmp_path, one_pool("aks"))
    project.up()
    (working,) = pool_ids(project)
    project.configure(one_pool("aks", disk_gb=300))
    project.cloud.fail_late("::fleet-cpu")

    for _ in range(2):
        assert "[pool-failed]" in project.up("--continue-on-error", succeeds=False).messages("error")
        assert working in pool_ids(project)


def test_a_pool_whose_first_creation_failed_can_be_previewed_and_removed(tmp_path):
    project = Project(tmp_path, stack("aks", deploy="pools"))
    project.cloud.fail_late("::fleet-gpu")
    project.up(succeeds=False)

    assert "[pool-failed] the pool gpu" in project.preview().messages("warning")

    project.configure(one_pool("aks"))
    project.up()
    assert list(project.cloud.pools()) == ["cpu"]


def test_on_eks_a_reverted_edit_keeps_the_working_pool(tmp_path):
    project, working, _ = with_failed_replacement(tmp_path, "eks")
    template = project.cloud.objects(LAUNCH_TEMPLATE)[0]

    project.configure(one_pool("eks"))
    advice = project.up(succeeds=False).messages("error")
    assert "[pool-name-taken]" in advice
    command = advice.partition("| python ")[2].partition(" |")[0].split()
    exported = project.pulumi("stack", "export").stdout
    restored = subprocess.run([sys.executable, *command], input=exported, text=True, capture_output=True, check=True)
    (tmp_path / "state.json").write_text(restored.stdout)
    project.pulumi("stack", "import", "--file", str(tmp_path / "state.json"))
    project.up()

    assert (pool_ids(project), project.cloud.objects(LAUNCH_TEMPLATE)) == ([working], [template])
    assert {action for action, *_ in project.cloud.take_calls()} == {"delete"}


def test_a_failed_upgrade_is_retried_until_it_works_and_only_then_deletes(tmp_path):
    project = Project(tmp_path, stack("gke"))
    project.up()
    project.configure(one_pool("gke", deploy="all"))
    project.cloud.fail_late("Release::fleet", times=2)

    project.up(succeeds=False)
    assert "[release-retried] revision 2" in project.up(succeeds=False).messages("warning")
    assert len(pool_ids(project)) == 2

    project.up()
    (release,) = project.cloud.objects(RELEASE)
    assert (release["revision"], release.get("health"), len(pool_ids(project))) == (4, None, 1)
    assert project.up().changes == []
