"""Kubernetes objects as kubectl prints them: one, a List, or a stream."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from flyte_fleet.documents.document import Document, Json, dig
from flyte_fleet.documents.files import display_name, read_text, require_map
from flyte_fleet.documents.limits import MAX_LISTING_BYTES
from flyte_fleet.documents.parse import parse_documents
from flyte_fleet.documents.scalars import HELM
from flyte_fleet.findings import FleetError, Where, fault
from flyte_fleet.kube.nodes import Node
from flyte_fleet.spec.manifests import PodShape, PodTemplateShape, check_shape
from flyte_fleet.spec.validation import Faults


def _objects(path: Path) -> list[Document]:
    found = []
    for document in parse_documents(read_text(path, max_bytes=MAX_LISTING_BYTES), display_name(path), HELM):
        items = require_map(document).data.get("items")
        if isinstance(items, list):
            found += [require_map(document.under("items", position)) for position in range(len(items))]
        else:
            found.append(document)
    return found


def read_nodes(path: Path) -> list[Node]:
    nodes = []
    for document in _objects(path):
        try:
            provider = str(dig(document.data, "spec", "providerID") or "")
            nodes.append(replace(Node.from_manifest(document.data), provider_id=provider))
        except (AttributeError, KeyError, TypeError, ValueError):
            fix = "Save the listing with `kubectl get nodes -o json`."
            raise FleetError([fault(document.where(), "this is not a Node", fix)]) from None
    return nodes


def read_manifests(path: Path) -> list[Json]:
    manifests = []
    for document in _objects(path):
        faults = Faults(document)
        if dig(document.data, "kind") == "PodTemplate":
            check_shape(PodTemplateShape, faults)
        elif dig(document.data, "kind") == "DaemonSet":
            check_shape(PodTemplateShape, faults, "spec")
        faults.raise_any()
        manifests.append(document.data)
    return manifests


def read_pod(path: Path) -> Json:
    pods = _objects(path)
    if len(pods) != 1 or not dig(pods[0].data, "spec", "containers"):
        fix = "Save one with `kubectl get pod NAME -n NAMESPACE -o yaml`."
        raise FleetError([fault(Where(display_name(path)), "this is not one Pod", fix)])
    faults = Faults(pods[0])
    check_shape(PodShape, faults)
    faults.raise_any()
    pod: Json = pods[0].data
    return pod
