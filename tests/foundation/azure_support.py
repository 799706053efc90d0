"""Azure foundations under mocks, and their resources as Azure Resource Manager would get them."""

import enum
import inspect
import re
import sys
import typing
from functools import cache
from importlib import import_module
from pathlib import Path

from flyte_fleet.flyte.values import merge_values
from tests.foundation.support import foundation_stack
from tests.support.fake_cloud import AKS_POOL
from tests.support.foundation_rules import azure
from tests.support.mocked import run_mocked

ADMIN = "a0000000-0000-0000-0000-000000000001"
PREVIEWER = "b0000000-0000-0000-0000-000000000002"
EVERY_KEY = {
    "protect": False,
    "delete_data": True,
    "admins": [ADMIN, ADMIN.upper(), azure.CALLER],
    "previewers": [PREVIEWER],
    "api_access": ["93.184.216.0/24", "203.0.113.7/32"],
    "network": {"cidr": "172.20.0.0/20"},
    "system": {"machine": "standard_d8ds_v5", "nodes": 3},
    "database": {"size": "Standard_E4ds_v5", "disk_gb": 128, "high_availability": True},
}
# Each type's module under azure.mgmt, and its model there.
_MODELS = {
    azure.GROUP: ("resource.resources", "ResourceGroup"),
    azure.NETWORK: ("network", "VirtualNetwork"),
    azure.SUBNET: ("network", "Subnet"),
    azure.SECURITY_GROUP: ("network", "NetworkSecurityGroup"),
    azure.CLUSTER: ("containerservice", "ManagedCluster"),
    AKS_POOL: ("containerservice", "AgentPool"),
    azure.IDENTITY: ("msi", "Identity"),
    azure.CREDENTIAL: ("msi", "FederatedIdentityCredential"),
    azure.ASSIGNMENT: ("authorization.v2022_04_01", "RoleAssignmentCreateParameters"),
    azure.ZONE: ("privatedns", "PrivateZone"),
    azure.LINK: ("privatedns", "VirtualNetworkLink"),
    azure.SERVER: ("postgresqlflexibleservers", "Server"),
    azure.DATABASE: ("postgresqlflexibleservers", "Database"),
    azure.CONFIGURATION: ("postgresqlflexibleservers", "Configuration"),
    azure.ACCOUNT: ("storage", "StorageAccountCreateParameters"),
    azure.BLOB_SERVICE: ("storage", "BlobServiceProperties"),
    azure.CONTAINER: ("storage", "BlobContainer"),
}
# The arguments that Pulumi spells otherwise than the API.
_API_NAMES = {"enableHttpsTrafficOnly": "supportsHttpsTrafficOnly"}


def run(version="1.16.8", world=None, **edits):
    return run_mocked(merge_values(foundation_stack("aks", version), edits), world=world)


@cache
def with_defaults():
    return run()


@cache
def with_every_key():
    cluster = {"name": "9_ML-" + "x" * 58, "zones": ["1", "2"], "karpenter": "node-auto-provisioning"}
    return run("2.0.42", foundation=EVERY_KEY, cluster=cluster)


def azure_resources(mocked):
    return [each for each in mocked.resources if each.type.startswith("azure-native:")]


def request_body(type_, inputs):
    """Return the body of the resource's request. Fail on an argument that the API's model does not take."""
    arguments = {key: value for key, value in inputs.items() if key not in azure.path_arguments(type_)}
    if type_ == azure.LOCK:
        # None of the installed packages models a lock.
        assert arguments.keys() <= {"level", "notes"}
        assert arguments["level"] in ("CanNotDelete", "ReadOnly")
        return {"properties": arguments}
    module, name = _MODELS[type_]
    return _body(getattr(import_module(f"azure.mgmt.{module}.models"), name), arguments)


def _body(model, arguments):
    fields, body, flattened = _fields(model), {}, {}
    for key, value in arguments.items():
        key = _API_NAMES.get(key, key)
        # Pulumi lifts what is under `properties`. A pool has a `type` in both places.
        if key in fields:
            body[key] = _checked(fields[key], value, key)
        elif f"properties.{key}" in fields:
            body.setdefault("properties", {})[key] = _checked(fields[f"properties.{key}"], value, key)
        else:
            assert "properties" in fields, f"{model.__name__} takes no {key}"
            flattened[key] = value
    return body | ({"properties": _checked(fields["properties"], flattened, "properties")} if flattened else {})


@cache
def _fields(model):
    """Return the type of each field that a request may set, by its name in JSON."""
    models = sys.modules[model.__module__.rpartition(".")[0]]
    names = {"_models": models, "_models_py3": models}
    if hasattr(model, "_attribute_map"):
        hints = typing.get_type_hints(model.__init__, localns=names)
        return {each["key"]: hints[name] for name, each in model._attribute_map.items() if name in hints}
    fields = {}
    for base in reversed(model.__mro__):
        for name, hint in inspect.get_annotations(base).items():
            field = vars(base).get(name)
            if hasattr(field, "_visibility") and field._visibility != ["read"]:
                holder = type("Holder", (), {"__annotations__": {name: hint}})
                resolved = typing.get_type_hints(holder, vars(sys.modules[base.__module__]), names)[name]
                fields[field._rest_name_input or name] = resolved
    return fields


def _checked(hint, value, key):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
        # An enum comes in a union with str, which would let any text pass.
        choices = [part for part in parts if isinstance(part, enum.EnumType)]
        return _checked((choices or parts)[0], value, key)
    if origin is list:
        assert isinstance(value, list), key
        return [_checked(parts[0], item, key) for item in value]
    if origin is dict:
        # Pulumi takes a map of identities to nothing as a list.
        items = {name: {} for name in value} if key == "userAssignedIdentities" else value
        return {name: _checked(parts[1], item, key) for name, item in items.items()}
    if isinstance(hint, enum.EnumType):
        assert value in [choice.value for choice in hint], f"{key} cannot be {value!r}"
    elif hint in (str, int, bool, float):
        assert type(value) is hint or (type(value), hint) == (int, float), f"{key} is not a {hint.__name__}"
    else:
        return _body(hint, value)
    return value


def arm_template(mocked):
    """Return an ARM template with the resources that the program registered."""
    resources = []
    for each in azure_resources(mocked):
        path = azure.PATHS[each.type].rpartition("/providers/")[2]
        if each.type != azure.GROUP:
            arguments = dict.fromkeys(azure.path_arguments(each.type), "auto") | each.inputs
            namespace, *steps = path.format_map(arguments).split("/")
            names = {"type": "/".join((namespace, *steps[::2])), "name": "/".join(steps[1::2])}
            resources.append(names | {"apiVersion": _api_version(each.type)} | request_body(each.type, each.inputs))
    schema = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"
    return {"$schema": schema, "contentVersion": "1.0.0.0", "resources": resources}


def _api_version(type_):
    _, module, name = type_.split(":")
    source = Path(inspect.getfile(getattr(import_module(f"pulumi_azure_native.{module}"), name))).read_text()
    return re.search(r"Uses Azure REST API version ([\w-]+)", source)[1]
