"""Each cloud's arguments, for pools of every sort, against that cloud's own model of its API."""

import base64
import enum
import json
import re
import tomllib

import boto3
import pytest
from azure.mgmt.containerservice import models as azure
from botocore.validate import validate_parameters
from google.cloud import container_v1
from google.protobuf.json_format import ParseError
from moto import mock_aws

from tests.support.fake_cloud import LAUNCH_TEMPLATE, SCALING_GROUP_TAG
from tests.support.mocked import run_mocked
from tests.support.stacks import A100, CPU, GPU, ROLE, stack

pytestmark = pytest.mark.slow

GPU_TAG = "k8s.io_cluster-autoscaler_node-template_resources_nvidia.com_gpu"

RESERVATION = {
    "gke": "held-gpus",
    "eks": "cr-0123456789abcdef0",
    "aks": "/subscriptions/0/resourceGroups/g/providers/Microsoft.Compute/capacityReservationGroups/held",
}
OWN_POOLS = {
    "gke": {
        "attached": {"machine": "n1-standard-8", "accelerator": "T4", "gpus": 2},
        "arm": {"machine": "t2a-standard-8", "opt_in": True},
        "h200": {"machine": "a3-ultragpu-8g", "spot": True},
        "zonal": {"machine": CPU["gke"], "zones": ["us-central1-b"], "node_identity": "n@p.iam.gserviceaccount.com"},
    },
    "eks": {
        "mixed": {"machine": ["m6i.2xlarge", "m5.2xlarge"], "spot": True},
        "arm": {"machine": "m7g.2xlarge", "opt_in": True},
        "arm-gpu": {"machine": "g5g.xlarge", "opt_in": True},
        "zonal": {"machine": CPU["eks"], "zones": ["us-east-1b"]},
    },
    "aks": {"zonal": {"machine": CPU["aks"], "zones": ["2", "1"], "subnets": "/subscriptions/0/subnets/own"}},
}


def varied(kind):
    pools = {
        "spot": {"machine": GPU[kind], "spot": True, "spot_for": "all"},
        "mig": {"machine": A100[kind], "partition": "1g.5gb", "min": 1},
        "shared": {"machine": GPU[kind], "time_slices": 4},
        "held": {"machine": GPU[kind], "reservation": RESERVATION[kind], "min": 2, "disk_gb": 512},
        "closed": {"machine": CPU[kind], "max": 0},
        "marked": {"machine": GPU[kind], "taints": ["a=b:NoExecute", "c:PreferNoSchedule"], "labels": {"x.io/y": "z"}},
        "4-" + "x" * 61: {"machine": CPU[kind]},
        "4-" + "x" * 60 + "y": {"machine": CPU[kind]},
    } | OWN_POOLS[kind]
    mocked = run_mocked(stack(kind, deploy="pools", pools={name: {"max": 3} | pool for name, pool in pools.items()}))
    assert mocked.pools.keys() == {"cpu", "gpu", *pools}
    return mocked


def assert_names(names, pattern):
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(pattern, name)] == []


def gke_request(inputs):
    """The provider's arguments under the API's names. Protobuf refuses an unknown field or enum value."""
    pool, node = dict(inputs), dict(inputs["nodeConfig"])
    del pool["cluster"], pool["location"], pool["nodeConfig"]
    node["accelerators"] = [
        {
            "acceleratorCount": card["count"],
            "acceleratorType": card["type"],
            **{key: value for key, value in card.items() if key not in ("count", "type")},
        }
        for card in node.pop("guestAccelerators", ())
    ]
    pool |= {
        "locations": pool.pop("nodeLocations"),
        "config": node,
        "autoscaling": pool["autoscaling"] | {"enabled": True},
    }
    return container_v1.NodePool.from_json(json.dumps(pool))


def test_gke():
    pools = {name: gke_request(pool.inputs) for name, pool in varied("gke").pools.items()}

    assert_names([pool.name for pool in pools.values()], r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?")
    for pool in pools.values():
        sizes, node = pool.autoscaling, pool.config
        assert (sizes.min_node_count, sizes.max_node_count) == (0, 0)
        assert sizes.total_min_node_count <= sizes.total_max_node_count >= 1
        start = pool.initial_node_count * len(pool.locations)
        assert start <= sizes.total_max_node_count
        assert abs(start - sizes.total_min_node_count) < len(pool.locations)
        assert pool.upgrade_settings.max_surge + pool.upgrade_settings.max_unavailable >= 1
        assert node.workload_metadata_config.mode.name == "GKE_METADATA"
        assert node.shielded_instance_config.enable_secure_boot
        assert all(taint.effect and taint.key != "nvidia.com/gpu" for taint in node.taints)
        assert all(card.gpu_driver_installation_config.gpu_driver_version > 1 for card in node.accelerators)
    cards = {name: pool.config.accelerators[0] for name, pool in pools.items() if pool.config.accelerators}
    assert (cards["attached"].accelerator_type, cards["attached"].accelerator_count) == ("nvidia-tesla-t4", 2)
    assert (cards["mig"].gpu_partition_size, cards["mig"].accelerator_count) == ("1g.5gb", 1)
    assert cards["shared"].gpu_sharing_config.max_shared_clients_per_gpu == 4
    assert pools["h200"].config.disk_type == "hyperdisk-balanced"
    assert (pools["spot"].config.spot, pools["gpu"].config.spot) == (True, False)
    affinity = pools["held"].config.reservation_affinity
    assert (affinity.consume_reservation_type.name, affinity.values) == ("SPECIFIC_RESERVATION", ["held-gpus"])
    assert (pools["held"].config.disk_size_gb, pools["gpu"].config.disk_size_gb) == (512, 200)
    assert pools["zonal"].locations == ["us-central1-b"]
    assert pools["zonal"].config.service_account == "n@p.iam.gserviceaccount.com"


def test_the_gke_check_can_fail():
    inputs = run_mocked(stack("gke")).pools["gpu"].inputs
    inputs["nodeConfig"]["taints"][0]["effect"] = "NoSchedule"
    with pytest.raises(ParseError, match="NoSchedule"):
        gke_request(inputs)


def assert_within_model(value, shape):
    """Botocore checks types, required members and lower bounds. This adds enums and upper bounds."""
    if shape.type_name == "structure":
        for key, item in value.items():
            assert_within_model(item, shape.members[key])
    elif shape.type_name in ("list", "map"):
        pairs = (
            [(value, shape.member)]
            if shape.type_name == "list"
            else [(value, shape.key), (value.values(), shape.value)]
        )
        for items, item_shape in pairs:
            for item in items:
                assert_within_model(item, item_shape)
    elif shape.type_name == "string":
        assert not shape.enum or value in shape.enum
        assert len(value) <= shape.metadata.get("max", len(value))


def aws_call(client, operation, **request):
    shape = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[operation]).input_shape
    validate_parameters(request, shape)
    assert_within_model(request, shape)
    return getattr(client, operation)(**request)


def ec2_spelling(data):
    if isinstance(data, dict):
        return {key[0].upper() + key[1:]: ec2_spelling(item) for key, item in data.items()}
    return [ec2_spelling(item) for item in data] if isinstance(data, list) else {"true": True}.get(data, data)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    with mock_aws():
        yield boto3.Session("test", "test", region_name="us-east-1")


def test_eks(aws):
    mocked, eks, ec2 = varied("eks"), aws.client("eks"), aws.client("ec2")
    eks.create_cluster(name="ml", roleArn=ROLE, resourcesVpcConfig={})
    templates = {each.name: each.inputs for each in mocked.of_type(LAUNCH_TEMPLATE)}
    groups, data = {}, {}
    for name, pool in mocked.pools.items():
        template, request = dict(templates[pool.name]), dict(pool.inputs)
        assert template.pop("region") == request.pop("region") == "us-east-1"
        # The provider appends 26 characters.
        template_name = template.pop("namePrefix") + "0" * 26
        assert_names([template_name], r"[a-zA-Z0-9().\-/_]{3,128}")
        data[name] = ec2_spelling(template)
        made = aws_call(ec2, "create_launch_template", LaunchTemplateName=template_name, LaunchTemplateData=data[name])
        request["launchTemplate"] |= {"id": made["LaunchTemplate"]["LaunchTemplateId"]}
        for ours, theirs in {
            "nodeGroupName": "nodegroupName",
            "nodeRoleArn": "nodeRole",
            "subnetIds": "subnets",
        }.items():
            request[theirs] = request.pop(ours)
        aws_call(eks, "create_nodegroup", **request)
        groups[name] = request

    assert_names(eks.list_nodegroups(clusterName="ml")["nodegroups"], r"[0-9A-Za-z][A-Za-z0-9_-]{0,62}")
    for name, group in groups.items():
        sizes = group["scalingConfig"]
        assert sizes["minSize"] == sizes["desiredSize"] <= sizes["maxSize"]
        assert data[name]["MetadataOptions"]["HttpTokens"] == "required"
        assert all(disk["Ebs"]["Encrypted"] for disk in data[name]["BlockDeviceMappings"])
    assert {name: groups[name]["amiType"] for name in ("cpu", "gpu", "arm", "arm-gpu", "mig")} == {
        "cpu": "AL2023_x86_64_STANDARD",
        "gpu": "AL2023_x86_64_NVIDIA",
        "arm": "AL2023_ARM_64_STANDARD",
        "arm-gpu": "AL2023_ARM_64_NVIDIA",
        "mig": "BOTTLEROCKET_x86_64_NVIDIA",
    }
    assert (groups["mixed"]["capacityType"], groups["mixed"]["instanceTypes"]) == (
        "SPOT",
        ["m6i.2xlarge", "m5.2xlarge"],
    )
    assert (groups["zonal"]["subnets"], groups["cpu"]["subnets"]) == (["subnet-b"], ["subnet-a", "subnet-b"])
    target = data["held"]["CapacityReservationSpecification"]["CapacityReservationTarget"]
    assert target == {"CapacityReservationId": RESERVATION["eks"]}
    sizes = {
        name: {d["DeviceName"]: d["Ebs"].get("VolumeSize") for d in data[name]["BlockDeviceMappings"]} for name in data
    }
    assert (sizes["held"], sizes["mig"]) == ({"/dev/xvda": 512}, {"/dev/xvda": None, "/dev/xvdb": 200})
    settings = tomllib.loads(base64.b64decode(data["mig"]["UserData"]).decode())["settings"]
    assert settings["kubelet-device-plugins"]["nvidia"] == {
        "device-partitioning-strategy": "mig",
        "mig": {"profile": {"a100.40gb": "1g.5gb"}},
    }

    tags = [each.inputs for each in mocked.of_type(SCALING_GROUP_TAG)]
    shape = aws.client("autoscaling").meta.service_model.shape_for("Tag")
    for tag in tags:
        validate_parameters(ec2_spelling(tag["tag"]) | {"Value": tag["tag"]["value"]}, shape)
        assert len(tag["tag"]["key"]) <= shape.members["Key"].metadata["max"]
    on_mig = {each["tag"]["key"]: each["tag"]["value"] for each in tags if "eks-mig-" in each["autoscalingGroupName"]}
    assert on_mig["k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/gpu"] == "56"


def azure_pool(inputs):
    """Azure's model keeps a field that it does not know, and an enum's unknown value as text."""
    properties = {key: inputs[key] for key in inputs.keys() - {"agentPoolName", "resourceGroupName", "resourceName"}}
    pool = azure.ManagedClusterAgentPoolProfileProperties(properties)
    assert properties.keys() <= {field._rest_name for field in pool._attr_to_rest_field.values()}
    choices = (pool.mode, pool.type, pool.os_type, pool.os_sku, pool.gpu_instance_profile, pool.scale_set_priority)
    for choice in (*choices, pool.scale_set_eviction_policy, pool.gpu_profile and pool.gpu_profile.driver):
        assert choice is None or isinstance(choice, enum.Enum)
    return pool


def test_aks():
    mocked = varied("aks")
    pools = {name: azure_pool(pool.inputs) for name, pool in mocked.pools.items()}

    assert_names([pool.inputs["agentPoolName"] for pool in mocked.pools.values()], r"[a-z][a-z0-9]{0,11}")
    assert {(each.inputs["resourceGroupName"], each.inputs["resourceName"]) for each in mocked.pools.values()} == {
        ("ml-group", "ml")
    }
    for pool in pools.values():
        assert (pool.mode, pool.enable_auto_scaling) == ("User", True)
        assert pool.min_count == pool.count <= pool.max_count
        is_spot = pool.scale_set_priority == "Spot"
        assert (pool.scale_set_eviction_policy is not None, pool.spot_max_price is not None) == (is_spot, is_spot)
        assert all(re.fullmatch(r"[^=:]+=[^=:]*:(NoSchedule|PreferNoSchedule|NoExecute)", t) for t in pool.node_taints)
        assert not any(re.search(r"[<>%&\\?/]", tag) for tag in pool.tags or ())
    assert (pools["spot"].scale_set_priority, pools["spot"].spot_max_price) == ("Spot", -1)
    assert (
        pools["mig"].gpu_instance_profile,
        [pools["mig"].tags[GPU_TAG]],
    ) == ("MIG1g", ["56"])
    assert (pools["gpu"].gpu_profile.driver, pools["cpu"].gpu_profile) == ("Install", None)
    assert (pools["held"].capacity_reservation_group_id, pools["held"].os_disk_size_gb) == (RESERVATION["aks"], 512)
    assert (pools["zonal"].availability_zones, pools["zonal"].vnet_subnet_id) == (
        ["1", "2"],
        "/subscriptions/0/subnets/own",
    )


@pytest.mark.parametrize("wrong", [{"gpuInstanceProfile": "1g.5gb"}, {"vmSizes": "x"}])
def test_the_aks_check_can_fail(wrong):
    with pytest.raises(AssertionError):
        azure_pool(run_mocked(stack("aks")).pools["gpu"].inputs | wrong)


def test_gke_may_fill_in_local_ssds_unless_they_are_overridden():
    overrides = {"node_config": {"ephemeral_storage_local_ssd_config": {"local_ssd_count": 1}}}
    pools = run_mocked(stack("gke", pools={"cpu": {"overrides": overrides}})).pools
    ignored = {
        name: "nodeConfig.ephemeralStorageLocalSsdConfig" in pool.request.ignoreChanges for name, pool in pools.items()
    }
    assert ignored == {"cpu": False, "gpu": True}
