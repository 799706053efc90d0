"""Local SSDs, and the check's warnings about what a cloud does with a pool."""

import pytest

from flyte_fleet.kube.quantity import GIB
from flyte_fleet.kube.resources import EPHEMERAL_STORAGE
from tests.support.fleets import MACHINES, ZONES, assessed, fleet


def ids(kind, **pools):
    data = fleet(kind, pools={name: {"max": 2} | pool for name, pool in pools.items()})
    return [found.id for found in assessed(data).findings]


def ssds(name, count):
    return {"overrides": {"node_config": {name: {"local_ssd_count": count}}}}


@pytest.mark.parametrize(
    ("pool", "asked", "fits"),
    [
        ({"machine": "a3-highgpu-8g"}, "5000Gi", True),
        ({"machine": "a3-highgpu-8g"}, "5400Gi", False),
        ({"machine": "a3-highgpu-8g-nolssd"}, "1000Gi", False),
        ({"machine": "a3-highgpu-8g", **ssds("local_nvme_ssd_block_config", 16)}, "1000Gi", False),
        ({"machine": "c3-standard-4-lssd", "disk_gb": 2000}, "600Gi", False),
        ({"machine": "c3-standard-4-lssd"}, "270Gi", True),
        ({"machine": "g2-standard-8"}, "250Gi", False),
        ({"machine": "g2-standard-8", **ssds("ephemeral_storage_local_ssd_config", 1)}, "250Gi", True),
        ({"machine": "n2-standard-8", **ssds("ephemeralStorageConfig", "2")}, "550Gi", True),
    ],
)
def test_ephemeral_storage_is_on_the_local_ssds(pool, asked, fits):
    task = {"gpus": int(pool["machine"][0] in "ag"), "ephemeral_storage": asked}
    findings = assessed(fleet(pools={"p": {"max": 2} | pool}, workloads={"w": task})).findings
    assert ("workload-stranded" not in [found.id for found in findings]) == fits


# Google's measurements on Container-Optimized OS, in KiB, from Cluster Autoscaler's gce/reserved.go.
@pytest.mark.parametrize(("count", "overhead"), [(1, 7289472), (4, 26332924), (8, 51556096), (24, 78686620)])
def test_the_file_system_takes_what_google_measured(count, overhead):
    pool = {"machine": "n2-standard-8", "max": 2, **ssds("ephemeral_storage_local_ssd_config", count)}
    capacity = assessed(fleet(pools={"p": pool})).plan.pools[0].nodes[0].capacity[EPHEMERAL_STORAGE]
    assert 0 <= count * 375 * GIB - overhead * 1024 - capacity < GIB / 4


def test_an_aks_spot_pool_declares_the_clouds_marks_and_its_room():
    plan = assessed(fleet("aks", pools={"p": {"machine": MACHINES["aks"][1], "max": 2, "spot": True}})).plan
    (pool,), key = plan.pools, "kubernetes.azure.com/scalesetpriority"
    assert pool.labels[key] == "spot"
    for taints in (pool.taints, pool.nodes[0].taints):
        assert list(map(str, taints)).count(f"{key}=spot:NoSchedule") == 1
    assert pool.autoscaler_tags["k8s.io_cluster-autoscaler_node-template_resources_cpu"] == "7820m"
    assert plan.installation.nodes_at_zero["p"][0].allocatable == pool.nodes[0].allocatable


def test_an_arm_cpu_pool_warns_only_beside_x86():
    arm = {"machine": "m7g.2xlarge"}
    assert "mixed-architectures" in ids("eks", cpu=arm, gpu={"machine": "g6.2xlarge"})
    assert "mixed-architectures" not in ids("eks", cpu=arm, gpu={"machine": "g5g.xlarge"})
    assert "mixed-architectures" not in ids("eks", cpu=arm | {"opt_in": True}, gpu={"machine": "g6.2xlarge"})


@pytest.mark.parametrize(("kind", "warns"), [("gke", True), ("eks", True), ("aks", False)])
def test_a_reservation_is_in_one_zone(kind, warns):
    pool = {"machine": MACHINES[kind][1], "reservation": "held"}
    assert ("reservation-spans-zones" in ids(kind, gpu=pool | {"zones": ZONES[kind][:2]})) == warns
    assert "reservation-spans-zones" not in ids(kind, gpu=pool | {"zones": ZONES[kind][:1]})


@pytest.mark.parametrize(("size", "warns"), [("NC6s_v3", True), ("NC24rs_v3", True), ("NC4as_T4_v3", False)])
def test_a_retired_size_warns(size, warns):
    assert ("retired-machine" in ids("aks", gpu={"machine": f"Standard_{size}"})) == warns
