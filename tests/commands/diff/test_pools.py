import random

import pytest

from tests.commands.diff.support import command, edited, files, run
from tests.support.fleets import KINDS, MACHINES, ZONES, assessed, fleet, random_fleet

PROTECTED = edited(fleet(), pools={"gpu": {"protect": True}})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("edit", "action", "cause", "ids"),
    [
        ({"max": 9}, "updated", ["max"], []),
        ({"labels": {"a": "b"}}, "updated", ["labels"], []),
        ({"taints": ["a=b:PreferNoSchedule"]}, "updated", ["taints"], []),
        ({"taints": ["a=b:NoSchedule"]}, "updated", ["taints"], ["new-taint"]),
        ({"taints": ["a=b:NoExecute"]}, "replaced", ["taints"], ["pool-replaced", "new-taint"]),
        ({"disk_gb": 300, "max": 9}, "replaced", ["disk_gb"], ["pool-replaced"]),
    ],
)
def test_an_edit_touches_its_own_pool_and_names_its_cause(diff, kind, edit, action, cause, ids):
    answer = diff(fleet(kind, deploy="all"), pools={"gpu": edit})
    assert (answer.status, answer.data["pools"], answer.data["causes"]) == (0, {"gpu": action}, {"gpu": cause})
    assert answer.ids == ids + ["autoscaler-remembers-nodes"] * (kind == "eks" and "labels" in edit)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_pools_and_keys_changes_nothing(tmp_path, kind, seed):
    def shuffled(data):
        if not isinstance(data, dict):
            return data
        return {key: shuffled(data[key]) for key in rng.sample(list(data), len(data))}

    rng, old = random.Random(seed), random_fleet(seed, kind, 1 + seed % 2)
    result = command(*files(tmp_path, old, shuffled(old)))
    assert (result.exit_code, result.stdout) == (0, "Nothing changes for pools, tasks or Flyte's server.\n")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_undoing_any_change_mirrors_it(tmp_path, seed):
    rng = random.Random(seed)
    old, new = files(tmp_path, *(random_fleet(rng.random(), rng.choice(KINDS), rng.choice((1, 2))) for _ in "ab"))
    there, back, opposite = run(old, new).data, run(new, old).data, {"added": "removed", "removed": "added"}
    assert {name: opposite.get(action, action) for name, action in there["pools"].items()} == back["pools"] != {}
    assert there["restarts_flyte"] == back["restarts_flyte"]


def test_a_new_pool_warns_of_a_taint_that_no_pool_had(diff):
    tainted = {"machine": MACHINES["gke"][0], "max": 4, "taints": ["team=ml:NoSchedule"]}
    answer = diff(fleet(deploy="all"), pools={"next": tainted})
    assert (answer.status, answer.ids) == (0, ["new-taint"])
    assert "team=ml:NoSchedule. A pod that is already Pending" in answer.message("new-taint")
    assert diff(edited(fleet(), pools={"first": tainted}), pools={"next": tainted}).ids == []


def test_writing_out_a_default_changes_no_pool(diff):
    assert diff(fleet(), pools={"cpu": {"disk_gb": 100, "min": 0, "spot": False}}).data["pools"] == {}


@pytest.mark.parametrize(
    "edit", [None, {"disk_gb": 300}, {"disk_gb": 300, "protect": False}, {"existing": "x", "protect": None}]
)
def test_the_old_stacks_protect_decides(diff, edit):
    answer = diff(PROTECTED, pools={"gpu": edit})
    assert (answer.status, answer.ids[0]) == (1, "protected-pool")


def test_protect_lets_the_rest_through(diff):
    assert diff(PROTECTED, pools={"gpu": {"max": 1}}).status == 0
    assert diff(fleet(), pools={"gpu": {"protect": True, "disk_gb": 300}}).status == 0
    lifted = diff(PROTECTED, pools={"gpu": {"protect": None}})
    assert (lifted.status, lifted.data["pools"], lifted.ids) == (0, {}, ["protection-removed"])


def test_draining_and_then_removing_a_pool(diff):
    both = edited(fleet(), pools={"next": {"machine": MACHINES["gke"][0], "max": 4}})
    assert diff(both, pools={"cpu": None}).ids == ["pool-removed"]
    draining = diff(both, pools={"cpu": {"draining": True}})
    assert (draining.ids, draining.data["restarts_flyte"]) == (["pool-draining"], False)
    assert draining.task("no GPU") == (["cpu", "next"], ["next"])
    removed = diff(edited(both, pools={"cpu": {"draining": True}}), pools={"cpu": None})
    assert (removed.ids, removed.data["pools"], removed.data["tasks"]) == (
        ["drained-pool-removed"],
        {"cpu": "removed"},
        [],
    )


def test_a_zone_that_gke_drops_is_announced(diff):
    assert "in us-central1-c," in diff(fleet(), pools={"gpu": {"zones": ["us-central1-a"]}}).message("zone-removed")
    assert "zone-removed" not in diff(fleet(), cluster={"zones": ZONES["gke"]}).ids


def test_protect_covers_a_dropped_zone_which_the_engine_would_let_through(diff):
    assert "would lose its nodes" in diff(PROTECTED, cluster={"zones": ["us-central1-a"]}).message("protected-pool")


def test_a_pool_that_turns_existing_and_back(diff):
    theirs = edited(fleet(), pools={"cpu": {"existing": "theirs"}})
    there, back = diff(fleet(), pools={"cpu": {"existing": "theirs"}}), diff(theirs, pools={"cpu": {"existing": None}})
    assert (there.data["pools"], back.data["pools"]) == ({"cpu": "removed"}, {"cpu": "added"})
    assert "pool-turns-existing" in there.ids
    assert "pool-turns-managed" in back.ids
    assert diff(theirs, pools={"cpu": {"machine": "n2-standard-32"}}).data["pools"] == {}
    assert diff(theirs, pools={"cpu": None}).data["pools"] == {}


def test_autopilots_pools_have_no_nodes_to_lose(diff):
    old = fleet("gke-autopilot", pools={"l4": {"accelerator": "L4"}, "t4": {"accelerator": "T4"}})
    old["flyte"]["default_accelerator"] = "L4"
    answer = diff(old, pools={"t4": None, "l4": {"gpus": 2}})
    assert answer.data["pools"] == {"l4": "updated", "t4": "removed"}
    assert set(answer.ids) == {"task-stranded", "pool-name-lost"}
    assert answer.data["gpus"]["T4"] == {"before": None, "after": 0}


def test_gpus_are_whole_cards_at_each_pools_max(diff):
    sliced = {"machine": "a2-highgpu-2g", "max": 3, "partition": "1g.5gb"}
    answer = diff(fleet(), pools={"gpu-x4": {"max": 1}, "mig": sliced}, flyte={"default_accelerator": "L4"})
    assert answer.data["gpus"] == {"A100": {"before": 0, "after": 6}, "L4": {"before": 20, "after": 8}}


def test_a_secret_that_may_replace_a_pool_is_a_warning_and_is_never_printed(tmp_path):
    old = edited(PROTECTED, cluster={"node_identity": {"secure": "v1:first"}})
    assert run(*files(tmp_path, old, old)).data["pools"] == {}
    paths = files(tmp_path, old, edited(old, cluster={"node_identity": {"secure": "v1:second"}}))
    assert (run(*paths).status, run(*paths).ids) == (0, ["pool-replaced"] * 3)
    assert "if the secret's plain value has changed" in command(*paths).stdout
    assert not any("v1:" in command(*paths, "--format", form).stdout for form in ("text", "json", "markdown"))


def test_accept_covers_the_diffs_warnings_and_the_check_does_not_call_it_unused(diff):
    taint = {"taints": ["a=b:NoSchedule"]}
    answer = diff(fleet(deploy="all"), pools={"gpu": taint, "cpu": taint}, accept=["new-taint:gpu"])
    assert [found["pool"] for found in answer.data["findings"]] == ["cpu"]
    assert [found["pool"] for found in answer.data["accepted"]] == ["gpu"]
    assert not assessed(fleet(accept=["new-taint:gpu"])).findings
    assert diff(fleet(), accept=["protected-pool"]).status == 2
