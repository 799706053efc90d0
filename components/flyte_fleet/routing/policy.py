"""A routing table as a MutatingAdmissionPolicy and its binding, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import fields

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.platforms.keys import DOMAIN, MANAGED_BY
from flyte_fleet.routing import task_pods
from flyte_fleet.routing.by_selector import SelectorTable
from flyte_fleet.routing.by_size import SizeTable

Table = SizeTable | SelectorTable

NAME = f"{DOMAIN}-routing"
# The first Kubernetes that serves mutating policies unless told otherwise, and so the first on which clouds do.
FIRST_MINOR = 36
LONGEST_EXPRESSION = 100_000

_API_VERSION = "admissionregistration.k8s.io/v1"
_POLICY = "MutatingAdmissionPolicy"
_BINDING = "MutatingAdmissionPolicyBinding"


def policy_manifests(table: Table) -> tuple[Json, Json]:
    """One fixed program and a table. Comparing pools in CEL would reach the cost limit on a large fleet."""
    variables = {field.name: json.dumps(getattr(table, field.name)) for field in fields(table)}
    variables |= task_pods.VARIABLES | table.VARIABLES
    outside_system = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
    policy = {
        # A fault in the policy must never stop pods from being made.
        "failurePolicy": "Ignore",
        # A webhook that injects a sidecar changes the request.
        "reinvocationPolicy": "IfNeeded",
        "matchConstraints": {
            "namespaceSelector": {"matchExpressions": [outside_system]},
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        },
        "matchConditions": [{"name": "is-a-task", "expression": task_pods.IS_TASK_POD}],
        "variables": [{"name": name, "expression": expression} for name, expression in variables.items()],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": table.PATCH}}],
    }
    return _manifest(_POLICY, policy), _manifest(_BINDING, {"policyName": NAME})


def read_table(manifests: Iterable[Json]) -> Table | None:
    """The table of the policy in force among the manifests. A policy with any other program counts as none."""
    ours = {manifest.get("kind"): manifest for manifest in manifests if dig(manifest, "metadata", "name") == NAME}
    if dig(ours, _BINDING, "spec", "policyName") != NAME:
        return None
    spec = dig(ours, _POLICY, "spec")
    for kind in (SizeTable, SelectorTable):
        try:
            expressions = {variable["name"]: variable["expression"] for variable in spec["variables"]}
            table: Table = kind(**{field.name: json.loads(expressions[field.name]) for field in fields(kind)})
        except (KeyError, TypeError, ValueError, RecursionError):
            continue
        emitted = policy_manifests(table)[0]["spec"]
        if all(spec.get(part) == emitted[part] for part in ("variables", "mutations", "matchConditions")):
            return table
    return None


def _manifest(kind: str, spec: Json) -> Json:
    return {
        "apiVersion": _API_VERSION,
        "kind": kind,
        "metadata": {"name": NAME, "labels": dict(MANAGED_BY)},
        "spec": spec,
    }
