"""Writes a routing table as a MutatingAdmissionPolicy and its binding, and reads the table back from those."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from typing import NamedTuple

from flyte_fleet.admission import task_pods
from flyte_fleet.admission.by_selector import SelectorTable
from flyte_fleet.admission.by_size import ClosingSizeTable, SizeTable
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.flyte.jobs import is_spark_pod
from flyte_fleet.keys import DOMAIN, MANAGED_BY
from flyte_fleet.kube.pods import PodSpec
from flyte_fleet.kube.tolerations import Tolerations

Table = SizeTable | SelectorTable

NAME = f"{DOMAIN}-routing"
# Kubernetes 1.36 is the first to serve mutating policies by default, and so the first where the clouds do.
FIRST_MINOR = 36
LONGEST_EXPRESSION = 100_000
# Raise the version with each change of what the program does, and go on modelling the earlier ones.
VERSION_KEY, VERSION = f"{DOMAIN}/policy-version", "2"
# Only a fleet that needs the program of version 3 gets it, so that no other fleet's policy changes.
_VERSIONS: dict[type[Table], str] = {SizeTable: VERSION, SelectorTable: VERSION, ClosingSizeTable: "3"}

_API_VERSION = "admissionregistration.k8s.io/v1"
_POLICY = "MutatingAdmissionPolicy"
_BINDING = "MutatingAdmissionPolicyBinding"
# Release 0.1.0 wrote no version, so its two programs are known by their SHA-256.
_UNMARKED_PROGRAMS = {
    "07aba576ce26c06abce76b9e13d2922a34869b959ca64ae682d7b96681702202",
    "019d0da287094f6b4194cdb8fd635c313895a47a3ede556570252c566a3faf5e",
}


class Policy(NamedTuple):
    table: Table
    # None for the policy of release 0.1.0, which ran before Spark's webhook and never after it.
    version: str | None

    def admit(self, pod: Json, tolerations: Tolerations) -> PodSpec:
        """Return the pod's spec after the policy. A Spark pod is given as its operator's webhook leaves it."""
        spec: PodSpec = pod["spec"]
        is_routed = task_pods.is_task_pod(pod, tolerations) and (self.version or not is_spark_pod(pod))
        return self.table.route(spec, tolerations) if is_routed else spec


def policy_manifests(table: Table) -> tuple[Json, Json]:
    """Return the policy and its binding.

    The policy is a fixed CEL program that reads the table. Comparing pools in CEL itself would reach the API server's
    cost limit on a large fleet.
    """
    variables = {field.name: json.dumps(getattr(table, field.name)) for field in fields(table)}
    variables |= task_pods.VARIABLES | table.VARIABLES
    policy = {
        # A fault in the policy must never stop pods from being made.
        "failurePolicy": "Ignore",
        # A webhook that injects a sidecar changes the request, and Spark's adds the tolerations.
        "reinvocationPolicy": "IfNeeded",
        "matchConstraints": {
            "namespaceSelector": task_pods.OUTSIDE_KUBE_SYSTEM,
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        },
        "matchConditions": [{"name": "is-a-task", "expression": task_pods.MAY_BE_TASK_POD}],
        "variables": [{"name": name, "expression": expression} for name, expression in variables.items()],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": task_pods.only_for_tasks(table.PATCH)}}],
    }
    version = {VERSION_KEY: _VERSIONS[type(table)]}
    return _manifest(_POLICY, policy, annotations=version), _manifest(_BINDING, {"policyName": NAME})


def read_table(manifests: Iterable[Json]) -> Table | None:
    """Return the table of the policy in force among the manifests."""
    policy = read_policy(manifests)
    return policy.table if policy else None


def read_policy(manifests: Iterable[Json]) -> Policy | None:
    """Return the policy in force among the manifests. One of an unknown version counts as none."""
    ours = {manifest.get("kind"): manifest for manifest in manifests if dig(manifest, "metadata", "name") == NAME}
    if dig(ours, _BINDING, "spec", "policyName") != NAME:
        return None
    spec, version = dig(ours, _POLICY, "spec"), dig(ours, _POLICY, "metadata", "annotations", VERSION_KEY)
    for kind, current in _VERSIONS.items():
        columns = [field.name for field in fields(kind) if version or field.name != "gpu_taints"]
        try:
            expressions = {variable["name"]: variable["expression"] for variable in spec["variables"]}
            table: Table = kind(**{name: json.loads(expressions[name]) for name in columns})
            if version == current or (version is None and _program_digest(spec, columns) in _UNMARKED_PROGRAMS):
                return Policy(table, version)
        except (KeyError, TypeError, ValueError, RecursionError):
            continue
    return None


def _program_digest(spec: Json, columns: list[str]) -> str:
    variables = [variable for variable in spec["variables"] if variable["name"] not in columns]
    program = json.dumps([variables, spec["mutations"], spec["matchConditions"]], sort_keys=True)
    return hashlib.sha256(program.encode()).hexdigest()


def _manifest(kind: str, spec: Json, **metadata: Json) -> Json:
    return {
        "apiVersion": _API_VERSION,
        "kind": kind,
        "metadata": {"name": NAME, "labels": dict(MANAGED_BY), **metadata},
        "spec": spec,
    }
