"""The benchmark's yardstick: a Pulumi program that registers a GKE fleet's resources from its state, and no more."""

import json
import re
from pathlib import Path
from typing import Any

import pulumi
import pulumi_kubernetes
from pulumi_gcp import container
from pulumi_kubernetes.helm import v3 as helm

# The same classes that a fleet uses. The other Kubernetes objects are plain resources there too.
CLASSES: dict[str, Any] = {
    "gcp:container/nodePool:NodePool": container.NodePool,
    "kubernetes:helm.sh/v3:Release": helm.Release,
    "pulumi:providers:kubernetes": pulumi_kubernetes.Provider,
}

made: dict[str, Any] = {}
for resource in json.loads(Path("resources.json").read_text()):
    type_, name, inputs = resource["type"], resource["urn"].rpartition("::")[2], resource.get("inputs", {})
    if type_ == "pulumi:pulumi:Stack" or name.startswith("default"):
        continue
    opts = pulumi.ResourceOptions(
        parent=made.get(resource["parent"]),
        provider=made.get(resource.get("provider", "").rpartition("::")[0]),
        depends_on=[made[urn] for urn in resource.get("dependencies", ())],
    )
    if type_ in CLASSES:
        # The SDK and the engine fill these in themselves.
        filled_in = ("compat", "__internal", *(() if "chart" in inputs else ("version",)))
        # The state holds a provider's switches as text.
        given = {
            key: value == "true" if value in ("true", "false") else value
            for key, value in inputs.items()
            if key not in filled_in
        }
        arguments = {re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key): value for key, value in given.items()}
        made[resource["urn"]] = CLASSES[type_](name, opts=opts, **arguments)
    elif resource["custom"]:
        made[resource["urn"]] = pulumi.CustomResource(type_, name, inputs, opts)
    else:
        made[resource["urn"]] = pulumi.ComponentResource(type_, name, None, opts)
