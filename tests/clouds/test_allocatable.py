import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from tests.clouds.support import CLOUDS as BY_CLOUD

CLOUDS = ("gcp", "aws", "azure")
KIB = 1024

# Running nodes, from github.com/2i2c-org/infrastructure at 9ad7cd0fc (BSD-3-Clause): the lowest figures in
# instance_capacities.yaml. Memory is in GiB. The reserve shows that one AKS node ran 1.29, with 110 pods.
REAL_NODES = [
    # cloud, machine, allocatable CPU, memory capacity, allocatable memory
    ("gcp", "n1-standard-2", 1930, 7.272, 5.479),
    ("gcp", "n1-standard-8", 7910, 29.384, 25.885),
    ("gcp", "n1-standard-64", 63770, 235.947, 224.448),
    ("gcp", "n2-highmem-2", 1930, 15.627, 12.968),
    ("gcp", "n2-highmem-4", 3920, 31.353, 27.734),
    ("gcp", "n2-highmem-16", 15890, 125.804, 116.545),
    ("gcp", "n2-highmem-32", 31850, 251.897, 240.079),
    ("aws", "m5.large", 1930, 7.461, 6.803),
    ("aws", "m5.xlarge", 3920, 15.172, 14.202),
    ("aws", "g4dn.xlarge", 3920, 15.324, 14.666),
    ("aws", "g4dn.2xlarge", 7910, 30.886, 30.227),
    ("aws", "r7i.4xlarge", 15890, 123.79, 120.93),
    ("aws", "r5.16xlarge", 63770, 498.372, 490.108),
    ("azure", "Standard_E2_v4", 1900, 15.616, 13.321),
    ("azure", "Standard_E4s_v3", 3860, 31.342, 27.05),
    ("azure", "Standard_E8s_v5", 7820, 62.793, 56.581),
]
# The most CPU and MiB that DaemonSets ask for in the same clusters: node-capacity-info.json, daemonset_requests.yaml.
REAL_DAEMONSETS = {"gcp": (472, 775), "aws": (225, 328), "azure": (226, 300)}


def node(cloud, name, disk_gb=100, minor=36):
    return BY_CLOUD[cloud].node_resources(BY_CLOUD[cloud].catalogue.find(name), disk_gb, minor)


def reserved(resources, name):
    return resources.capacity[name] - resources.allocatable[name]


@pytest.mark.parametrize(("cloud", "name", "cpu", "capacity", "allocatable"), REAL_NODES)
def test_against_real_nodes(cloud, name, cpu, capacity, allocatable):
    estimate = node(cloud, name, minor=29 if name == "Standard_E2_v4" else 28)
    tolerance = 0.02 if cloud == "aws" else 0.005
    assert estimate.allocatable[CPU] == cpu
    assert estimate.capacity[MEMORY] / GIB == pytest.approx(capacity, rel=tolerance)
    assert estimate.allocatable[MEMORY] / GIB == pytest.approx(allocatable, rel=tolerance)
    daemon_cpu, daemon_mib = REAL_DAEMONSETS[cloud]
    assert estimate.assured[CPU] <= cpu - daemon_cpu
    assert estimate.assured[MEMORY] <= allocatable * GIB - daemon_mib * MIB


@pytest.mark.parametrize(
    ("cloud", "name", "disk_gb", "capacity_kib", "allocatable"),
    [
        ("gcp", "n2-highmem-4", 100, 98831908, 47060071478),  # github.com/2i2c-org/infrastructure/issues/2121
        ("azure", "Standard_F2s_v2", 256, 259966896, 239585490957),  # github.com/Azure/AKS/issues/3525
    ],
)
def test_against_real_disks(cloud, name, disk_gb, capacity_kib, allocatable):
    estimate = node(cloud, name, disk_gb)
    assert estimate.capacity[EPHEMERAL_STORAGE] == pytest.approx(capacity_kib * KIB, rel=0.001)
    assert estimate.allocatable[EPHEMERAL_STORAGE] == pytest.approx(allocatable, rel=0.001)
    assert 0.9 * allocatable < estimate.assured[EPHEMERAL_STORAGE] < allocatable


# Karpenter's instance-types.md (see data/aws.csv), which is cautious about memory and assumes a 20 GiB disk.
@pytest.mark.parametrize(
    ("name", "cpu", "memory_mib"),
    [
        ("t3.medium", 1930, 3246),
        ("c6i.8xlarge", 31850, 57691),
        ("m7g.4xlarge", 15890, 57632),
        ("g5.xlarge", 3920, 14162),
        ("g5.12xlarge", 47810, 173400),
        ("p4d.24xlarge", 95690, 1082712),
        ("p5.48xlarge", 191450, 1938410),
    ],
)
def test_against_karpenter(name, cpu, memory_mib):
    estimate = node("aws", name, disk_gb=20)
    assert estimate.allocatable[CPU] == cpu
    assert estimate.allocatable[MEMORY] / MIB == pytest.approx(memory_mib, rel=0.05)
    assert estimate.allocatable[EPHEMERAL_STORAGE] / GIB == pytest.approx(17, abs=0.1)
    assert estimate.assured[MEMORY] / MIB <= memory_mib - REAL_DAEMONSETS["aws"][1]


# What the kernel keeps, in MiB: config/os-reserved.yaml of GKE's cluster autoscaler (see data/gcp.csv), for 1.36.
@pytest.mark.parametrize(("name", "kernel_mib"), [("e2-medium", 177), ("g2-standard-8", 669), ("n2-standard-64", 4222)])
def test_against_googles_measurements(name, kernel_mib):
    seen_mib = BY_CLOUD["gcp"].catalogue.find(name).memory_mib - kernel_mib
    assert node("gcp", name).capacity[MEMORY] / MIB == pytest.approx(seen_mib, rel=0.005)


@pytest.mark.parametrize(("vcpus", "millicpus"), [(2, 100), (4, 140), (8, 180), (16, 260), (32, 420), (64, 740)])
def test_aks_reserves_the_cpu_in_its_documentation(vcpus, millicpus):
    assert reserved(node("azure", f"Standard_D{vcpus}s_v5"), CPU) == millicpus


def test_aks_reserves_memory_by_pods_up_to_a_quarter():
    assert reserved(node("azure", "Standard_E4s_v5"), MEMORY) == (20 * 110 + 50 + 100) * MIB
    assert reserved(node("azure", "Standard_F2s_v2"), MEMORY) == (1024 + 100) * MIB


def test_assured_holds_on_an_aks_node_with_250_pods():
    estimate = node("azure", "Standard_E4s_v5")
    left = estimate.capacity[MEMORY] - (20 * 250 + 50 + 100) * MIB
    assert estimate.assured[MEMORY] <= left - REAL_DAEMONSETS["azure"][1] * MIB


def test_shared_core_e2_has_940m():
    assert node("gcp", "e2-medium").allocatable[CPU] == node("gcp", "e2-medium", minor=37).allocatable[CPU] == 940


def test_gke_1_37_reserves_less_but_assures_no_more_since_upgraded_pools_keep_the_old_reserve():
    old, new = node("gcp", "g4-standard-384", minor=36), node("gcp", "g4-standard-384", minor=37)
    assert (reserved(old, CPU), reserved(new, CPU)) == (1030, 1000)
    assert reserved(new, MEMORY) == (15 * 110 + 500 + 100) * MIB
    assert new.assured == old.assured


@pytest.mark.parametrize(("name", "pods"), [("g4dn.xlarge", 29), ("g5.4xlarge", 110), ("g5.12xlarge", 250)])
def test_eks_pods_are_limited_by_addresses_and_by_the_group(name, pods):
    assert node("aws", name).allocatable[PODS] == pods


@pytest.mark.parametrize(
    ("cloud", "name", "cpus", "gib"),
    [
        ("gcp", "g2-standard-4", 3, 11),
        ("gcp", "g2-standard-8", 7, 26),
        ("aws", "g5.xlarge", 3, 12),
        ("aws", "g5.2xlarge", 7, 27),
        ("azure", "Standard_NC4as_T4_v3", 3, 20),
    ],
)
def test_small_gpu_nodes_assure_most_of_themselves(cloud, name, cpus, gib):
    assured = node(cloud, name).assured
    assert assured[CPU] >= cpus * 1000
    assert assured[MEMORY] >= gib * GIB


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize(("disk_gb", "minor"), [(1, 28), (200, 37)])
def test_the_three_figures_are_in_order_for_every_machine(cloud, disk_gb, minor):
    for name in BY_CLOUD[cloud].catalogue.names():
        estimate = node(cloud, name, disk_gb, minor)
        for resource in (CPU, MEMORY, EPHEMERAL_STORAGE, PODS):
            assert 0 <= estimate.assured[resource] <= estimate.allocatable[resource], name
            assert estimate.allocatable[resource] <= estimate.capacity[resource], name


def test_a_larger_instance_of_an_aws_family_assures_no_less():
    """More network interfaces mean a larger reserve, which the added memory has to outweigh."""
    families = {}
    for name in BY_CLOUD["aws"].catalogue.names():
        families.setdefault(re.sub(r"\..*", "", name), []).append(node("aws", name).assured)
    for family, sizes in families.items():
        for smaller, larger in pairwise(sizes):
            assert smaller[CPU] <= larger[CPU], family
            assert smaller[MEMORY] <= larger[MEMORY], family


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    cloud=st.sampled_from(CLOUDS),
    minor=st.integers(28, 40),
    vcpus=st.integers(1, 400),
    memory_gib=st.integers(1, 4000),
    disk_gb=st.integers(1, 4000),
    more=st.tuples(st.integers(0, 8), st.integers(0, 8), st.integers(0, 8)),
)
def test_more_of_a_resource_assures_no_less_of_it(cloud, minor, vcpus, memory_gib, disk_gb, more):
    machine = BY_CLOUD[cloud].catalogue.guess("unlisted", vcpus, memory_gib * 1024, 0, None)
    larger = {
        CPU: (replace(machine, vcpus=vcpus + more[0]), disk_gb),
        MEMORY: (replace(machine, memory_mib=(memory_gib + more[1]) * 1024), disk_gb),
        EPHEMERAL_STORAGE: (machine, disk_gb + more[2]),
    }
    assured = BY_CLOUD[cloud].node_resources(machine, disk_gb, minor).assured
    for resource, (other, other_disk_gb) in larger.items():
        assert BY_CLOUD[cloud].node_resources(other, other_disk_gb, minor).assured[resource] >= assured[resource]
