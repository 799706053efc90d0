"""How the real provider treats the resources of a foundation."""

import base64
import json
from ipaddress import IPv4Network

from tests.support.fake_cloud import EKS_POOL, LAUNCH_TEMPLATE, NODE_POOL
from tests.support.foundation_rules.base import ProviderRules, Refused

ACCOUNT = "111122223333"
# Who runs Pulumi, unless the cloud has a record of the type CALLER with another `arn`.
DEFAULT_CALLER = f"arn:aws:sts::{ACCOUNT}:assumed-role/laptop/session"
CALLER = "aws:sts:Caller"
# A record of this type has `locations`: the zone ids that offer every instance type.
OFFERINGS = "aws:ec2:Offerings"
SNAPSHOT = "aws:rds/snapshot:Snapshot"
OBJECT = "aws:s3/bucketObject:BucketObject"

VPC = "aws:ec2/vpc:Vpc"
SUBNET = "aws:ec2/subnet:Subnet"
SECURITY_GROUP = "aws:ec2/securityGroup:SecurityGroup"
INGRESS_RULE = "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule"
EGRESS_RULE = "aws:vpc/securityGroupEgressRule:SecurityGroupEgressRule"
PLACEMENT_GROUP = "aws:ec2/placementGroup:PlacementGroup"
ROUTE = "aws:ec2/route:Route"
ROUTE_TABLE = "aws:ec2/routeTable:RouteTable"
ASSOCIATION = "aws:ec2/routeTableAssociation:RouteTableAssociation"
NAT_GATEWAY = "aws:ec2/natGateway:NatGateway"
INTERNET_GATEWAY = "aws:ec2/internetGateway:InternetGateway"
ADDRESS = "aws:ec2/eip:Eip"
ROLE = "aws:iam/role:Role"
ROLE_POLICY = "aws:iam/rolePolicy:RolePolicy"
ATTACHMENT = "aws:iam/rolePolicyAttachment:RolePolicyAttachment"
OIDC_PROVIDER = "aws:iam/openIdConnectProvider:OpenIdConnectProvider"
LOG_GROUP = "aws:cloudwatch/logGroup:LogGroup"
QUEUE = "aws:sqs/queue:Queue"
QUEUE_POLICY = "aws:sqs/queuePolicy:QueuePolicy"
EVENT_RULE = "aws:cloudwatch/eventRule:EventRule"
EVENT_TARGET = "aws:cloudwatch/eventTarget:EventTarget"
CLUSTER = "aws:eks/cluster:Cluster"
ADDON = "aws:eks/addon:Addon"
ACCESS_ENTRY = "aws:eks/accessEntry:AccessEntry"
ACCESS_POLICY = "aws:eks/accessPolicyAssociation:AccessPolicyAssociation"
DATABASE = "aws:rds/instance:Instance"
SUBNET_GROUP = "aws:rds/subnetGroup:SubnetGroup"
PARAMETER_GROUP = "aws:rds/parameterGroup:ParameterGroup"
BUCKET = "aws:s3/bucket:Bucket"
BUCKET_SETTINGS = (
    "aws:s3/bucketPublicAccessBlock:BucketPublicAccessBlock",
    "aws:s3/bucketPolicy:BucketPolicy",
    "aws:s3/bucketLifecycleConfiguration:BucketLifecycleConfiguration",
)

_NAMED = ("name", "namePrefix")
_REGIONAL = {
    VPC: ("cidrBlock",),
    SUBNET: ("vpcId", "cidrBlock", "availabilityZone", "availabilityZoneId"),
    SECURITY_GROUP: (*_NAMED, "description", "vpcId"),
    "aws:ec2/defaultSecurityGroup:DefaultSecurityGroup": ("vpcId",),
    INGRESS_RULE: ("securityGroupId",),
    EGRESS_RULE: ("securityGroupId",),
    PLACEMENT_GROUP: ("name", "strategy"),
    ROUTE: ("routeTableId", "destinationCidrBlock"),
    ROUTE_TABLE: ("vpcId",),
    ASSOCIATION: ("subnetId",),
    NAT_GATEWAY: ("allocationId", "subnetId"),
    INTERNET_GATEWAY: (),
    ADDRESS: ("domain",),
    "aws:ec2/vpcEndpoint:VpcEndpoint": ("vpcId", "serviceName", "vpcEndpointType"),
    LOG_GROUP: _NAMED,
    QUEUE: _NAMED,
    QUEUE_POLICY: ("queueUrl",),
    EVENT_RULE: _NAMED,
    EVENT_TARGET: ("rule", "targetId"),
    # The real provider replaces a cluster for new subnets only when the program asks. The stand-in has no diff
    # of nested keys, by which the engine would see that.
    CLUSTER: (
        *("name", "roleArn", "bootstrapSelfManagedAddons", "vpcConfig.subnetIds"),
        "accessConfig.bootstrapClusterCreatorAdminPermissions",
    ),
    ADDON: ("clusterName", "addonName"),
    ACCESS_ENTRY: ("clusterName", "principalArn", "type"),
    ACCESS_POLICY: ("clusterName", "principalArn", "policyArn", "accessScope"),
    DATABASE: ("identifierPrefix", "engine", "dbName", "username", "storageEncrypted"),
    SUBNET_GROUP: _NAMED,
    PARAMETER_GROUP: (*_NAMED, "family", "description"),
    BUCKET: ("bucket", "bucketPrefix"),
    **dict.fromkeys(BUCKET_SETTINGS, ("bucket",)),
}
_ID_PREFIXES = {VPC: "vpc", SUBNET: "subnet", SECURITY_GROUP: "sg", ROUTE_TABLE: "rtb", NAT_GATEWAY: "nat"}
_ID_PREFIXES |= {INTERNET_GATEWAY: "igw", ADDRESS: "eipalloc"}
# The arguments that name other resources, and those resources' type.
_REFERENCES = {
    "vpcId": VPC,
    **dict.fromkeys(("subnetId", "subnetIds"), SUBNET),
    **dict.fromkeys(("routeTableId", "routeTableIds"), ROUTE_TABLE),
    **dict.fromkeys(("securityGroupId", "referencedSecurityGroupId", "vpcSecurityGroupIds"), SECURITY_GROUP),
    "gatewayId": INTERNET_GATEWAY,
    "natGatewayId": NAT_GATEWAY,
    "allocationId": ADDRESS,
    "role": ROLE,
    "rule": EVENT_RULE,
    "clusterName": CLUSTER,
    "dbSubnetGroupName": SUBNET_GROUP,
    "parameterGroupName": PARAMETER_GROUP,
    "bucket": BUCKET,
}
# The zones' ids, in the order of their names. The names differ from one account to the next.
_ZONES = {
    "us-east-1": ("use1", (6, 1, 2, 4, 3, 5)),
    "us-west-1": ("usw1", (3, 2, 1)),
    "us-west-2": ("usw2", (2, 1, 3, 4)),
}
_REFUSED_ZONES = ("use1-az3", "usw1-az2", "cac1-az3")


def zone_ids(region):
    """Return each zone's id, by its name."""
    prefix, numbers = _ZONES.get(region, ("".join(word[0] for word in region.split("-")), (2, 3, 1)))
    return {region + letter: f"{prefix}-az{number}" for letter, number in zip("abcdef", numbers, strict=False)}


def _all(objects, type_, **inputs):
    return [each for each in objects if each["type"] == type_ and inputs.items() <= each["inputs"].items()]


def _references(inputs):
    """Return the type and id of each resource that the arguments name."""
    flat = inputs | inputs.get("vpcConfig", {})
    named = ((type_, flat[key]) for key, type_ in _REFERENCES.items() if key in flat)
    return {(type_, id_) for type_, ids in named for id_ in (ids if isinstance(ids, list) else [ids])}


def _caller(objects):
    return next((each["inputs"]["arn"] for each in _all(objects, CALLER)), DEFAULT_CALLER)


def _has_policy(objects, role_arn, name):
    attached = _all(objects, ATTACHMENT, role=role_arn.rpartition("/")[2])
    return any(each["inputs"]["policyArn"].endswith(f"/{name}") for each in attached)


def _is_bare(type_, inputs):
    """Return whether this is a cluster that a test's own program made with few arguments."""
    return type_ == CLUSTER and "accessConfig" not in inputs


class AwsRules(ProviderRules):
    replacing = {type_: (*fields, "region") for type_, fields in _REGIONAL.items()} | {
        ROLE: _NAMED,
        ROLE_POLICY: (*_NAMED, "role"),
        ATTACHMENT: ("role", "policyArn"),
        OIDC_PROVIDER: ("url",),
    }

    def identify(self, type_, inputs, serial):
        if type_ in _ID_PREFIXES:
            return f"{_ID_PREFIXES[type_]}-{serial}"
        if type_ in (ADDON, ACCESS_ENTRY, ACCESS_POLICY):
            return ":".join(
                inputs[key] for key in ("clusterName", "addonName", "principalArn", "policyArn") if key in inputs
            )
        prefix = next((inputs[key] for key in ("namePrefix", "bucketPrefix", "identifierPrefix") if key in inputs), "")
        return inputs.get("name") or inputs.get("bucket") or prefix + serial

    def computed(self, type_, inputs, serial):
        region = inputs.get("region")
        if type_ == CLUSTER:
            name = inputs.get("name") or "ml"
            if _is_bare(type_, inputs):
                return {"name": name}
            return {
                "arn": f"arn:aws:eks:{region}:{ACCOUNT}:cluster/{name}",
                "endpoint": f"https://{name}.eks.invalid",
                "certificateAuthority": {"data": base64.b64encode(b"stand-in authority").decode()},
                "identities": [{"oidcs": [{"issuer": f"https://oidc.eks.invalid/id/{serial}"}]}],
                "vpcConfig": inputs["vpcConfig"] | {"clusterSecurityGroupId": f"sg-cluster{serial}"},
            }
        if type_ == ROLE:
            name = self.identify(type_, inputs, serial)
            return {"name": name, "arn": f"arn:aws:iam::{ACCOUNT}:role/{name}"}
        if type_ in (QUEUE, EVENT_RULE):
            name = self.identify(type_, inputs, serial)
            if type_ == EVENT_RULE:
                return {"name": name, "arn": f"arn:aws:events:{region}:{ACCOUNT}:rule/{name}"}
            return {"name": name, "arn": f"arn:aws:sqs:{region}:{ACCOUNT}:{name}", "url": f"https://sqs.invalid/{name}"}
        if type_ == OIDC_PROVIDER:
            return {"arn": f"arn:aws:iam::{ACCOUNT}:oidc-provider/{inputs.get('url', '').removeprefix('https://')}"}
        if type_ == DATABASE:
            return {"address": f"{self.identify(type_, inputs, serial)}.{region}.rds.invalid"}
        return {}

    def deletes_first(self, type_, inputs):
        return type_ in (CLUSTER, LOG_GROUP) and not _is_bare(type_, inputs)

    def check_create(self, type_, inputs, objects):
        if type_ == EKS_POOL:
            # Many tests create pools in a cluster that the stand-in never saw.
            if any(
                not _is_bare(CLUSTER, each["inputs"]) for each in _all(objects, CLUSTER, name=inputs["clusterName"])
            ):
                self._check_nodes_can_join(inputs, objects)
        elif type_ in self.replacing and not _is_bare(type_, inputs):
            self._check_references(inputs, objects)
            self._check_own_rules(type_, inputs, objects)

    def _check_references(self, inputs, objects):
        if missing := _references(inputs) - {(each["type"], each["id"]) for each in objects}:
            raise Refused(f"NotFound: {sorted(missing)}")

    def _check_own_rules(self, type_, inputs, objects):
        if type_ == SUBNET:
            wanted = IPv4Network(inputs["cidrBlock"])
            others = _all(objects, SUBNET, vpcId=inputs["vpcId"])
            if any(wanted.overlaps(IPv4Network(each["inputs"]["cidrBlock"])) for each in others):
                raise Refused(f"InvalidSubnet.Conflict: {wanted}")
        elif type_ in (CLUSTER, SUBNET_GROUP):
            named = _references(inputs)
            zones = {s["inputs"]["availabilityZoneId"] for s in _all(objects, SUBNET) if (SUBNET, s["id"]) in named}
            if len(zones) < 2 or (type_ == CLUSTER and zones.intersection(_REFUSED_ZONES)):
                raise Refused(f"UnsupportedAvailabilityZoneException: {sorted(zones)}")
            if type_ == CLUSTER and not _has_policy(objects, inputs["roleArn"], "AmazonEKSClusterPolicy"):
                raise Refused("InvalidParameterException: the role lacks AmazonEKSClusterPolicy")
        elif type_ == NAT_GATEWAY and _all(objects, NAT_GATEWAY, allocationId=inputs["allocationId"]):
            raise Refused("Resource.AlreadyAssociated")
        elif type_ == ADDON and inputs["addonName"] == "coredns":
            if not _all(objects, EKS_POOL, clusterName=inputs["clusterName"]):
                raise Refused("the add-on is DEGRADED: InsufficientNumberOfReplicas")
        elif type_ == ACCESS_ENTRY:
            # EKS made an entry for the creator. In the stand-in, the default caller creates every cluster.
            if inputs["principalArn"].endswith(f"/{DEFAULT_CALLER.split('/')[1]}"):
                raise Refused("ResourceInUseException: The specified access entry resource is already in use")
            if _all(objects, EKS_POOL, nodeRoleArn=inputs["principalArn"]):
                raise Refused("ResourceInUseException: EKS has made an access entry for this node role")
        elif type_ == ROLE_POLICY and len(inputs["policy"].replace(" ", "")) > 10_240:
            raise Refused("LimitExceeded: Maximum policy size of 10240 bytes exceeded")
        elif type_ == ACCESS_POLICY and not _all(objects, ACCESS_ENTRY, principalArn=inputs["principalArn"]):
            raise Refused("ResourceNotFoundException: The specified principalArn could not be found")
        elif type_ == ROLE and len(json.dumps(json.loads(inputs["assumeRolePolicy"])).replace(" ", "")) > 2048:
            raise Refused("LimitExceeded: Cannot exceed quota for ACLSizePerRole: 2048")

    def _check_nodes_can_join(self, inputs, objects):
        self._check_references(inputs, objects)
        tables = [_all(objects, ASSOCIATION, subnetId=subnet) for subnet in inputs["subnetIds"]]
        needs = {
            "a route out": all(
                own and _all(objects, ROUTE, routeTableId=own[0]["inputs"]["routeTableId"]) for own in tables
            ),
            "the network plugin": _all(objects, ADDON, clusterName=inputs["clusterName"], addonName="vpc-cni"),
            "the worker policy": _has_policy(objects, inputs["nodeRoleArn"], "AmazonEKSWorkerNodePolicy"),
        }
        if lacking := [what for what, is_there in needs.items() if not is_there]:
            raise Refused(f"NodeCreationFailure: the instances failed to join the cluster without {lacking}")

    def check_update(self, record, inputs, objects):
        type_, old = record["type"], record["inputs"]
        if (
            type_ == DATABASE
            and old["allocatedStorage"] != inputs["allocatedStorage"] < old["allocatedStorage"] * 11 / 10
        ):
            raise Refused("InvalidParameterCombination: the storage must grow by at least 10%")
        if type_ == SUBNET_GROUP and not set(old["subnetIds"]) & set(inputs["subnetIds"]):
            raise Refused("InvalidParameterValue: the new subnets are not in the same VPC as the existing group")
        if type_ == CLUSTER and not _is_bare(type_, inputs):
            before, after = (int(each["version"].split(".")[1]) for each in (old, inputs))
            if after - before not in (0, 1):
                raise Refused(f"InvalidParameterException: unsupported update from 1.{before} to 1.{after}")
            # The provider reads the cluster back, and this output is partly an argument.
            record["computed"]["vpcConfig"] |= inputs["vpcConfig"]

    def delete(self, record, objects):
        type_, id_, inputs = record["type"], record["id"], record["inputs"]
        if type_ not in self.replacing or _is_bare(type_, inputs):
            return []
        if inputs.get("deletionProtection"):
            raise Refused(f"{id_} has deletion protection")
        users = [
            each for each in objects if each["type"].startswith("aws:") and (type_, id_) in _references(each["inputs"])
        ]
        if type_ == BUCKET and _all(users, OBJECT) and not inputs.get("forceDestroy"):
            raise Refused(f"BucketNotEmpty: {id_}")
        if type_ == CLUSTER:
            users = _all(users, EKS_POOL)
            if left := [each["id"] for each in _all(objects, NODE_POOL) if each["id"].startswith(f"{id_}|")]:
                # EKS would delete the cluster, and the machines would run on. The stand-in makes that an error.
                raise Refused(f"nothing could end the machines of {left}")
        # A launch template or a route may name what is gone, and a bucket takes its objects and settings along.
        blocking = [each["id"] for each in users if each["type"] not in (LAUNCH_TEMPLATE, ROUTE)]
        if blocking and type_ != BUCKET:
            raise Refused(f"DependencyViolation: {id_} is in use by {blocking}")
        if type_ == DATABASE and not inputs.get("skipFinalSnapshot"):
            name = inputs.get("finalSnapshotIdentifier")
            if not name or any(each["id"] == name for each in _all(objects, SNAPSHOT)):
                raise Refused(f"DBSnapshotAlreadyExists, or no finalSnapshotIdentifier: {name}")
            return [{"type": SNAPSHOT, "id": name, "inputs": {"dbInstanceIdentifier": id_}, "computed": {}}]
        return []

    def answer(self, token, args, objects):
        match token:
            case "aws:index/getAvailabilityZones:getAvailabilityZones":
                zones = zone_ids(args["region"])
                return {"names": list(zones), "zoneIds": list(zones.values())}
            case "aws:index/getCallerIdentity:getCallerIdentity":
                return {"accountId": ACCOUNT, "arn": _caller(objects)}
            case "aws:ec2/getInstanceTypeOfferings:getInstanceTypeOfferings":
                everywhere = {"locations": list(zone_ids(args["region"]).values())}
                return next((each["inputs"] for each in _all(objects, OFFERINGS)), everywhere)
            case "aws:eks/getAddonVersion:getAddonVersion":
                return {"version": f"v{args['kubernetesVersion']}.0-eksbuild.1"}
        return None
