import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moto.ec2.models.instance_types import INSTANCE_TYPES

from flyte_fleet.hardware.cards import CARDS, find_card
from tests.clouds.support import CLOUDS as BY_CLOUD

CLOUDS = ("gcp", "aws", "azure")


def machines(cloud):
    return [BY_CLOUD[cloud].catalogue.find(name) for name in BY_CLOUD[cloud].catalogue.names()]


@pytest.mark.parametrize(
    ("cloud", "name", "vcpus", "gib", "gpus", "card"),
    [
        ("gcp", "e2-medium", 2, 4, 0, None),
        ("gcp", "n1-standard-2", 2, 7.5, 0, None),
        ("gcp", "g2-standard-24", 24, 96, 2, "L4"),
        ("gcp", "g2-standard-32", 32, 128, 1, "L4"),
        ("gcp", "a2-megagpu-16g", 96, 1360, 16, "A100"),
        ("gcp", "a2-ultragpu-2g", 24, 340, 2, "A100_80GB"),
        ("gcp", "a3-highgpu-1g", 26, 234, 1, "H100"),
        ("gcp", "a3-megagpu-8g", 208, 1872, 8, "H100_MEGA"),
        ("gcp", "a3-ultragpu-8g", 224, 2952, 8, "H200"),
        ("gcp", "a4-highgpu-8g", 224, 3968, 8, "B200"),
        ("gcp", "g4-standard-96", 96, 360, 2, "RTX_PRO_6000"),
        ("aws", "g7e.12xlarge", 48, 512, 2, "RTX_PRO_6000"),
        ("aws", "p3.8xlarge", 32, 244, 4, "V100"),
        ("aws", "p5e.48xlarge", 192, 2048, 8, "H200"),
        ("azure", "Standard_D8ds_v5", 8, 32, 0, None),
        ("azure", "Standard_NC12s_v3", 12, 224, 2, "V100"),
        ("azure", "Standard_NC64as_T4_v3", 64, 440, 4, "T4"),
        ("azure", "Standard_NV72ads_A10_v5", 72, 880, 2, "A10"),
        ("azure", "Standard_NC24ads_A100_v4", 24, 220, 1, "A100_80GB"),
        ("azure", "Standard_ND96asr_v4", 96, 900, 8, "A100"),
        ("azure", "Standard_ND96amsr_A100_v4", 96, 1800, 8, "A100_80GB"),
        ("azure", "Standard_NC80adis_H100_v5", 80, 640, 2, "H100_NVL"),
        ("azure", "Standard_ND96isr_H100_v5", 96, 1900, 8, "H100"),
        ("azure", "Standard_ND96isr_H200_v5", 96, 1850, 8, "H200"),
    ],
)
def test_shapes(cloud, name, vcpus, gib, gpus, card):
    machine = BY_CLOUD[cloud].catalogue.find(name.swapcase())
    assert (machine.name, machine.vcpus, machine.memory_mib, machine.gpus) == (name, vcpus, gib * 1024, gpus)
    assert machine.card == CARDS.get(card)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_every_row_is_complete(cloud):
    for machine in machines(cloud):
        assert machine.vcpus > 0
        assert machine.memory_mib >= 512
        assert (machine.gpus > 0) == (machine.card is not None)
        assert (machine.disk_type in ("pd-balanced", "hyperdisk-balanced")) == (cloud == "gcp")
        assert (machine.max_pods is not None) == (cloud == "aws")
        assert cloud != "gcp" or machine.card is None or machine.card.gke_type


@pytest.mark.parametrize(
    ("cloud", "size"), [("gcp", r"-(\d+)(?:-|$)"), ("azure", r"^Standard_(?!DS?\d+_v2)[A-Z]+(\d+)")]
)
def test_vcpus_are_as_named(cloud, size):
    named = {machine: int(found[1]) for machine in machines(cloud) if (found := re.search(size, machine.name))}
    assert len(named) > 400
    assert [machine.name for machine, vcpus in named.items() if machine.vcpus != vcpus] == []


def test_aws_agrees_with_motos_record_of_the_ec2_api():
    shared = [machine for machine in machines("aws") if machine.name in INSTANCE_TYPES]
    assert len(shared) > 700
    for machine in shared:
        record = INSTANCE_TYPES[machine.name]
        network = record["NetworkInfo"]
        interfaces = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
        assert machine.vcpus == record["VCpuInfo"]["DefaultVCpus"], machine.name
        assert machine.memory_mib == record["MemoryInfo"]["SizeInMiB"], machine.name
        assert (machine.arch == "arm64") == ("arm64" in record["ProcessorInfo"]["SupportedArchitectures"]), machine.name
        assert machine.max_pods == interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2, machine.name
        assert (machine.card is not None) == ("GpuInfo" in record), machine.name
        for gpu in record.get("GpuInfo", {}).get("Gpus", []):
            assert machine.gpus == gpu["Count"], machine.name
            assert machine.card.id.split("_")[0] == gpu["Name"].upper().split()[0], machine.name
            assert machine.card.memory_gb == pytest.approx(gpu["MemoryInfo"]["SizeInMiB"] / 1024, rel=0.08)


def test_aws_gpu_families_have_all_their_sizes():
    families = "g4dn g5 g5g g6 gr6 g6e g7e p3 p3dn p4d p4de p5 p5e p5en p6-b200"
    sizes = {name for name in INSTANCE_TYPES if name.split(".")[0] in families.split()}
    assert len(sizes) > 40
    assert sizes - set(BY_CLOUD["aws"].catalogue.names()) == set()


def test_a_part_of_a_card_never_passes_for_the_whole():
    cards = [BY_CLOUD["azure"].catalogue.find(f"Standard_NV{vcpus}ads_A10_v5").card for vcpus in (6, 12, 18, 36)]
    assert [card.memory_gb for card in cards] == [4, 8, 12, 24]
    assert len({card.device for card in cards}) == len({card.model for card in cards}) == 4
    assert find_card("nvidia-a10") == cards[-1]
    assert BY_CLOUD["gcp"].catalogue.find("g4-standard-24") is None
    assert BY_CLOUD["aws"].catalogue.find("g6f.xlarge") is None


def test_which_gcp_machines_cannot_be_had_on_demand():
    scarce = {machine.name.removesuffix("-nolssd") for machine in machines("gcp") if machine.scarce}
    assert scarce == {"a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g", "a3-ultragpu-8g", "a4-highgpu-8g"}


@pytest.mark.parametrize(
    ("name", "attachable"),
    [
        ("n1-standard-8", {"T4": (1, 2, 4), "V100": (1, 2, 4, 8), "P100": (1, 2, 4), "P4": (1, 2, 4)}),
        ("n1-highmem-32", {"T4": (1, 2, 4), "V100": (4, 8), "P100": (2, 4), "P4": (2, 4)}),
        ("n1-highcpu-96", {"T4": (4,), "V100": (8,), "P4": (4,)}),
        ("custom-48-184320", {"T4": (1, 2, 4), "V100": (4, 8), "P100": (4,), "P4": (2, 4)}),
        ("custom-8-409600-ext", {"T4": (4,), "V100": (8,), "P100": (4,), "P4": (4,)}),
        ("n2-standard-8", {}),
        ("n2-custom-8-32768", {}),
    ],
)
def test_cards_that_attach_to_n1(name, attachable):
    assert BY_CLOUD["gcp"].catalogue.find(name).attachable == attachable


@pytest.mark.parametrize(
    ("name", "spelling", "vcpus", "memory_mib", "gpus", "disk_type"),
    [
        ("custom-1-1024", "custom-1-1024", 1, 1024, 0, "pd-balanced"),
        ("n1-custom-8-32768", "custom-8-32768", 8, 32768, 0, "pd-balanced"),
        ("N2-Custom-8-131072-ext", "n2-custom-8-131072-ext", 8, 131072, 0, "pd-balanced"),
        ("n4-custom-6-24576", "n4-custom-6-24576", 6, 24576, 0, "hyperdisk-balanced"),
        ("g2-custom-24-110592", "g2-custom-24-110592", 24, 110592, 2, "pd-balanced"),
    ],
)
def test_custom_machines(name, spelling, vcpus, memory_mib, gpus, disk_type):
    machine = BY_CLOUD["gcp"].catalogue.find(name)
    assert (machine.name, machine.vcpus, machine.memory_mib) == (spelling, vcpus, memory_mib)
    assert (machine.gpus, machine.disk_type) == (gpus, disk_type)
    assert BY_CLOUD["aws"].catalogue.find(name) is None


@pytest.mark.parametrize(
    "name",
    ["custom-0-1024", "custom-3-8192", "custom-8-32", "custom-8-32000x", "custom-8-30000", "c2-custom-8-32768",
     "g2-custom-6-24576", "n2-custom-1-1024", "custom-8-32768\n"],
)  # fmt: skip
def test_impossible_custom_machines(name):
    assert BY_CLOUD["gcp"].catalogue.find(name) is None


@pytest.mark.parametrize(
    ("cloud", "name", "first"),
    [
        ("gcp", "g2-standard-6", ["g2-standard-4", "g2-standard-8", "g2-standard-12"]),
        ("gcp", "g2-standrd-8", ["g2-standard-8"]),
        ("gcp", "a2-highgpu-3g", ["a2-highgpu-2g", "a2-highgpu-4g"]),
        ("aws", "g5.3xlarge", ["g5.2xlarge", "g5.4xlarge"]),
        ("aws", "g5-2xlarge", ["g5.2xlarge"]),
        ("aws", "m5.lage", ["m5.large"]),
        ("aws", "g4.xlarge", ["g4dn.xlarge"]),
        ("azure", "NC4as_T4_v3", ["Standard_NC4as_T4_v3"]),
        ("azure", "Standard_NC24_A100_v4", ["Standard_NC24ads_A100_v4"]),
    ],
)
def test_nearest_names(cloud, name, first):
    assert BY_CLOUD[cloud].catalogue.nearest(name)[: len(first)] == first


@pytest.mark.parametrize("cloud", CLOUDS)
def test_nothing_is_near_an_unrelated_name(cloud):
    assert BY_CLOUD[cloud].catalogue.nearest("banana") == []


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sampled_from(CLOUDS), st.text(max_size=30) | st.integers(0, 10**6).map("g5.{}xlarge".format))
def test_any_text_gets_up_to_three_real_names(cloud, name):
    nearest = BY_CLOUD[cloud].catalogue.nearest(name)
    assert len(set(nearest)) == len(nearest) <= 3
    assert set(nearest) <= set(BY_CLOUD[cloud].catalogue.names())


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_naming_rules_hold_for_every_known_machine(cloud):
    for known in machines(cloud):
        guess = BY_CLOUD[cloud].catalogue.guess(known.name, known.vcpus, known.memory_mib, known.gpus, known.card)
        assert (guess.arch, guess.disk_type) == (known.arch, known.disk_type), known.name


@pytest.mark.parametrize(
    ("cloud", "name", "arch"),
    [
        ("gcp", "a4x-highgpu-4g", "arm64"),
        ("aws", "p6e-gb200.36xlarge", "arm64"),
        ("aws", "p6-b300.48xlarge", "amd64"),
        ("aws", "im4gn.large", "arm64"),
        ("azure", "Standard_ND128isr_NDR_GB200_v6", "arm64"),
        ("azure", "Standard_NP10s", "amd64"),
    ],
)
def test_architecture_of_unlisted_machines(cloud, name, arch):
    assert BY_CLOUD[cloud].catalogue.guess(name, 8, 32768, 0, None).arch == arch


@pytest.mark.parametrize("size", ["large", "xlarge", "2xlarge", "4xlarge", "12xlarge", "16xlarge"])
def test_guessed_max_pods_are_those_of_a_usual_family(size):
    known = BY_CLOUD["aws"].catalogue.find(f"m7i.{size}")
    assert (
        BY_CLOUD["aws"].catalogue.guess(f"m99.{size}", known.vcpus, known.memory_mib, 0, None).max_pods
        == known.max_pods
    )
