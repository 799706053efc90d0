"""How the real providers behave, for the stand-ins. It is written from their sources, never from the fleet's."""

import base64
import json

from tests.support import karpenter_rules
from tests.support.fake_cloud import (
    AKS_POOL,
    EKS_POOL,
    GKE_POOL,
    KARPENTER_TYPES,
    LAUNCH_TEMPLATE,
    RELEASE,
    SCALING_GROUP_TAG,
)
from tests.support.foundation_rules.aws import AwsRules
from tests.support.foundation_rules.azure import AzureRules
from tests.support.foundation_rules.base import ProviderRules, Refused
from tests.support.foundation_rules.gcp import GcpRules

REGION = "us-east-1"
AUTHORITY = base64.b64encode(b"stand-in authority").decode()
CAPACITY_BLOCK = "aws:ec2:CapacityBlock"
AKS_TOKEN = "stand-in-cluster-token"

_NODE_CONFIG = ("guestAccelerators", "spot", "serviceAccount", "oauthScopes", "localSsdCount", "gvnic", "metadata")
REPLACING = {
    GKE_POOL: (
        *("name", "cluster", "location", "project", "initialNodeCount", "maxPodsPerNode", "placementPolicy"),
        *(f"nodeConfig.{field}" for field in (*_NODE_CONFIG, "reservationAffinity", "shieldedInstanceConfig")),
    ),
    EKS_POOL: (
        *("nodeGroupName", "clusterName", "region", "instanceTypes", "amiType", "capacityType", "diskSize"),
        *("subnetIds", "nodeRoleArn", "launchTemplate.id", "launchTemplate.name"),
    ),
    AKS_POOL: ("agentPoolName", "resourceGroupName", "resourceName", "vmSize", "gpuInstanceProfile"),
    LAUNCH_TEMPLATE: ("name", "namePrefix", "region"),
    SCALING_GROUP_TAG: ("autoscalingGroupName", "tag.key", "region"),
    RELEASE: ("name", "namespace"),
}
KUBERNETES_REPLACING = ("metadata.name", "metadata.namespace", "spec.selector")
# The provider previews a change of these as an update, and Azure then refuses it.
_AKS_CREATE_ONLY = (
    *("scaleSetPriority", "spotMaxPrice", "scaleSetEvictionPolicy", "gpuProfile", "maxPods", "osDiskType"),
    *("osDiskSizeGB", "availabilityZones", "vnetSubnetID", "capacityReservationGroupID"),
)

_EKS_STATUS = {"well": "ACTIVE", "failed": "CREATE_FAILED", "short": "DEGRADED", "pending": "CREATING"}
_AKS_STATUS = {"well": "Succeeded", "failed": "Failed", "short": "Failed", "pending": "Creating"}
_HELM_STATUS = {"well": "deployed", "failed": "failed", "pending": "pending-upgrade"}


_FOUNDATIONS = {"aws": AwsRules(), "gcp": GcpRules(), "azure-native": AzureRules()}
for _rules in _FOUNDATIONS.values():
    REPLACING = _rules.replacing | REPLACING


def foundation_rules(type_or_token):
    if type_or_token in (*KARPENTER_TYPES, karpenter_rules.DECODE):
        return karpenter_rules.KarpenterRules()
    return _FOUNDATIONS.get(type_or_token.partition(":")[0], ProviderRules())


def at(data, path):
    for step in path.split("."):
        data = data.get(step) if isinstance(data, dict) else data
    return data


def identify(type_, inputs, serial):
    """Return a new resource's id. Creating a second resource with the same id fails."""
    if type_ == GKE_POOL:
        return f"{inputs['location']}/{inputs['cluster']}/{inputs['name']}"
    if type_ == EKS_POOL:
        return f"{inputs['clusterName']}:{inputs['nodeGroupName']}"
    if type_ == AKS_POOL:
        return f"{inputs['resourceGroupName']}/{inputs['resourceName']}/{inputs['agentPoolName']}"
    if type_ == SCALING_GROUP_TAG:
        return f"{inputs['autoscalingGroupName']},{inputs['tag']['key']}"
    if type_ == LAUNCH_TEMPLATE:
        return f"lt-{serial}"
    if type_.startswith("kubernetes:"):
        named = inputs if type_ == RELEASE else inputs["metadata"]
        return "/".join(filter(None, (named.get("namespace"), named["name"])))
    return foundation_rules(type_).identify(type_, inputs, serial)


def computed(type_, inputs, serial):
    if type_ == EKS_POOL:
        return {"resources": [{"autoscalingGroups": [{"name": f"eks-{inputs['nodeGroupName']}-{serial}"}]}]}
    if type_ == LAUNCH_TEMPLATE:
        return {"latestVersion": 1}
    if type_ in foundation_rules(type_).replacing:
        return foundation_rules(type_).computed(type_, inputs, serial)
    # A cluster, or anything else that a test's own program makes.
    return {} if type_ in REPLACING or type_.startswith("kubernetes:") else {"name": inputs.get("name") or "ml"}


def status(record):
    """Return the outputs that tell how a pool or release is doing, in its provider's words."""
    type_, health = record["type"], record.get("health", "well")
    if type_ == EKS_POOL:
        return {"status": _EKS_STATUS[health]}
    if type_ == AKS_POOL:
        return {"provisioningState": _AKS_STATUS[health], "name": record["inputs"]["agentPoolName"]}
    if type_ == GKE_POOL:
        # The provider has no status. It lists an instance group for each zone.
        zones = range(_gke_zones(record["inputs"]))
        return {"managedInstanceGroupUrls": [f"https://compute.invalid/{record['id']}/{zone}" for zone in zones]}
    if type_ in KARPENTER_TYPES:
        return karpenter_rules.live(record)
    if type_ == RELEASE:
        return {"status": {"status": _HELM_STATUS[health], "revision": record.get("revision", 1)}}
    return {}


def _gke_zones(inputs):
    return len(inputs.get("nodeLocations", ())) or (1 if inputs["location"].count("-") == 2 else 3)


def node_count(type_, inputs, old=None):
    """Return a pool's node count once the cloud has these arguments. `old` is its record before an update."""
    if type_ == GKE_POOL:
        return old["nodes"] if old else inputs.get("initialNodeCount", 0) * _gke_zones(inputs)
    if type_ == AKS_POOL:
        if old and (fixed := [key for key in _AKS_CREATE_ONLY if old["inputs"].get(key) != inputs.get(key)]):
            raise Refused(f"PropertyChangeNotAllowed: {fixed}")
        return inputs["count"]
    if type_ == EKS_POOL:
        sizes = inputs["scalingConfig"]
        if not sizes["minSize"] <= sizes["desiredSize"] <= sizes["maxSize"] or sizes["maxSize"] < 1:
            raise Refused(f"InvalidParameterException: the desired size is not between the limits: {sizes}")
        return sizes["desiredSize"]
    return None


def with_live_count(type_, properties, nodes):
    if type_ == EKS_POOL:
        return properties | {"scalingConfig": properties["scalingConfig"] | {"desiredSize": nodes}}
    return properties | {"count": nodes} if type_ == AKS_POOL else properties


def answer(token, args, objects=()):
    """Return the result of a provider function."""
    if (answered := foundation_rules(token).answer(token, args, objects)) is not None:
        return answered
    groups = {
        each["inputs"]["nodeGroupName"]: with_live_count(EKS_POOL, each["inputs"], each["nodes"])
        for each in objects
        if each["type"] == EKS_POOL and each["inputs"]["clusterName"] == args.get("clusterName")
    }
    match token:
        case "gcp:container/getCluster:getCluster":
            pools = _inputs(objects, GKE_POOL, "cluster", args["name"])
            return {
                "endpoint": f"{args['name']}.gke.invalid",
                "masterAuths": [{"clusterCaCertificate": AUTHORITY}],
                "nodePools": [{"name": each["name"], "nodeConfigs": [each["nodeConfig"]]} for each in pools],
            }
        case "gcp:compute/getInstanceGroup:getInstanceGroup":
            for each in objects:
                if args["selfLink"] in (urls := status(each).get("managedInstanceGroupUrls", ())):
                    nodes = each["nodes"] if each.get("health", "well") == "well" else 0
                    return {"instances": [f"node-{n}" for n in range(urls.index(args["selfLink"]), nodes, len(urls))]}
            raise Refused(f"{args['selfLink']} was not found")
        case "azure-native:containerservice:getManagedCluster":
            pools = _inputs(objects, AKS_POOL, "resourceName", args["resourceName"])
            return {"agentPoolProfiles": [{"name": p["agentPoolName"], "nodeLabels": p["nodeLabels"]} for p in pools]}
        case "aws:eks/getCluster:getCluster":
            endpoint = f"https://{args['name']}.eks.invalid"
            network = {"vpcId": f"vpc-{args['name']}", "clusterSecurityGroupId": f"sg-{args['name']}"}
            found = {"endpoint": endpoint, "region": REGION, "certificateAuthorities": [{"data": AUTHORITY}]}
            return found | {"vpcConfig": network}
        case "aws:ec2/getCapacityBlockReservation:getCapacityBlockReservation":
            blocks = (each["inputs"] for each in objects if (each["type"], each["id"]) == (CAPACITY_BLOCK, args["id"]))
            return next(blocks, {})
        case "aws:eks/getNodeGroups:getNodeGroups":
            return {"names": list(groups)}
        case "aws:eks/getNodeGroup:getNodeGroup":
            group = groups[args["nodeGroupName"]]
            return {"scalingConfigs": [group["scalingConfig"]], "labels": group["labels"]}
        case "aws:ec2/getSubnet:getSubnet":
            # subnet-a is in zone a. Of any other, the provider names no zone.
            letter = args["id"].removeprefix("subnet-")
            return {"availabilityZone": args.get("region", REGION) + letter} if len(letter) == 1 else {}
        case "azure-native:containerservice:listManagedClusterUserCredentials":
            return {"kubeconfigs": [{"name": "clusterUser", "value": _aks_kubeconfig(args["resourceName"])}]}
    raise Refused(f"the stand-in has no function {token}")


def _inputs(objects, type_, key, cluster):
    return [each["inputs"] for each in objects if each["type"] == type_ and each["inputs"][key] == cluster]


def _aks_kubeconfig(name):
    """Return a kubeconfig for Entra ID if the cluster's name has `entra` in it, and else for a local account."""
    login = ["get-token", "--server-id", "aks-server", "--client-id", "aks-client", "--login", "devicecode"]
    user = {"exec": {"command": "kubelogin", "args": login}} if "entra" in name else {"token": AKS_TOKEN}
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.aks.invalid"}}],
        "users": [{"name": "user", "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "user"}}],
        "current-context": name,
    }
    return base64.b64encode(json.dumps(config).encode()).decode()
