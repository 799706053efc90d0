"""EFA's interfaces, local disks and Capacity Blocks, against moto's record of EC2's DescribeInstanceTypes."""

from collections import Counter

import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from flyte_fleet.clouds.aws import efa
from flyte_fleet.clouds.aws.features import features_of
from flyte_fleet.clouds.kinds import PLATFORMS
from tests.support.efa import B300, MACHINES, assert_fits_the_cards
from tests.support.fleets import assessed, fleet

EKS = PLATFORMS["eks"]
# The layouts that the EC2 user guide spells out, under "Maximize network bandwidth": (card, device) of each EFA.
DOCUMENTED = {
    "p5.48xlarge": [(0, 1), *((card, 0) for card in range(1, 32))],
    "p6-b200.48xlarge": [(0, 1), *((card, 0) for card in range(1, 8))],
    "p6-b300.48xlarge": [(card, 0) for card in range(1, 17)],
}


def planned(keys):
    pool = keys | {"max": 1, "zones": ["us-east-1a"], "fabric": True}
    return assessed(fleet("eks", pools={"train": pool}, cluster={"karpenter": "self-managed"})).plan


def test_a_machine_serves_a_key_exactly_if_ec2_says_that_it_can():
    for machine in MACHINES:
        record, disks = INSTANCE_TYPES[machine.name], INSTANCE_TYPES[machine.name].get("InstanceStorageInfo", {})
        has_nvme = disks.get("NvmeSupport", "unsupported") != "unsupported"
        able = {
            "fabric": record["NetworkInfo"]["EfaSupported"],
            "local_ssd": has_nvme,
            "capacity_block": "capacity-block" in record["SupportedUsageClasses"],
        }
        assert {key: not EKS.capacity.machine_problem(key, machine) for key in able} == able, machine.name
        assert features_of(machine).nvme_gib == (disks["TotalSizeInGB"] * 10**9 // 2**30 if has_nvme else 0)


def test_each_machine_gets_all_its_efas_on_cards_that_take_them():
    able = [machine for machine in MACHINES if INSTANCE_TYPES[machine.name]["NetworkInfo"]["EfaSupported"]]
    for machine in able:
        assert_fits_the_cards(machine.name, efa.interfaces(machine))
        count = Counter(interface.type for interface in efa.interfaces(machine))["efa-only"]
        assert efa.fabric(machine).requests[efa.RESOURCE] == efa.fabric(machine).node_resources[efa.RESOURCE] == count
        assert "cluster" in INSTANCE_TYPES[machine.name]["PlacementGroupInfo"]["SupportedStrategies"], machine.name
    assert len(able) > 100


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_node_class_has_the_layout_that_aws_documents(name):
    keys = B300 if name == B300["machine"] else {"machine": name}
    node_class, _ = planned(keys | {"provisioner": "karpenter"}).pool_manifests["train"]
    layout = [
        (each["networkCardIndex"], each["deviceIndex"], each["interfaceType"])
        for each in node_class["spec"]["networkInterfaces"]
    ]

    assert layout == [(0, 0, "interface"), *((*place, "efa-only") for place in DOCUMENTED[name])]


@pytest.mark.parametrize(
    "wrong",
    [
        # Terraform's module writes this for any machine.
        [(0, 0, "efa"), *((card, 1, "efa-only") for card in range(1, 17))],
        [(0, 0, "interface"), (0, 1, "efa-only"), *((card, 0, "efa-only") for card in range(1, 16))],
        [(0, 0, "interface"), *((card, 0, "efa-only") for card in range(1, 16))],
    ],
)
def test_the_record_refuses_a_wrong_layout(wrong):
    with pytest.raises(AssertionError):
        assert_fits_the_cards(B300["machine"], wrong)
