import pytest

from tests.change.support import command, edited, files
from tests.support.fleets import KINDS, fleet

TRAIN = {"train": {"gpus": 4}}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("edit", [None, {"draining": True}, {"opt_in": True}, {"spot": True}])
def test_stranding_a_workload_is_an_error(diff, kind, major, edit):
    answer = diff(fleet(kind, major, workloads=TRAIN), pools={"gpu-x4": edit})
    assert (answer.status, answer.ids.count("workload-stranded")) == (1, 1)
    assert answer.task("train") == (["gpu-x4"], [])


def test_a_workload_that_expects_the_removed_pool_is_shown_stranded(tmp_path):
    old = fleet(workloads={"train": {"gpus": 4, "expect": ["gpu-x4"]}})
    result = command(*files(tmp_path, old, edited(old, pools={"gpu-x4": None})), "--format", "markdown")
    assert result.exit_code == 1
    assert result.stdout.startswith("**The change fails: 2 errors, 2 warnings. Stranded: train, and 1 other kind of")
    assert "`expected-pool-removed`" in result.stdout


def test_a_pool_that_never_was_is_still_bad_input(diff):
    assert diff(fleet(workloads=TRAIN), workloads={"train": {"expect": ["nowhere"]}}).status == 2


def test_a_workload_removed_with_its_pool_is_a_warning(diff):
    answer = diff(fleet(workloads=TRAIN), pools={"gpu-x4": None}, workloads=None)
    assert (answer.status, answer.task("train")) == (0, (["gpu-x4"], []))
    assert answer.ids == ["pool-removed", "task-stranded", "task-stranded"]


def test_a_smaller_machine_strands_the_largest_task(diff):
    answer = diff(fleet(), pools={"cpu": {"machine": "n2-standard-8"}})
    assert "ran on cpu, and now has nowhere to run: on cpu, the pod asks for" in answer.message("task-stranded")
    assert diff(fleet(), pools={"cpu": {"machine": "n2-standard-32"}}).data["tasks"] == []


def test_tasks_of_the_new_side_are_placed_on_the_old(diff):
    pools = {"t4": {"machine": "n1-standard-8", "accelerator": "T4", "gpus": 1, "max": 2}}
    answer = diff(fleet(deploy="all"), pools=pools, flyte={"default_accelerator": "T4"})
    assert (answer.task("1 T4"), answer.task("1 GPU")) == (([], ["t4"]), (["gpu"], ["t4"]))
    assert answer.ids == []


def test_cpu_tasks_that_leave_the_fleet_are_not_stranded(diff):
    answer = diff(fleet(workloads={"etl": {"cpu": 2}}), pools={"cpu": None})
    assert (answer.status, [task["stranded"] for task in answer.data["tasks"]]) == (0, [False, False])


def test_the_new_sides_errors_show_and_the_old_sides_do_not(diff):
    broken = fleet(workloads={"train": {"gpus": 8}})
    assert diff(broken, pools={"cpu": {"max": 9}}).ids == ["workload-stranded"]
    assert diff(broken, workloads={"train": {"gpus": 4}}).status == 0


def test_only_the_checks_new_warnings_show(diff):
    assert "routing-is-preference" in diff(fleet(), cluster={"version": "1.33"}).ids
    assert diff(fleet(minor=33), pools={"cpu": {"max": 9}}).ids == []
