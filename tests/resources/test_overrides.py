from importlib import import_module

import pulumi
import pytest

from flyte_fleet import FleetError
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.overrides import fold
from flyte_fleet.documents.document import Document, nested
from flyte_fleet.resources.overrides import override_faults
from tests.support.mocked import Mocked, run_mocked
from tests.support.stacks import KINDS, stack
from tests.support.stand_in import SIGNATURE


def gpu_pool(kind, overrides):
    return run_mocked(lambda: stack(kind, pools={"gpu": {"overrides": overrides()}})).pools["gpu"]


@pytest.mark.parametrize(
    "overrides",
    [
        {"node_config": {"shielded_instance_config": {"enable_secure_boot": False}, "metadata": {"a_b": 1}}},
        {"nodeConfig": {"shieldedInstanceConfig": {"enableSecureBoot": False}, "metadata": {"a_b": "1"}}},
    ],
)
def test_overrides_merge_deeply_in_either_spelling(overrides):
    plain, pool = gpu_pool("gke", dict).inputs, gpu_pool("gke", lambda: overrides).inputs

    assert pool["nodeConfig"] == plain["nodeConfig"] | {
        "shieldedInstanceConfig": {"enableSecureBoot": False, "enableIntegrityMonitoring": True},
        "metadata": {"disable-legacy-endpoints": "true", "a_b": "1"},
    }
    assert pool["name"] == "gpu-hfater"


def test_null_takes_a_default_away():
    pool = gpu_pool("gke", lambda: {"node_config": {"workload_metadata_config": None}})

    assert "workloadMetadataConfig" not in pool.inputs["nodeConfig"]


def test_tags_join_the_autoscalers_and_odd_spellings_are_found():
    pool = gpu_pool(
        "aks", lambda: {"tags": {"cost_center": 42}, "enableFIPS": True, "upgrade_settings": {"maxSurge": 2}}
    )

    assert pool.inputs["tags"] == gpu_pool("aks", dict).inputs["tags"] | {"cost_center": "42"}
    assert (pool.inputs["enableFIPS"], pool.inputs["upgradeSettings"]) == (True, {"maxSurge": "2"})


def test_an_output_may_be_a_value_or_a_whole_block():
    def as_outputs():
        management = pulumi.Output.from_input({"autoRepair": False})
        return {"management": management, "node_config": {"boot_disk_kms_key": pulumi.Output.secret("key")}}

    pool = gpu_pool("gke", as_outputs)

    assert pool.inputs["management"] == {"autoRepair": False, "autoUpgrade": True}
    assert SIGNATURE in pool.raw_inputs["nodeConfig"]["bootDiskKmsKey"]
    assert pool.raw_inputs["name"] == gpu_pool("gke", lambda: {"nodeConfig": {"bootDiskKmsKey": "key"}}).inputs["name"]


def test_an_unknown_argument_inside_an_output_is_not_dropped():
    with pytest.raises(FleetError, match="has no argument 'autoRepiar'"):
        gpu_pool("gke", lambda: {"management": pulumi.Output.from_input({"autoRepiar": False})})


@pytest.mark.parametrize(
    ("kind", "overrides", "key", "words"),
    [
        ("gke", {"node_config": {"gvnik": {"enabled": True}}}, "node_config.gvnik", "Did you mean gvnic?"),
        ("gke", {"node_config": {"gvnic": {}}}, "node_config.gvnic", "also needs enabled"),
        ("gke", {"node_config": {"gvnic": True}}, "node_config.gvnic", "takes a map"),
        ("gke", {"node_config": {"tags": "web"}}, "node_config.tags", "takes a list"),
        ("gke", {"node_config": {"secondary_boot_disks": [{"disk_image": "a", "x": 1}]}}, "disks[0].x", "no argument"),
        ("gke", {"nodeConfig": {"machineType": "e2-micro"}}, "nodeConfig.machineType", "set `machine` instead"),
        ("gke", {"node_config": None}, "node_config", "must be a map"),
        ("eks", {"update_config": {"max_unavailable": "many"}}, "max_unavailable", "a whole number"),
        ("eks", {"version": 1.3}, "version", "in quotes"),
        ("eks", {"launchTemplate": {"id": "lt-1"}}, "launchTemplate", "own launch template"),
        ("aks", {"max_pods": 30, "maxPods": 40}, "overrides.", "another spelling"),
        ("aks", {"tags": {"k8s.io_cluster-autoscaler_node-template_label_a": "b"}}, "label_a", "autoscaler"),
    ],
)
def test_a_faulty_override_registers_nothing(kind, overrides, key, words):
    record = Mocked()
    with pytest.raises(FleetError, match=words) as caught:
        run_mocked(stack(kind, pools={"gpu": {"overrides": overrides}}), record=record)

    assert key in caught.value.findings[0].where.key
    assert record.resources == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_refused_argument_is_one_that_the_sdk_has(kind):
    args_class = type(run_mocked(stack(kind)).fleet.pools["gpu"])
    args_class = getattr(import_module(args_class.__module__), f"{args_class.__name__}Args")
    for path in PLATFORMS[kind].overrides.refused:
        overrides = nested(tuple(path.split(".")), None)
        assert override_faults(args_class, overrides, Document({}), ()) == []
        assert len(list(PLATFORMS[kind].overrides.problems(nested(tuple(map(fold, path.split("."))), 1)))) == 1
