import pytest

from tests.commands.diff.support import command, edited, files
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
    assert answer.task("4 GPUs") == (["gpu-x4"], [])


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


def limits(**amounts):
    return {"values": {"configuration": {"inline": {"task_resources": {"limits": amounts}}}}}


def test_draining_the_only_high_memory_pool_strands_by_memory_alone(diff):
    pools = {"cpu": {"machine": "n2-highcpu-32", "max": 2}, "mem": {"machine": "n2-highmem-16", "max": 2}}
    answer = diff(fleet(pools=pools), pools={"mem": {"draining": True}})
    assert answer.task("no GPU, 114Gi") == (["mem"], [])
    assert "tasks that name mem wait" in answer.message("pool-draining")


def test_a_lower_limit_strands_also_where_the_old_stack_had_that_warning(diff):
    answer = diff(fleet(flyte=limits(gpu=2)), flyte=limits(gpu=1))
    assert "ran on gpu-x4, and now has nowhere to run. Flyte fails it" in answer.message("task-stranded")
    assert "only 1" in answer.message("user-limit")


def test_a_limit_above_every_node_still_rejects_a_larger_limit(diff):
    answer = diff(fleet(flyte=limits(memory="900Gi")), flyte=limits(memory="800Gi"))
    assert "memory limit 900Gi" in answer.message("task-stranded")


def test_a_lost_label_strands_the_tasks_that_no_other_pool_takes(diff):
    labelled = fleet()["pools"]["gpu"] | {"labels": {"team": "ml", "site": "a"}}
    old = edited(fleet(), pools={"gpu": labelled})
    assert diff(old, pools={"gpu": {"labels": {"team": None}}}).task("1 GPU, selects team=ml") == (["gpu"], [])
    kept = diff(edited(old, pools={"twin": labelled}), pools={"gpu": {"labels": None}})
    assert [task["task"] for task in kept.data["tasks"]] == ["1 GPU, names gpu, selects team=ml"]


def test_a_renamed_pool_fails_the_tasks_that_name_it(diff):
    old = fleet("gke-autopilot", pools={"l4": {"accelerator": "L4"}})
    answer = diff(old, pools={"l4": None, "gpu": {"accelerator": "L4"}})
    assert "tasks that name l4 fail" in answer.message("pool-name-lost")


def fix_of(answer, finding_id):
    return next(found["fix"] for found in answer.data["findings"] if found["id"] == finding_id)


def test_the_safe_order_is_worked_out_where_the_release_is_the_users(diff):
    plain, tainted = fleet(), edited(fleet(), pools={"cpu": {"taints": ["a=b:NoSchedule"]}})
    gained = diff(plain, pools=tainted["pools"])
    assert fix_of(gained, "tasks-wait-for-release").startswith("First give Helm")
    swapped = diff(tainted, pools={"cpu": {"taints": ["c=d:NoSchedule"]}})
    assert fix_of(swapped, "tasks-wait-for-release").startswith("The other order stops tasks too")
    assert "tasks-wait-for-release" not in diff(tainted, pools={"cpu": {"taints": None}}).ids
    assert "tasks-wait-for-release" not in diff(fleet(deploy="all"), pools=tainted["pools"]).ids


def test_tasks_that_move_to_arm_get_one_warning(diff):
    arm = {"cpu": {"machine": "t2a-standard-16"}}
    beside_gpus = diff(fleet(), pools=arm)
    assert "every task without GPUs runs on Arm" in beside_gpus.message("mixed-architectures")
    assert "tasks-move-to-arm" not in beside_gpus.ids
    alone = diff(fleet(pools={"cpu": fleet()["pools"]["cpu"]}), pools=arm)
    assert "now runs only on Arm nodes, in cpu" in alone.message("tasks-move-to-arm")
