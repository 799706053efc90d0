"""The resources of EKS pools with a fabric, a Capacity Block, local disks, fast pulls or a version of their own."""

import base64
import email
import tomllib

import pulumi
import pytest
import yaml

from flyte_fleet.resources.errors import FleetRunError
from tests.resources.test_api_models import aws, aws_call, ec2_spelling  # noqa: F401
from tests.support.cloud_rules import CAPACITY_BLOCK
from tests.support.efa import B300, assert_fits_the_cards
from tests.support.engine import Project
from tests.support.fake_cloud import EKS_POOL, LAUNCH_TEMPLATE, NODE_POOL, SCALING_GROUP_TAG
from tests.support.foundation_rules.aws import EGRESS_RULE, INGRESS_RULE, PLACEMENT_GROUP, SECURITY_GROUP, VPC
from tests.support.mocked import Mocked, World, run_mocked
from tests.support.stacks import ROLE, stack

pytestmark = pytest.mark.slow

BLOCK = "cr-0123456789abcdef0"
H100 = {"machine": "p5.48xlarge", "max": 2, "zones": ["us-east-1a"], "opt_in": True}
POOLS = {
    "efa": H100 | {"fabric": True, "local_ssd": True, "fast_pull": True, "node_version": "1.36"},
    "block": H100 | {"fabric": True, "capacity_block": BLOCK},
    "b300": H100 | B300 | {"fabric": True, "capacity_block": "cr-0b300"},
    "pull": {"machine": "g6.2xlarge", "max": 2, "fast_pull": True},
    "mig": H100 | {"partition": "1g.10gb", "local_ssd": True, "fast_pull": True},
}


def eks_stack(pools, **edits):
    flyte = {"default_accelerator": "L4" if "pull" in pools else None}
    return stack("eks", **{"deploy": "pools"} | edits, pools={"gpu": None} | pools, flyte=flyte)


def named(mocked, type_, name):
    (found,) = [each for each in mocked.of_type(type_) if each.name == name]
    return found.inputs


def user_data(mocked, pool):
    return base64.b64decode(named(mocked, LAUNCH_TEMPLATE, f"fleet-{pool}")["userData"]).decode()


@pytest.fixture(scope="module")
def mocked():
    return run_mocked(eks_stack(POOLS))


def whole(data):
    """Pulumi's engine carries every number as a float."""
    if isinstance(data, dict | list):
        return {key: whole(data[key]) for key in data} if isinstance(data, dict) else list(map(whole, data))
    return int(data) if isinstance(data, float) else data


def test_the_arguments_pass_the_api_model(mocked, aws):  # noqa: F811
    eks, ec2 = aws.client("eks"), aws.client("ec2")
    eks.create_cluster(name="ml", roleArn=ROLE, resourcesVpcConfig={})
    for name in POOLS:
        template, request = whole(named(mocked, LAUNCH_TEMPLATE, f"fleet-{name}")), whole(mocked.pools[name].inputs)
        del template["region"], template["namePrefix"], request["region"]
        for interface in template.get("networkInterfaces", ()):
            interface["groups"] = interface.pop("securityGroups")
        made = aws_call(
            ec2, "create_launch_template", LaunchTemplateName=name, LaunchTemplateData=ec2_spelling(template)
        )
        request["launchTemplate"]["id"] = made["LaunchTemplate"]["LaunchTemplateId"]
        renamed = {"nodeGroupName": "nodegroupName", "nodeRoleArn": "nodeRole", "subnetIds": "subnets"}
        aws_call(eks, "create_nodegroup", **{renamed.get(key, key): value for key, value in request.items()})
    placement = mocked.one(PLACEMENT_GROUP).inputs
    # moto has no placement groups, so only the model can judge this call.
    with pytest.raises(NotImplementedError):
        aws_call(ec2, "create_placement_group", GroupName=placement["name"], Strategy=placement["strategy"])

    assert sorted(eks.list_nodegroups(clusterName="ml")["nodegroups"]) == sorted(
        mocked.pools[name].inputs["nodeGroupName"] for name in POOLS
    )


@pytest.mark.parametrize("pool", ["efa", "b300"])
def test_the_templates_interfaces_fit_the_machines_cards(mocked, pool):
    interfaces = named(mocked, LAUNCH_TEMPLATE, f"fleet-{pool}")["networkInterfaces"]
    layout = [(each["networkCardIndex"], each["deviceIndex"], each["interfaceType"]) for each in interfaces]

    assert_fits_the_cards(POOLS[pool]["machine"], layout)


def test_the_security_groups_pass_the_api_model(mocked, aws):  # noqa: F811
    ec2, group = aws.client("ec2"), named(mocked, SECURITY_GROUP, "fleet-efa/fabric")
    tags = [{"ResourceType": "security-group", "Tags": [{"Key": k, "Value": v} for k, v in group["tags"].items()]}]
    request = {"GroupName": group["namePrefix"], "Description": group["description"], "TagSpecifications": tags}
    made = aws_call(ec2, "create_security_group", **request)["GroupId"]
    for direction, type_ in (("ingress", INGRESS_RULE), ("egress", EGRESS_RULE)):
        rule = named(mocked, type_, "fleet-efa/fabric")
        pairs = [{"GroupId": made, "Description": rule["description"]}]
        permissions = [{"IpProtocol": rule["ipProtocol"], "UserIdGroupPairs": pairs}]
        assert aws_call(ec2, f"authorize_security_group_{direction}", GroupId=made, IpPermissions=permissions)["Return"]


def test_every_efa_interface_is_in_the_clusters_group_and_in_one_open_to_itself(mocked):
    template = named(mocked, LAUNCH_TEMPLATE, "fleet-efa")
    rules = [named(mocked, type_, "fleet-efa/fabric") for type_ in (INGRESS_RULE, EGRESS_RULE)]
    own = rules[0]["securityGroupId"]

    assert {(rule["securityGroupId"], rule["referencedSecurityGroupId"], rule["ipProtocol"]) for rule in rules} == {
        (own, own, "-1")
    }
    assert named(mocked, SECURITY_GROUP, "fleet-efa/fabric")["vpcId"] == "vpc-ml"
    assert [interface["securityGroups"] for interface in template["networkInterfaces"]] == [["sg-ml", own]] * 33
    assert template["placement"] == {"groupName": "flyte-fleet-ml-efa-us-east-1a"}
    assert mocked.one(PLACEMENT_GROUP).inputs["strategy"] == "cluster"
    assert mocked.pools["efa"].inputs["subnetIds"] == ["subnet-a"]


def test_the_tags_tell_the_autoscaler_of_efa_huge_pages_and_the_local_disks(mocked):
    tags = [each.inputs["tag"] for each in mocked.of_type(SCALING_GROUP_TAG) if each.name.startswith("fleet-efa/")]
    resources = {tag["key"].partition("/resources/")[2]: tag["value"] for tag in tags}

    assert (resources["vpc.amazonaws.com/efa"], resources["hugepages-2Mi"]) == ("32", "10256Mi")
    assert 0.89 < int(resources["ephemeral-storage"].removesuffix("Mi")) * 2**20 / 30.4e12 < 0.9


def test_a_foundation_gives_the_fabric_its_network():
    cluster = {"subnets": None, "node_identity": None, "autoscaler": None}
    made = run_mocked(eks_stack({"efa": POOLS["efa"]}, deploy="all", foundation={}, cluster=cluster))
    interface = named(made, LAUNCH_TEMPLATE, "fleet-efa")["networkInterfaces"][0]

    assert interface["securityGroups"][0] == named(made, LAUNCH_TEMPLATE, "foundation-system")["vpcSecurityGroupIds"][0]
    assert (
        named(made, SECURITY_GROUP, "fleet-efa/fabric")["vpcId"]
        == named(made, SECURITY_GROUP, "foundation-system")["vpcId"]
    )


def test_a_capacity_block_is_in_the_template_and_has_no_placement_group(mocked):
    template, group = named(mocked, LAUNCH_TEMPLATE, "fleet-block"), mocked.pools["block"].inputs

    assert (group["capacityType"], group.get("instanceTypes"), group["subnetIds"]) == (
        "CAPACITY_BLOCK",
        None,
        ["subnet-a"],
    )
    assert (template["instanceType"], template["instanceMarketOptions"]) == (
        "p5.48xlarge",
        {"marketType": "capacity-block"},
    )
    assert template["capacityReservationSpecification"]["capacityReservationTarget"] == {"capacityReservationId": BLOCK}
    assert "placement" not in template


def test_user_data_is_a_node_config_in_mime(mocked):
    def spec(pool):
        message = email.message_from_string(user_data(mocked, pool))
        (part,) = message.get_payload()
        assert (message.defects, part.get_content_type()) == ([], "application/node.eks.aws")
        return yaml.safe_load(part.get_payload())["spec"]

    def throughput(pool):
        return named(mocked, LAUNCH_TEMPLATE, f"fleet-{pool}")["blockDeviceMappings"][0]["ebs"].get("throughput")

    assert spec("pull") == {"featureGates": {"FastImagePull": True}}
    assert spec("efa") == spec("pull") | {"instance": {"localStorage": {"strategy": "RAID0"}}}
    assert (throughput("pull"), throughput("efa"), throughput("cpu")) == (600, None, None)


def test_bottlerocket_gets_the_same_in_its_own_settings(mocked):
    settings = tomllib.loads(user_data(mocked, "mig"))["settings"]
    init, bind = settings["bootstrap-commands"]["local-ssd"]["commands"]

    assert settings["kubelet-device-plugins"]["nvidia"]["mig"]["profile"] == {"h100.80gb": "1g.10gb"}
    assert settings["container-runtime"]["snapshotter"] == "soci"
    assert init == ["apiclient", "ephemeral-storage", "init"]
    assert {"/var/lib/kubelet", "/var/lib/soci-snapshotter"} <= set(bind)


def with_block(state="active", saved=None, block_id=lambda: BLOCK, record=None, **block):
    dates = {"startDate": "2027-03-01T11:30:00Z", "endDate": "2027-03-08T11:30:00Z"}
    inputs = {"state": state, "instanceType": "p5.48xlarge", "availabilityZone": "us-east-1a", **dates, **block}
    world = World(state=saved or {}, objects=[{"type": CAPACITY_BLOCK, "id": BLOCK, "inputs": inputs}])
    return run_mocked(lambda: eks_stack({"train": H100 | {"capacity_block": block_id()}}), world=world, record=record)


@pytest.mark.parametrize("block_id", [lambda: BLOCK, lambda: pulumi.Output.secret(BLOCK)])
def test_an_update_gives_the_blocks_real_end(block_id):
    (warning,) = [text for text in with_block(block_id=block_id).warnings if "capacity-block-ends" in text]

    assert "ends on 2027-03-08 at 11:30 UTC" in warning
    assert "drained from 2027-03-08 at 10:50 UTC" in warning


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        ({"state": "scheduled"}, "has not begun. It runs from 2027-03-01"),
        ({"state": "expired"}, "as expired"),
        ({"instanceType": "p5e.48xlarge"}, "holds p5e.48xlarge"),
        ({"availabilityZone": "us-east-1b"}, "is in us-east-1b"),
    ],
)
@pytest.mark.parametrize(
    "old_pool",
    [
        {(EKS_POOL, "fleet-train"): {"nodeGroupName": "train-oldone"}},
        {(NODE_POOL, "fleet/train"): {"kind": "NodePool"}},
    ],
)
def test_no_pool_is_deleted_for_a_block_that_can_start_no_node(block, reason, old_pool):
    assert any(reason in text and "capacity-block-inactive" in text for text in with_block(**block).warnings)
    record = Mocked()
    with pytest.raises(FleetRunError, match=reason):
        with_block(saved=old_pool, record=record, **block)
    assert record.pools == {}


def upgraded(was, record=None, **keys):
    data = eks_stack({"cpu": keys})
    group = run_mocked(data).pools["cpu"].inputs | {"version": was}
    world = World(state={(EKS_POOL, "fleet-cpu"): group}, objects=[{"type": EKS_POOL, "inputs": group, "nodes": 1}])
    return run_mocked(data, world=world, record=record)


@pytest.mark.parametrize(
    ("was", "keys", "refusal"),
    [
        ("1.35", {"node_version": "1.36", "protect": True}, "is protected"),
        ("1.36", {"node_version": "1.35"}, "cannot take them back"),
    ],
)
def test_an_update_refuses_to_roll_a_protected_pool_or_to_go_back(was, keys, refusal):
    record = Mocked()
    with pytest.raises(FleetRunError, match=refusal):
        upgraded(was, record, **keys)
    assert record.pools == {}


def test_a_protected_pool_may_name_the_version_that_it_has():
    assert upgraded("1.36", node_version="1.36", protect=True).pools["cpu"].inputs["version"] == "1.36"


def test_an_update_warns_of_old_nodes_that_the_stack_file_cannot_show():
    made = upgraded("1.34")

    assert "version" not in made.pools["cpu"].inputs
    assert any("nodes-behind" in text and "run Kubernetes 1.34" in text for text in made.warnings)


def test_under_the_engine_a_version_rolls_in_place_and_a_new_zone_moves_the_placement_group(tmp_path):
    project = Project(tmp_path)
    project.cloud.add(VPC, "vpc-ml", {})

    def deploy(**keys):
        project.configure(eks_stack({"cpu": None, "efa": POOLS["efa"] | keys}))
        project.up()
        calls = project.cloud.take_calls()
        return [(action, type_) for action, type_, _ in calls if type_ in (EKS_POOL, LAUNCH_TEMPLATE, PLACEMENT_GROUP)]

    made = [("create", PLACEMENT_GROUP), ("create", LAUNCH_TEMPLATE), ("create", EKS_POOL)]
    assert deploy(node_version="1.35") == made
    assert deploy() == [("update", EKS_POOL)]
    assert deploy(zones=["us-east-1b"]) == made + [("delete", type_) for _, type_ in reversed(made)]
