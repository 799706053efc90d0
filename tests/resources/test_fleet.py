"""The component's own behaviour: its arguments, its config and the order of its children."""

import gc
import json
import subprocess
import sys

import grimp
import pulumi
import pytest

import flyte_fleet
from flyte_fleet import Fleet, FleetError
from flyte_fleet.assessment import assess
from flyte_fleet.resources import packages
from flyte_fleet.spec.stack import load_stack, read_stack_source
from tests.support.engine import REPOSITORY
from tests.support.fake_cloud import RELEASE
from tests.support.mocked import Mocked, run_mocked
from tests.support.stacks import A100, CPU, stack
from tests.support.stand_in import SIGNATURE

PROVIDER = "pulumi:providers:kubernetes"


def as_config(data):
    return {f"flyte-fleet:{key}": value if isinstance(value, str) else json.dumps(value) for key, value in data.items()}


def test_each_export_exists_and_findings_need_no_pulumi():
    code = "import sys; from flyte_fleet import Finding, FleetError; sys.exit('pulumi' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert [getattr(flyte_fleet, name).__name__ for name in flyte_fleet.__all__] == flyte_fleet.__all__
    assert {"Fleet", "FleetArgs", "FleetError", "Finding", "PoolArgs"} <= set(flyte_fleet.__all__)
    assert not hasattr(flyte_fleet, "NodePools")


@pytest.mark.slow
def test_the_component_imports_neither_the_commands_nor_the_readers_of_a_live_install():
    graph = grimp.build_graph("flyte_fleet", cache_dir=None)

    for package in ("commands", "live"):
        assert not graph.chain_exists("flyte_fleet.resources", f"flyte_fleet.{package}", as_packages=True)


def test_the_programs_garbage_collector_is_left_alone(monkeypatch):
    calls = []
    for name in ("disable", "enable", "freeze", "unfreeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: calls.append(name))

    flyte_fleet.Fleet  # noqa: B018
    run_mocked(stack("gke"))

    assert calls == []


def test_the_config_can_be_edited_and_passed_back():
    def edited():
        args = Fleet.config()
        args["cluster"]["name"] = pulumi.Output.from_input("other")
        args["pools"]["more"] = {"machine": CPU["gke"], "max": 1}
        return args

    pools = run_mocked(edited, config=as_config(stack("gke"))).pools

    assert {name: pool.inputs["cluster"] for name, pool in pools.items()} == dict.fromkeys(
        ("cpu", "gpu", "more"), "other"
    )


def test_config_and_arguments_give_the_same_resources_and_the_component_has_no_inputs():
    def made(mocked):
        return {(each.type, each.name): each.inputs for each in mocked.resources}

    from_arguments = made(run_mocked(flyte_fleet.FleetArgs(**stack("gke"))))

    assert made(run_mocked(config=as_config(stack("gke")))) == from_arguments
    assert made(run_mocked(Fleet.config, config=as_config(stack("gke")))) == from_arguments
    assert from_arguments["flyte-fleet:index:Fleet", "fleet"] == {}


def test_what_may_be_secret_stays_so_when_no_file_says_which_part_is():
    flyte = {"secret_values": {"a": {"b": "hidden"}}, "values": {"c": {"d": "perhaps"}}}
    config = as_config(stack("gke", cluster={"context": "private"}, flyte=flyte))

    mocked = run_mocked(config=config, secret_keys=["flyte-fleet:flyte", "flyte-fleet:cluster"])

    values = mocked.one(RELEASE).raw_inputs["values"]
    secrets = (values["a"]["b"], values["c"]["d"], mocked.one(PROVIDER).raw_inputs["context"])
    assert [secret["value"] for secret in secrets] == ["hidden", "perhaps", "private"]
    assert SIGNATURE not in json.dumps(values["configuration"])


def test_a_warning_is_logged_until_it_is_accepted():
    warned = stack("gke", deploy="pools", cluster={"zones": None})
    (warning,) = run_mocked(warned).warnings
    finding_id = warning.partition("[")[2].partition("]")[0]

    assert "fix:" in warning
    assert run_mocked(warned | {"accept": [f"{finding_id}:gpu"]}).warnings == []


@pytest.mark.parametrize("given", [[], "pools", {"pools": {"a": object()}}, {"cluster": {"kind": b"gke"}}])
def test_arguments_of_any_shape_get_a_fleet_error(given):
    record = Mocked()
    with pytest.raises(FleetError):
        run_mocked(given, config=as_config(stack("gke")), record=record)

    assert record.resources == []


@pytest.mark.parametrize(("kind", "extra"), [("gke", "gcp"), ("eks", "aws"), ("aks", "azure")])
def test_a_missing_sdk_gets_the_line_that_installs_it(monkeypatch, kind, extra):
    monkeypatch.setattr(packages, "find_spec", lambda name: None)

    with pytest.raises(FleetError, match=rf"(?s)pip install pulumi-{extra}.*pip install '\.\[{extra}\]'"):
        run_mocked(stack(kind))
    assert len(run_mocked(stack(kind, deploy="none")).resources) == 1


def test_gke_gpu_pools_wait_for_the_on_demand_cpu_pools():
    pools = run_mocked(stack("gke", pools={"a-spot": {"machine": CPU["gke"], "max": 1, "spot": True}})).pools

    waits = {name: sorted(urn.split("::")[3] for urn in pool.request.dependencies) for name, pool in pools.items()}
    claim = ["fleet/claim", "fleet/claim-check"]
    assert waits == {"a-spot": claim, "cpu": claim, "gpu": ["fleet-cpu", *claim]}


def test_an_existing_pool_and_autopilot_get_no_pool_resource():
    beside = run_mocked(stack("eks", pools={"cpu": {"existing": "workers"}}))
    pools = {"cpu": None, "gpu": {"machine": None, "max": None, "accelerator": "L4"}}
    autopilot = run_mocked(stack("gke", cluster={"kind": "gke-autopilot", "zones": None}, pools=pools))

    assert list(beside.pools) == list(beside.fleet.pools) == ["gpu"]
    assert autopilot.pools == autopilot.fleet.pools == {}
    assert autopilot.one(RELEASE).inputs["name"] == "flyte-binary"


def test_eks_zones_keep_a_subnet_of_unknown_zone_and_refuse_to_keep_none():
    def subnets(*ids):
        return run_mocked(stack("eks", cluster={"subnets": list(ids), "zones": ["us-east-1a"]})).pools["gpu"].inputs

    assert subnets("subnet-a", "subnet-b", "subnet-0123")["subnetIds"] == ["subnet-0123", "subnet-a"]
    with pytest.raises(FleetError, match=r"no subnet of the pool \w+ is in us-east-1a"):
        subnets("subnet-b")


def test_eks_refuses_a_profile_that_bottlerocket_would_turn_into_a_whole_card():
    with pytest.raises(FleetError, match=r"4g\.20gb"):
        run_mocked(stack("eks", pools={"mig": {"machine": A100["eks"], "max": 1, "partition": "4g.20gb"}}))


@pytest.mark.parametrize("path", sorted((REPOSITORY / "stacks").glob("Pulumi.*.yaml")), ids=lambda path: path.name)
def test_every_shipped_stack_registers_its_pools(monkeypatch, path):
    monkeypatch.chdir(REPOSITORY)
    plan = assess(load_stack(path)).plan
    deploys = plan.declaration.spec.deploy != "none"

    mocked = run_mocked(read_stack_source(path).data)

    groups, node_pools = (
        [pool.name for pool in pools if deploys] for pools in (plan.created_pools, plan.karpenter_pools)
    )
    assert sorted(mocked.pools) == groups
    assert list(mocked.fleet.pools) == sorted(groups + node_pools)


def test_secret_values_that_arrive_as_one_output_are_checked_once_known():
    def args():
        secrets = pulumi.Output.secret({"configuration": {"externalConfigMap": "mine"}})
        return stack("gke", flyte={"secret_values": secrets})

    with pytest.raises(FleetError, match="renders no config"):
        run_mocked(args)
