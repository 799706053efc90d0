"""The arguments for `fabric`, `flex_start`, `local_ssd` and `fast_pull`, against GKE's and AKS's API models."""

from copy import deepcopy

import pytest
from azure.mgmt.containerservice.models import OSDiskType

from tests.foundation.support import foundation_stack, provider_config
from tests.resources.test_api_models import azure_pool, gke_request
from tests.support.mocked import run_mocked
from tests.support.stacks import stack

pytestmark = pytest.mark.slow

RDMA = {"machine": "a3-ultragpu-8g", "zones": ["us-central1-a"], "max": 2, "fabric": True, "opt_in": True}
GKE_POOLS = {
    "spot": RDMA | {"spot": True},
    "held": RDMA | {"reservation": "held", "local_ssd": True},
    "flex": RDMA | {"flex_start": True},
    "short": RDMA | {"flex_start": True, "overrides": {"node_config": {"max_run_duration": "3600s"}}},
    "fast": {"machine": "g2-standard-24", "max": 2, "local_ssd": True, "fast_pull": True},
}


def with_api_names(inputs):
    inputs = deepcopy(inputs)
    if strategy := inputs["nodeConfig"].pop("gpudirectStrategy", None):
        inputs["nodeConfig"]["gpuDirectConfig"] = {"gpuDirectStrategy": strategy}
    return inputs


def test_gke():
    registered = run_mocked(stack("gke", deploy="pools", pools=GKE_POOLS)).pools
    pools = {name: gke_request(with_api_names(pool.inputs)) for name, pool in registered.items()}

    for name in ("spot", "held", "flex"):
        assert pools[name].network_config.accelerator_network_profile == "auto"
        assert pools[name].config.gpu_direct_config.gpu_direct_strategy.name == "RDMA"
        assert pools[name].config.gvnic.enabled
        assert pools[name].config.labels["cloud.google.com/gke-networking-dra-driver"] == "true"
    assert [name for name, pool in pools.items() if pool.placement_policy.type_.name == "COMPACT"] == ["spot"]
    flex = pools["flex"]
    assert (flex.config.flex_start, flex.management.auto_repair, flex.initial_node_count) == (True, False, 0)
    assert flex.config.reservation_affinity.consume_reservation_type.name == "NO_RESERVATION"
    assert (flex.autoscaling.location_policy.name, "upgrade_settings" in flex) == ("ANY", False)
    assert [pools[name].config.max_run_duration.total_seconds() for name in ("flex", "short")] == [604_800, 3600]
    ssds = {name: pool.config.ephemeral_storage_local_ssd_config.local_ssd_count for name, pool in pools.items()}
    assert {name: count for name, count in ssds.items() if count} == {"held": 32, "fast": 2}
    assert "nodeConfig.ephemeralStorageLocalSsdConfig" not in registered["fast"].request.ignoreChanges
    assert [name for name, pool in pools.items() if pool.config.gcfs_config.enabled] == ["fast"]


def test_aks():
    h100 = {"machine": "Standard_ND96isr_H100_v5", "max": 2, "fabric": True, "local_ssd": True}
    pools = run_mocked(stack("aks", deploy="pools", pools={"h100": h100})).pools
    pool = azure_pool(pools["h100"].inputs)

    assert pool.os_disk_type is OSDiskType.EPHEMERAL
    assert pool.os_disk_size_gb == 1023
    assert pool.tags["k8s.io_cluster-autoscaler_node-template_resources_rdma_ib"] == "8"
    assert "osDiskType" not in pools["gpu"].inputs


@pytest.mark.parametrize("streams", [False, True])
def test_a_foundation_enables_image_streaming_only_for_a_pool_that_uses_it(streams):
    data = foundation_stack("gke")
    data["pools"]["gpu"]["fast_pull"] = streams
    named = {each.inputs.get("service") or each.inputs.get("role") for each in mocked(data).resources}
    needed = {"containerfilesystem.googleapis.com", "roles/serviceusage.serviceUsageConsumer"}
    assert named & needed == (needed if streams else set())


def test_a_foundations_pools_get_new_names_in_another_project():
    old, new = (mocked(foundation_stack("gke"), project).pools["cpu"].inputs["name"] for project in ("one", "two"))
    assert old != new


def mocked(data, project="acme-ml"):
    return run_mocked(data, provider_config("gke") | {"gcp:project": project})
