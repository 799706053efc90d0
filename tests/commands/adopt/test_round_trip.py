"""What `render` writes has no drift, and `import` makes the same fleet of it."""

import json
import os
import random

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.placement.placer import Placer
from flyte_fleet.spec.stack import load_stack
from tests.commands.adopt.support import run
from tests.support.fleets import KINDS, fleet, random_fleet, random_task, write_stack

SEEDS = int(os.environ.get("FLEET_SEEDS", "3"))


def round_trip(folder, data):
    stack = write_stack(folder, data)
    assert run("render", stack, "--out", folder).exit_code == 0
    plain, live = (
        json.loads(run("check", stack, *options, "--format", "json").stdout)
        for options in ((), ("--nodes", folder / "nodes.yaml"))
    )
    live["findings"] = [one for one in live["findings"] if "Autopilot makes a node" not in one["message"]]
    assert live == plain
    result = run("import", "--nodes", folder / "nodes.yaml", "--values", folder / "values.yaml")
    assert result.exit_code == 0, result.stderr
    (folder / "imported.yaml").write_text(result.stdout)
    return assess(load_stack(stack)), assess(load_stack(folder / "imported.yaml"))


def assert_placed_alike(original, copy, seed):
    before, after = Placer(original.plan.installation), Placer(copy.plan.installation)
    rng = random.Random(seed)
    for task in [row.task for row in original.placements] + [random_task(rng, original) for _ in range(40)]:
        assert after.place(task).eligible == before.place(task).eligible, task


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("minor", [34, 36])
@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_an_imported_fleet_places_each_task_as_the_original(tmp_path, kind, major, minor, seed):
    data = random_fleet(f"{seed} {minor}", kind, major, minor=minor)
    for pool in data["pools"].values():
        pool.pop("small_tasks", None)
    original, copy = round_trip(tmp_path, data)
    assert [one for one in copy.findings if one.severity == "error" or one.id == "existing-pool-weaker"] == []
    assert (copy.plan.declaration.flyte_version.major, copy.plan.declaration.kubernetes_minor) == (major, minor)
    assert [pool.traits.assured for pool in copy.plan.pools] == [pool.traits.assured for pool in original.plan.pools]
    assert_placed_alike(original, copy, seed)


def test_a_shape_the_clouds_model_label_and_the_users_limits_survive(tmp_path):
    pools = {
        "new": {"machine": "z9-standard-12", "max": 2, "shape": {"cpu": 12, "memory": "48Gi"}},
        "l4": {"machine": "g2-standard-8", "max": 2},
        "mig": {"machine": "a2-highgpu-1g", "max": 2, "partition": "2g.10gb"},
    }
    limits = {"configuration": {"inline": {"task_resources": {"limits": {"cpu": 6}}}}}
    cluster = {"accelerator_label": "cloud.google.com/gke-accelerator"}
    data = fleet(pools=pools, cluster=cluster, flyte={"default_accelerator": "L4", "values": limits})
    original, copy = round_trip(tmp_path, data)
    assert copy.plan.overlay == original.plan.overlay
    assert_placed_alike(original, copy, 0)


@pytest.mark.parametrize("major", [1, 2])
def test_autopilot_pools_come_back(tmp_path, major):
    pools = {
        "cpu": {},
        "l4": {"accelerator": "L4"},
        "t4": {"accelerator": "T4", "gpus": 2, "spot": True},
        "big": {"accelerator": "H100", "opt_in": True},
    }
    original, copy = round_trip(
        tmp_path, fleet("gke-autopilot", major, pools=pools, flyte={"default_accelerator": "L4"})
    )
    assert copy.plan.manifests == original.plan.manifests
