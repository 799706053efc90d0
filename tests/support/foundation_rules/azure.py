"""How pulumi-azure-native and Azure Resource Manager treat the resources of a foundation."""

import re
import uuid

from tests.support.fake_cloud import AKS_POOL, NODE_POOL
from tests.support.foundation_rules.base import ProviderRules, Refused

GROUP = "azure-native:resources:ResourceGroup"
NETWORK = "azure-native:network:VirtualNetwork"
SUBNET = "azure-native:network:Subnet"
SECURITY_GROUP = "azure-native:network:NetworkSecurityGroup"
CLUSTER = "azure-native:containerservice:ManagedCluster"
IDENTITY = "azure-native:managedidentity:UserAssignedIdentity"
CREDENTIAL = "azure-native:managedidentity:FederatedIdentityCredential"
ASSIGNMENT = "azure-native:authorization:RoleAssignment"
LOCK = "azure-native:authorization:ManagementLockByScope"
ZONE = "azure-native:privatedns:PrivateZone"
LINK = "azure-native:privatedns:VirtualNetworkLink"
SERVER = "azure-native:dbforpostgresql:Server"
DATABASE = "azure-native:dbforpostgresql:Database"
CONFIGURATION = "azure-native:dbforpostgresql:Configuration"
ACCOUNT = "azure-native:storage:StorageAccount"
BLOB_SERVICE = "azure-native:storage:BlobServiceProperties"
CONTAINER = "azure-native:storage:BlobContainer"

SUBSCRIPTION = "/subscriptions/00000000-0000-0000-0000-00000000000a"
CALLER = "00000000-0000-0000-0000-0000000000c1"
# A test adds an object of this type to the cloud, to log in as its id.
LOGIN = "azure-login"

_GROUP = SUBSCRIPTION + "/resourceGroups/{resourceGroupName}"
_NETWORK = _GROUP + "/providers/Microsoft.Network/virtualNetworks/{virtualNetworkName}"
_CLUSTER = _GROUP + "/providers/Microsoft.ContainerService/managedClusters/{resourceName}"
_IDENTITY = _GROUP + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{resourceName}"
_ZONE = _GROUP + "/providers/Microsoft.Network/privateDnsZones/{privateZoneName}"
_SERVER = _GROUP + "/providers/Microsoft.DBforPostgreSQL/flexibleServers/{serverName}"
_ACCOUNT = _GROUP + "/providers/Microsoft.Storage/storageAccounts/{accountName}"
# Each type's path in the API. The arguments in it are not part of the request's body.
PATHS = {
    GROUP: _GROUP,
    NETWORK: _NETWORK,
    SUBNET: _NETWORK + "/subnets/{subnetName}",
    SECURITY_GROUP: _GROUP + "/providers/Microsoft.Network/networkSecurityGroups/{networkSecurityGroupName}",
    CLUSTER: _CLUSTER,
    AKS_POOL: _CLUSTER + "/agentPools/{agentPoolName}",
    IDENTITY: _IDENTITY,
    CREDENTIAL: _IDENTITY + "/federatedIdentityCredentials/{federatedIdentityCredentialResourceName}",
    ASSIGNMENT: "{scope}/providers/Microsoft.Authorization/roleAssignments/{roleAssignmentName}",
    LOCK: "{scope}/providers/Microsoft.Authorization/locks/{lockName}",
    ZONE: _ZONE,
    LINK: _ZONE + "/virtualNetworkLinks/{virtualNetworkLinkName}",
    SERVER: _SERVER,
    DATABASE: _SERVER + "/databases/{databaseName}",
    CONFIGURATION: _SERVER + "/configurations/{configurationName}",
    ACCOUNT: _ACCOUNT,
    BLOB_SERVICE: _ACCOUNT + "/blobServices/{blobServicesName}",
    CONTAINER: _ACCOUNT + "/blobServices/default/containers/{containerName}",
}
_NETWORK_PROFILE = ("serviceCidr", "dnsServiceIP", "networkPlugin", "networkPluginMode", "podCidr", "networkDataplane")
_ALSO_REPLACING = {
    CLUSTER: ("dnsPrefix", "nodeResourceGroup", *(f"networkProfile.{field}" for field in _NETWORK_PROFILE)),
    ASSIGNMENT: ("principalId",),
    SERVER: ("administratorLogin",),
}
_MOST_CREDENTIALS = 20


def path_arguments(type_):
    return re.findall(r"\{(\w+)\}", PATHS[type_])


class AzureRules(ProviderRules):
    replacing = {
        type_: (*path_arguments(type_), "location", *_ALSO_REPLACING.get(type_, ()))
        for type_ in PATHS
        if type_ != AKS_POOL
    }

    def identify(self, type_, inputs, serial):
        if type_ not in PATHS:
            return super().identify(type_, inputs, serial)
        # The provider makes up a name that the program leaves out.
        arguments = dict.fromkeys(path_arguments(type_), f"auto{serial}") | inputs
        return PATHS[type_].format_map(arguments | {"scope": _path(arguments.get("scope", ""))})

    def computed(self, type_, inputs, serial):
        name = self.identify(type_, inputs, serial).rpartition("/")[2]
        if type_ == IDENTITY:
            ids = {key: str(uuid.uuid5(uuid.NAMESPACE_OID, key + serial)) for key in ("clientId", "principalId")}
            return {"name": name, **ids}
        if type_ == CLUSTER:
            issuer = {"enabled": True, "issuerURL": f"https://oidc.aks.invalid/{serial}/"}
            return {"name": name, "fqdn": f"{name}.aks.invalid", "oidcIssuerProfile": issuer}
        return {"name": name}

    def deletes_first(self, type_, inputs):
        return type_ in PATHS and path_arguments(type_)[-1] in inputs

    def check_create(self, type_, inputs, objects):
        records = _by_path(objects)
        # Tests of the fleet alone name a resource group, a cluster and subnets that they never create.
        if type_ not in PATHS or not any(each["type"] == GROUP for each in records.values()):
            return
        path = self.identify(type_, inputs, "new")
        for needed in (_parent(path), *_references(inputs)):
            if needed != SUBSCRIPTION and needed not in records:
                raise Refused(f"ResourceNotFound: {needed}")
        siblings = [each["inputs"] for each in records.values() if each["type"] == type_]

        def count_with_same(*keys):
            return sum(all(each.get(key) == inputs.get(key) for key in keys) for each in siblings)

        if type_ in (ACCOUNT, SERVER) and count_with_same(path_arguments(type_)[-1]):
            raise Refused(f"NameAlreadyTaken: {path}")
        if type_ == ASSIGNMENT and count_with_same("scope", "principalId", "roleDefinitionId"):
            raise Refused("RoleAssignmentExists")
        if type_ == CREDENTIAL and count_with_same("resourceGroupName", "resourceName") >= _MOST_CREDENTIALS:
            raise Refused("an identity takes 20 federated credentials")
        if type_ == CLUSTER and not inputs.get("agentPoolProfiles"):
            raise Refused("InvalidParameter: required parameter agentPoolProfiles is missing")
        if type_ in (CLUSTER, AKS_POOL):
            _check_may_join(inputs if type_ == CLUSTER else records[_parent(path)]["inputs"], inputs, records)
        if type_ == SERVER:
            subnet = records[inputs["network"]["delegatedSubnetResourceId"]]["inputs"]
            if "Microsoft.DBforPostgreSQL/flexibleServers" not in str(subnet.get("delegations")):
                raise Refused("the subnet is not delegated to flexible servers")

    def check_update(self, record, inputs, objects):
        type_, old = record["type"], record["inputs"]
        if type_ == SERVER and inputs["storage"]["storageSizeGB"] < old["storage"]["storageSizeGB"]:
            raise Refused("the storage of a server cannot shrink")
        if type_ == SUBNET and inputs["addressPrefix"] != old["addressPrefix"] and _users(record["id"], objects):
            raise Refused("InUseSubnetCannotBeUpdated")
        if type_ == CLUSTER:
            pools = [each["inputs"] for path, each in _by_path(objects).items() if _parent(path) == record["id"]]
            known = {each.get("agentPoolName") for each in pools}
            known |= {each["name"] for each in old.get("agentPoolProfiles", ())[:1]}
            if new := {each["name"] for each in inputs.get("agentPoolProfiles", ())} - known:
                raise Refused(f"BadRequest: a new agent pool was introduced: {sorted(new)}")
            has_nodes = any(each["type"] == NODE_POOL for each in objects)
            if has_nodes and inputs.get("nodeProvisioningProfile", {}).get("mode") == "Manual":
                raise Refused("BadRequest: node auto-provisioning cannot be disabled while it has nodes")

    def delete(self, record, objects):
        if record["type"] not in PATHS:
            return []
        records, path = _by_path(objects), _path(record["id"])
        locked = [_path(each["inputs"]["scope"]) for each in records.values() if each["type"] == LOCK]
        if record["type"] != LOCK and any(_is_within(path, scope) or _is_within(scope, path) for scope in locked):
            raise Refused(f"ScopeLocked: {path}")
        if record["type"] in (NETWORK, SUBNET, SECURITY_GROUP, ZONE) and (users := _users(path, objects)):
            raise Refused(f"{path} is in use by {users}")
        # Azure would delete what is inside without a word. The stand-in cannot, so it makes the loss an error.
        if record["type"] in (GROUP, SERVER, ACCOUNT) and (inside := [p for p in records if p.startswith(f"{path}/")]):
            raise Refused(f"deleting {path} would also delete {inside}")
        return []

    def answer(self, token, args, objects):
        if token != "azure-native:authorization:getClientConfig":
            return None
        caller = next((each["id"] for each in objects if each["type"] == LOGIN), CALLER)
        subscription = SUBSCRIPTION.rpartition("/")[2]
        return {"objectId": caller, "clientId": "stand-in", "subscriptionId": subscription, "tenantId": "stand-in"}


def _path(id_):
    """Return a resource's path in the API. A pool's id in the stand-in has only the three names."""
    names = id_.split("/")
    is_pool = len(names) == 3 and all(names)
    return PATHS[AKS_POOL].format_map(dict(zip(path_arguments(AKS_POOL), names, strict=True))) if is_pool else id_


def _by_path(objects):
    return {_path(each["id"]): each for each in objects if each["type"] in PATHS}


def _parent(path):
    return re.sub(r"(/providers/[^/]+|/blobServices/default)?/[^/]+/[^/]+$", "", path)


def _is_within(path, scope):
    return f"{path}/".startswith(f"{scope}/")


def _references(data):
    """Return the ids of the other resources that these arguments name."""
    if isinstance(data, dict):
        return _references([value for key, value in data.items() if key != "scope"])
    if isinstance(data, list):
        return [found for item in data for found in _references(item)]
    return [data] if isinstance(data, str) and data.startswith(f"{SUBSCRIPTION}/") else []


def _users(path, objects):
    return [each["id"] for each in objects if any(_is_within(used, path) for used in _references(each["inputs"]))]


def _check_may_join(cluster, inputs, records):
    """Refuse nodes in a subnet on which the cluster's identity has no role."""
    identities = cluster.get("identity", {}).get("userAssignedIdentities", ())
    principals = {records[identity]["computed"]["principalId"] for identity in identities}
    roles = [each["inputs"] for each in records.values() if each["type"] == ASSIGNMENT]
    for subnet in (path for path in _references(inputs) if records[path]["type"] == SUBNET):
        if not any(role["principalId"] in principals and _is_within(subnet, role["scope"]) for role in roles):
            raise Refused(f"LinkedAuthorizationFailed: the cluster's identity may not join {subnet}")
