"""What the foundation on AWS registers, on Pulumi's mocks."""

import json
from functools import cache
from ipaddress import IPv4Network
from itertools import combinations

import pytest

from flyte_fleet import FleetError
from tests.foundation.support import VERSIONS, foundation_stack
from tests.support import mocked
from tests.support.fake_cloud import EKS_POOL, LAUNCH_TEMPLATE
from tests.support.foundation_rules import aws
from tests.support.mocked import Mocked, World, run_mocked

# Importing the SDK's S3 module warns about each of its deprecated classes.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*has been deprecated in favor:DeprecationWarning")]

REGION = "us-east-1"
CI, READER, LAPTOP = (f"arn:aws:iam::{aws.ACCOUNT}:role/{name}" for name in ("ci", "reader", "sso/eu-west-1/laptop"))
DEPLOYMENT = "kubernetes:apps/v1:Deployment"


def every_key():
    stack = foundation_stack(
        "eks",
        VERSIONS[1],
        protect=False,
        delete_data=True,
        admins=[CI, f"arn:aws:iam::{aws.ACCOUNT}:user/ada"],
        previewers=[READER, CI],
        api_access=["203.0.113.0/24", "198.51.100.7/32"],
        network={"cidr": "172.24.0.0/18"},
        system={"machine": "m7g.xlarge", "nodes": 3},
        database={"size": "db.m7g.large", "disk_gb": 100, "high_availability": True},
    )
    stack["cluster"] |= {"name": "ML_" + "x" * 97, "zones": ["us-east-1a", "us-east-1d"], "karpenter": "self-managed"}
    stack["pools"]["gpu"]["zones"] = ["us-east-1f"]
    return stack


@cache
def default():
    return run_mocked(foundation_stack("eks"))


@cache
def full():
    return run_mocked(every_key())


def part(record, type_, name):
    (found,) = (each for each in record.of_type(type_) if each.name == f"foundation-{name}")
    return found


def needs(resource):
    """Return the type and name of each resource that this one depends on."""
    return {(urn.split("::")[2].rpartition("$")[2], urn.split("::", 3)[3]) for urn in resource.request.dependencies}


def zones_of(record, pool):
    subnets = {each.name: each.inputs["availabilityZoneId"] for each in record.of_type(aws.SUBNET)}
    zones = [subnets[name] for type_, name in needs(record.pools[pool]) if type_ == aws.SUBNET]
    assert len(zones) == len(record.pools[pool].inputs["subnetIds"])
    return sorted(zones)


def cloud_inputs(record):
    """Return the arguments of AWS's resources, without the password, which mocks do not keep from run to run."""
    own = (each for each in record.resources if each.type.startswith("aws:"))
    return {(each.type, each.name): each.inputs | {"password": None} for each in own}


def statements(record, type_, name):
    return json.loads(part(record, type_, name).inputs["assumeRolePolicy" if type_ == aws.ROLE else "policy"])[
        "Statement"
    ]


def trusted(record, role):
    (statement,) = statements(record, aws.ROLE, role)
    return {
        test: value for test, keys in statement["Condition"].items() for key, value in keys.items() if ":sub" in key
    }


def record_of(type_, **inputs):
    return {"type": type_, "id": type_, "inputs": inputs, "computed": {}}


@pytest.fixture
def deploy(monkeypatch):
    """Return a function that runs an update with the state that an earlier run left."""

    def run(stack, earlier, *objects):
        usual = mocked._Cloud.call

        def call(cloud, args):
            if not args.token.endswith(":readStackResourceOutputs"):
                return usual(cloud, args)
            owners = {aws.CLUSTER: "Foundation", EKS_POOL: "Fleet"}
            resources = {
                f"urn:pulumi:mocked::project::flyte-fleet:index:{owners[type_]}${type_}::{name}": {
                    "type": type_,
                    "outputs": outputs,
                }
                for (type_, name), outputs in earlier.saved.items()
                if type_ in owners
            }
            return {"outputs": resources}

        with monkeypatch.context() as patch:
            patch.setattr(mocked._Cloud, "call", call)
            pools = [record_of(EKS_POOL, **each.inputs) | {"nodes": 0} for each in earlier.of_type(EKS_POOL)]
            return run_mocked(stack, world=World(state={}, objects=[*objects, *pools]))

    return run


@pytest.mark.parametrize("record", [default, full])
def test_subnets_are_apart_and_in_no_refused_zone(record):
    subnets = [each.inputs for each in record().of_type(aws.SUBNET)]
    ranges = [IPv4Network(each["cidrBlock"]) for each in subnets]
    assert {each["availabilityZoneId"] for each in subnets} == {f"use1-az{number}" for number in (1, 2, 4, 5, 6)}
    assert all(each.subnet_of(IPv4Network(record().one(aws.VPC).inputs["cidrBlock"])) for each in ranges)
    assert not any(one.overlaps(other) for one, other in combinations(ranges, 2))
    assert not any(each["mapPublicIpOnLaunch"] for each in subnets)


def test_a_pool_gets_the_subnets_of_its_own_zones():
    ids = aws.zone_ids(REGION)
    assert zones_of(full(), "gpu") == [ids["us-east-1f"]]
    assert zones_of(full(), "cpu") == sorted([ids["us-east-1a"], ids["us-east-1d"]])


def test_a_pool_without_zones_is_in_one_that_offers_its_machine():
    assert zones_of(default(), "gpu") == ["use1-az1"]
    offered = record_of(aws.OFFERINGS, locations=["use1-az3", "use1-az6", "use1-az5"])
    assert zones_of(run_mocked(foundation_stack("eks"), world=World(objects=[offered])), "gpu") == ["use1-az5"]


def test_a_deployed_pool_stays_in_its_zone_and_a_replacement_chooses_anew(deploy):
    stack = foundation_stack("eks")
    stack["pools"]["gpu"]["machine"] = "g6.4xlarge"
    pools = deploy(stack, default()).pools
    assert "subnetIds" in pools["cpu"].request.ignoreChanges
    assert "subnetIds" not in pools["gpu"].request.ignoreChanges


def test_a_pool_in_a_new_zone_changes_nothing_else():
    stack = foundation_stack("eks")
    stack["pools"]["far"] = {"machine": "g6.xlarge", "max": 1, "zones": ["us-east-1e", "us-east-1f"]}
    record = run_mocked(stack)
    assert {key: each for key, each in cloud_inputs(record).items() if "fleet-far" not in key[1]} == cloud_inputs(
        default()
    )
    assert zones_of(record, "far") == ["use1-az5"]
    assert any("The pool far gets no node in us-east-1e" in warning for warning in record.warnings)


def test_a_pool_with_no_usable_zone_stops_the_update_before_any_resource():
    stack, record = foundation_stack("eks"), Mocked()
    stack["pools"]["gpu"]["zones"] = ["us-east-1e"]
    with pytest.raises(FleetError, match="gpu names us-east-1e, which this account lacks or EKS refuses"):
        run_mocked(stack, record=record)
    assert cloud_inputs(record) == {}


def test_without_any_look_up_the_same_network_is_made():
    functions = (
        "index/getAvailabilityZones",
        "index/getCallerIdentity",
        "ec2/getInstanceTypeOfferings",
        "eks/getAddonVersion",
    )
    world = World(denied=tuple(f"aws:{name}:{name.partition('/')[2]}" for name in functions))
    record = run_mocked(foundation_stack("eks"), world=world)
    assert cloud_inputs(record).keys() == cloud_inputs(default()).keys()
    assert [each.inputs for each in record.of_type(aws.VPC)] == [default().one(aws.VPC).inputs]


def test_the_cluster_s_region_wins_and_gives_the_partition():
    stack = foundation_stack("eks")
    stack["cluster"]["location"] = "us-gov-west-1"
    inputs = cloud_inputs(run_mocked(stack, {"aws:region": REGION}))
    assert {each.get("region") for (type_, _), each in inputs.items() if ":iam/" not in type_} == {"us-gov-west-1"}
    assert {each["policyArn"].split(":")[1] for each in inputs.values() if "policyArn" in each} == {"aws-us-gov"}


def test_only_names_that_hold_the_cluster_s_are_fixed():
    fixed = [each[key] for each in cloud_inputs(default()).values() for key in ("name", "identifier") if key in each]
    assert sorted(fixed) == ["/aws/eks/ml/cluster", "ml"]
    assert "bucket" not in default().one(aws.BUCKET).inputs


@pytest.mark.parametrize(("protect", "delete_data"), [(True, True), (False, False)])
def test_protect_and_delete_data_do_one_thing_each(protect, delete_data):
    record = run_mocked(foundation_stack("eks", protect=protect, delete_data=delete_data))
    cluster, database, bucket = map(record.one, (aws.CLUSTER, aws.DATABASE, aws.BUCKET))
    assert [each.request.protect for each in (cluster, database, bucket)] == [protect] * 3
    assert [each.inputs["deletionProtection"] for each in (cluster, database)] == [protect] * 2
    lost = [
        bucket.inputs["forceDestroy"],
        database.inputs["skipFinalSnapshot"],
        database.inputs["deleteAutomatedBackups"],
    ]
    assert lost == [delete_data] * 3
    assert ("finalSnapshotIdentifier" in database.inputs) != delete_data
    assert {each.request.retainOnDelete for each in record.resources if ":s3/" in each.type} == {not delete_data}


def test_only_the_system_pool_reaches_the_database():
    record = default()
    assert needs(record.one(aws.INGRESS_RULE)) == {
        (aws.SECURITY_GROUP, f"foundation-{name}") for name in ("system", "database")
    }
    rule = record.one(aws.INGRESS_RULE).inputs
    assert record.one(aws.DATABASE).inputs["vpcSecurityGroupIds"] == [rule["securityGroupId"]]
    groups = {each.name: each.inputs.get("vpcSecurityGroupIds", ()) for each in record.of_type(LAUNCH_TEMPLATE)}
    assert [name for name, own in groups.items() if rule["referencedSecurityGroupId"] in own] == ["foundation-system"]
    assert groups["foundation-system"][0].startswith("sg-cluster")
    assert {each.inputs["metadataOptions"]["httpPutResponseHopLimit"] for each in record.of_type(LAUNCH_TEMPLATE)} == {
        1
    }


def test_no_policy_has_a_wildcard_action_and_flyte_reaches_only_its_bucket():
    for each in (*full().of_type(aws.ROLE_POLICY), full().one(aws.BUCKET_SETTINGS[1])):
        assert not any(
            "*" in action for one in json.loads(each.inputs["policy"])["Statement"] for action in one["Action"]
        )
    bucket = full().one(aws.BUCKET_SETTINGS[0]).inputs["bucket"]
    for role in ("server", "tasks"):
        resources = [each["Resource"] for each in statements(full(), aws.ROLE_POLICY, role)]
        assert resources == [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]


def test_each_role_trusts_its_own_account():
    assert trusted(default(), "server") == {"StringEquals": ["system:serviceaccount:flyte:flyte-binary"]}
    assert trusted(default(), "tasks") == {"StringLike": ["system:serviceaccount:*:flyte-tasks"]}
    assert trusted(full(), "tasks") == {"StringEquals": ["system:serviceaccount:flyte:flyte-tasks"]}
    assert trusted(full(), "autoscaler") == {"StringEquals": ["system:serviceaccount:kube-system:cluster-autoscaler"]}


def granted(record):
    return {
        each.inputs["principalArn"]: each.inputs["policyArn"].rpartition("/")[2]
        for each in record.of_type(aws.ACCESS_POLICY)
    }


def test_admins_change_the_cluster_and_previewers_read_it():
    assert granted(full()) == {
        CI: "AmazonEKSClusterAdminPolicy",
        f"arn:aws:iam::{aws.ACCOUNT}:user/ada": "AmazonEKSClusterAdminPolicy",
        READER: "AmazonEKSAdminViewPolicy",
    }


def test_the_creator_never_gets_a_second_entry_and_another_caller_removes_nobody(deploy):
    stack, ci = (
        foundation_stack("eks", admins=[CI, LAPTOP]),
        record_of(aws.CALLER, arn=f"arn:aws:sts::{aws.ACCOUNT}:assumed-role/ci/7"),
    )
    first = run_mocked(stack)
    assert first.one(aws.CLUSTER).inputs["accessConfig"]["bootstrapClusterCreatorAdminPermissions"]
    assert list(granted(first)) == [CI]
    later = deploy(stack, first, ci)
    assert list(granted(later)) == [CI]
    assert later.one(aws.CLUSTER).inputs == first.one(aws.CLUSTER).inputs
    # A new cluster has a new creator.
    stack["cluster"]["name"] = "other"
    assert list(granted(deploy(stack, first, ci))) == [LAPTOP]


def test_nodes_reach_the_api_whatever_api_access_says():
    for record, ranges in ((default(), ["0.0.0.0/0"]), (full(), ["198.51.100.7/32", "203.0.113.0/24"])):
        config = record.one(aws.CLUSTER).inputs["vpcConfig"]
        assert (config["endpointPrivateAccess"], config["publicAccessCidrs"]) == (True, ranges)


def test_a_new_version_reaches_the_control_plane_the_system_pool_and_what_runs_there():
    stack = foundation_stack("eks")
    stack["cluster"]["version"] = "1.37"
    record, before = run_mocked(stack), cloud_inputs(default())
    changed = {
        name: each.get("version") or each["addonVersion"][1:5]
        for (type_, name), each in cloud_inputs(record).items()
        if each != before[type_, name]
    }
    assert changed == {
        f"foundation-{name}": "1.37" for name in ("cluster", "system", "vpc-cni", "kube-proxy", "coredns")
    }
    assert record.one(DEPLOYMENT).inputs["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":v1.37.0")


def test_a_new_system_machine_gets_a_pool_beside_the_old_one():
    old, new = (part(record, EKS_POOL, "system") for record in (default(), full()))
    assert old.inputs["nodeGroupName"] != new.inputs["nodeGroupName"]
    assert (new.request.deleteBeforeReplaceDefined, new.request.deleteBeforeReplace) == (True, False)
    assert (old.inputs["amiType"], new.inputs["amiType"]) == ("AL2023_x86_64_STANDARD", "AL2023_ARM_64_STANDARD")


def test_the_autoscaler_finds_and_changes_only_this_cluster_s_groups():
    pod = default().one(DEPLOYMENT).inputs["spec"]["template"]["spec"]
    assert pod["nodeSelector"] == part(default(), EKS_POOL, "system").inputs["labels"]
    assert pod["containers"][0]["env"] == [{"name": "AWS_REGION", "value": REGION}]
    assert {
        "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/ml",
        "--node-info-cache-expire-time=10m",
        "--expander=least-waste",
    } <= set(pod["containers"][0]["command"])
    _, groups, writes = statements(default(), aws.ROLE_POLICY, "autoscaler")
    assert groups["Resource"] == f"arn:aws:eks:{REGION}:{aws.ACCOUNT}:nodegroup/ml/*"
    assert writes["Condition"] == {"StringEquals": {"aws:ResourceTag/k8s.io/cluster-autoscaler/ml": "owned"}}


def test_no_autoscaler_is_installed_beside_an_external_one():
    stack = foundation_stack("eks")
    stack["cluster"]["autoscaler"] = "external"
    assert [each.name for each in run_mocked(stack).resources if each.name.endswith("autoscaler")] == []


def test_an_edit_of_max_keeps_the_live_node_count():
    deployed = default().pools["cpu"].inputs
    stack = foundation_stack("eks")
    stack["pools"]["cpu"]["max"] = 9
    live = record_of(EKS_POOL, **deployed) | {"nodes": 3}
    sizes = run_mocked(stack, world=World(objects=[live])).pools["cpu"].inputs["scalingConfig"]
    assert sizes == {"minSize": 0, "maxSize": 9, "desiredSize": 3}


def test_the_kubeconfig_holds_no_credential_and_names_region_and_profile():
    record = run_mocked(foundation_stack("eks"), {"aws:profile": "ml-admin"})
    config = json.loads(record.saved["flyte-fleet:index:Foundation", "foundation"]["kubeconfig"])
    assert config["clusters"][0]["cluster"].keys() == {"server", "certificate-authority-data"}
    (login,) = config["users"][0]["user"].values()
    assert (
        " ".join(login["args"]) == f"eks get-token --cluster-name ml --output json --region {REGION} --profile ml-admin"
    )
