"""Kubernetes objects as kubectl prints them: one, a List, or a stream."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from flyte_fleet.documents.document import Document, Json, dig
from flyte_fleet.documents.files import display_name, read_text, require_map
from flyte_fleet.documents.limits import MAX_LISTING_BYTES
from flyte_fleet.documents.parse import parse_documents
from flyte_fleet.documents.scalars import HELM
from flyte_fleet.findings import FleetError, fault
from flyte_fleet.kube.nodes import Node
from flyte_fleet.spec.manifests import PodTemplateShape, check_shape
from flyte_fleet.spec.validation import Faults


def _objects(path: Path) -> Iterator[Document]:
    for document in parse_documents(read_text(path, max_bytes=MAX_LISTING_BYTES), display_name(path), HELM):
        items = require_map(document).data.get("items")
        if isinstance(items, list):
            yield from (require_map(document.under("items", position)) for position in range(len(items)))
        else:
            yield document


def read_nodes(path: Path) -> list[Node]:
    nodes = []
    for document in _objects(path):
        try:
            nodes.append(Node.from_manifest(document.data))
        except (AttributeError, KeyError, TypeError, ValueError):
            fix = "Save the listing with `kubectl get nodes -o json`."
            raise FleetError([fault(document.where(), "this is not a Node", fix)]) from None
    return nodes


def read_manifests(path: Path) -> list[Json]:
    manifests = []
    for document in _objects(path):
        if dig(document.data, "kind") == "PodTemplate":
            faults = Faults(document)
            check_shape(PodTemplateShape, faults)
            faults.raise_any()
        manifests.append(document.data)
    return manifests
