"""How a cluster with Karpenter treats NodePools and node classes, for the stand-ins."""

import json

from tests.support.fake_cloud import EKS_POOL, NODE_CLASSES, NODE_POOL, RELEASE
from tests.support.foundation_rules import aws, azure
from tests.support.foundation_rules.base import ProviderRules, Refused

DECODE = "kubernetes:yaml:decode"
# With a record of this type, a cluster that no foundation made lacks Karpenter.
NO_KARPENTER = "stand-in:NoKarpenter"


def live(record):
    """Return the metadata and the status of the object. Karpenter has not seen a `pending` one.

    A `stale` one was ready before its last edit, which Karpenter has not seen.
    """
    health = record.get("health", "well")
    metadata = record["inputs"]["metadata"] | {"uid": record["id"], "generation": 2}
    health, observed = ("well", 1) if health == "stale" else (health, 2)
    if record.get("is_deleted"):
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    if record["type"] == NODE_POOL:
        parts = {"ValidationSucceeded": health != "failed", "NodeClassReady": health != "short"}
    else:
        parts = {"SubnetsReady": health == "well", "ValidationSucceeded": health == "well"}
    conditions = [
        {"type": name, "status": str(holds), "reason": name, "message": "" if holds else f"no {name} here"}
        | {"observedGeneration": observed}
        for name, holds in (parts | {"Ready": all(parts.values())}).items()
    ]
    return {"metadata": metadata, "status": {} if health == "pending" else {"conditions": conditions}}


def _inputs(objects, type_):
    return [each["inputs"] for each in objects if each["type"] == type_]


def _lacking(objects):
    """Return what Karpenter lacks to start or end a node."""
    if any("accessConfig" in each for each in _inputs(objects, aws.CLUSTER)):
        needs = {
            "its releases": {"karpenter", "karpenter-crd"} <= {each["name"] for each in _inputs(objects, RELEASE)},
            "its policy": any("ec2:TerminateInstances" in each["policy"] for each in _inputs(objects, aws.ROLE_POLICY)),
            "a node": any(each["nodeGroupName"].startswith("system") for each in _inputs(objects, EKS_POOL)),
            "DNS": any(each["addonName"] == "coredns" for each in _inputs(objects, aws.ADDON)),
            "a route out": _inputs(objects, aws.NAT_GATEWAY),
        }
        return [what for what, is_there in needs.items() if not is_there]
    modes = [each.get("nodeProvisioningProfile", {}).get("mode") for each in _inputs(objects, azure.CLUSTER)]
    return ["its CRDs"] if _inputs(objects, NO_KARPENTER) or (modes and "Auto" not in modes) else []


class KarpenterRules(ProviderRules):
    def check_create(self, type_, inputs, objects):
        if lacking := _lacking(objects):
            raise Refused(f"the apiVersion for this resource does not exist: Karpenter lacks {lacking}")
        if type_ == NODE_POOL:
            name = inputs["spec"]["template"]["spec"]["nodeClassRef"]["name"]
            if not any(each["metadata"]["name"] == name for kind in NODE_CLASSES for each in _inputs(objects, kind)):
                raise Refused("timed out waiting for the condition: NodeClassNotFound")

    def delete(self, record, objects):
        if lacking := _lacking(objects):
            raise Refused(f"timed out waiting for the finalizer: Karpenter lacks {lacking}")
        if record["type"] in NODE_CLASSES and any(e["type"] == NODE_POOL and e["id"] == record["id"] for e in objects):
            raise Refused("timed out waiting for the finalizer: the class still has nodes")
        return []

    def answer(self, token, args, objects):
        place = {"namespace": args["defaultNamespace"]} if _lacking(objects) else {}
        decoded = map(json.loads, args["text"].splitlines())
        return {"result": [each | {"metadata": each["metadata"] | place} for each in decoded]}
