"""A provisioner that the package has never seen, written in this one file, works with every command."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from flyte_fleet import keys
from flyte_fleet.commands.main import app
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan import provisioners
from flyte_fleet.plan.pools import build_pool, fleet_labels_and_taints, node_size
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.spec.pool_rules import check_sizes, refuse_keys
from tests.commands.diff.support import edited, files, run
from tests.support.fleets import assessed, write_stack
from tests.support.stacks import stack

ON_RACKS = {"example.com/rack": "true"}


class RackProvisioner(Provisioner):
    """A controller in the cluster starts nodes for each Rack object."""

    name = "rack"

    def serves(self, pool, platform):
        return pool.labels.items() >= ON_RACKS.items()

    def check(self, entry):
        check_sizes(entry)
        refuse_keys(entry, ["spot"], "on a rack")

    def plan(self, name, declaration):
        labels, taints = fleet_labels_and_taints(name, declaration)
        size = node_size(declaration.hardware[name], labels, taints, declaration)
        return build_pool(name, declaration, [size], {keys.POOL: name}, labels, taints)

    def manifests(self, pool, declaration):
        spec = {"limit": pool.spec.max}
        return ({"apiVersion": "example.com/v1", "kind": "Rack", "metadata": {"name": pool.name}, "spec": spec},)

    def advise(self, pools, declaration):
        for pool in (pool for pool in pools if pool.spec.disk_gb):
            yield finding("key-does-nothing", "a rack has no disk", "Remove disk_gb.", pool.traits.where, pool.name)

    def replacing_fields(self, pool, declaration):
        return {"labels": dict(pool.spec.labels)}

    def updating_fields(self, pool, declaration):
        return {"max": pool.spec.max, "machine": pool.hardware.machine.name}


@pytest.fixture(autouse=True)
def registered():
    provisioners.PROVISIONERS.insert(0, RackProvisioner())
    yield
    del provisioners.PROVISIONERS[0]


# Without Cluster Autoscaler an EKS node group cannot start from zero nodes. A rack can.
GROUPS = stack("eks", deploy="pools", cluster={"autoscaler": None}, pools={"cpu": {"max": 1}})
MIXED = edited(GROUPS, pools={"gpu": {"labels": ON_RACKS}})


def command(name, folder, data, *options):
    arguments = [name, str(write_stack(folder, data)), "--format", "json", *map(str, options)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def ids(report):
    return [found["id"] for found in report["findings"]]


def test_check_proves_its_pools_with_its_own_nodes_at_zero(tmp_path):
    assert "pool-cannot-wake" in ids(command("check", tmp_path, GROUPS)[1])
    status, report = command("check", tmp_path, MIXED)
    assert (status, "pool-cannot-wake" in ids(report)) == (0, False)
    assert {row["task"]: row["pools"] for row in assessed(MIXED).placement_data()}["1 L4"] == ["gpu"]


def test_check_reports_its_errors_and_its_advice(tmp_path):
    status, report = command("check", tmp_path, edited(MIXED, pools={"gpu": {"spot": True}}))
    assert (status, [found["message"] for found in report["findings"]]) == (2, ["spot does nothing on a rack"])
    assert "key-does-nothing" in ids(command("check", tmp_path, edited(MIXED, pools={"gpu": {"disk_gb": 50}}))[1])


def test_the_proof_catches_its_mistakes(tmp_path, monkeypatch):
    def without_taints(self, name, declaration):
        labels, _ = fleet_labels_and_taints(name, declaration)
        size = node_size(declaration.hardware[name], labels, (), declaration)
        return build_pool(name, declaration, [size], {keys.POOL: name}, labels, ())

    monkeypatch.setattr(RackProvisioner, "plan", without_taints)
    assert "foreign-pod-on-pool" in ids(command("check", tmp_path, MIXED)[1])


def test_render_writes_its_manifests_and_pulumi_creates_no_node_group_for_it(tmp_path):
    assert command("render", tmp_path, MIXED, "--out", tmp_path / "out")[0] == 0
    manifests = yaml.safe_load_all((tmp_path / "out" / "manifests.yaml").read_text())
    racks = [(one["metadata"]["name"], one["spec"]) for one in manifests if one["kind"] == "Rack"]
    assert racks == [("gpu", {"limit": 8})]
    assert [pool.name for pool in assessed(MIXED).plan.created_pools] == ["cpu"]


@pytest.mark.parametrize(
    ("old", "edit", "action", "cause"),
    [
        # For a node group, the first would be a replacement and the second an update.
        (MIXED, {"machine": "g6.4xlarge"}, "updated", "machine"),
        (MIXED, {"labels": {"team": "a"}}, "replaced", "labels"),
        (GROUPS, {"labels": ON_RACKS}, "replaced", "provisioner"),
    ],
)
def test_diff_asks_it_what_an_edit_does(tmp_path, old, edit, action, cause):
    answer = run(*files(tmp_path, old, edited(old, pools={"gpu": edit})))
    assert (answer.data["pools"], answer.data["causes"]) == ({"gpu": action}, {"gpu": [cause]})
