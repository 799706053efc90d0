"""Read and validate nodes, manifests and a pod from kubectl's output."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from flyte_fleet.clouds.listing import CONVENTIONS
from flyte_fleet.documents.document import Document, Json, dig
from flyte_fleet.documents.files import display_name
from flyte_fleet.documents.limits import MAX_FILE_BYTES, MAX_LISTING_BYTES, MAX_NODE_ENTRIES, MAX_NODES
from flyte_fleet.documents.objects import read_objects
from flyte_fleet.documents.pasted import artifact_in, pasted_faults
from flyte_fleet.findings import FleetError, KeyPath, Where, fault, listed, raise_faults
from flyte_fleet.keys import DOMAIN
from flyte_fleet.kube.nodes import CORDONED, Node
from flyte_fleet.kube.resources import Amounts, read_amounts
from flyte_fleet.kube.shapes import shape_faults
from flyte_fleet.kube.taints import EFFECTS, Taint

_GET_NODES = "kubectl get nodes -o json"
_GET_MANIFESTS = "kubectl get podtemplates,daemonsets -A -o yaml"
_GET_NODE_POOLS = "kubectl get nodepools -o yaml"
_GET_POD = "kubectl get pod NAME -n NAMESPACE -o yaml"

_MANAGED_FIELDS = ("metadata", "managedFields")
_UNREAD_IN_NODES = (_MANAGED_FIELDS, *(("status", key) for key in ("images", "conditions", "addresses")))
_LONGEST_TEXT = 317  # The longest label key has a prefix of 253 characters, a slash and a name of 63.


def read_nodes(path: Path) -> list[Node]:
    """Return the nodes in a listing, skipping other kinds and exact duplicates. Raises FleetError if there is none."""
    return _read_listing(path, None)


def read_nodes_and_pools(nodes: Path | None, manifests: Sequence[Path]) -> tuple[list[Node], list[Json]]:
    """Return the nodes, and Karpenter's NodePools and node classes from any of the files. Raises FleetError."""
    objects: list[Json] = []
    for path in manifests:
        objects += filter(None, map(_karpenter_object, _small_objects(path, _GET_NODE_POOLS)))
        if not (nodes or objects):
            raise FleetError(
                [fault(Where(display_name(path)), "the file has no NodePool", f"Use `{_GET_NODE_POOLS}`.")]
            )
    return _read_listing(nodes, objects) if nodes else [], objects


def _karpenter_object(document: Document) -> Json | None:
    """Return the object if it is a NodePool or a node class. Raises FleetError if its structure is wrong."""
    from flyte_fleet.live.karpenter import is_karpenter_pool

    kind = _kind(document, _GET_NODE_POOLS) or ""
    shape = next(
        (cloud.node_class_shapes[kind] for cloud in CONVENTIONS.values() if kind in cloud.node_class_shapes), None
    )
    if shape:
        raise_faults(shape_faults(document, {"spec": shape}))
    return _checked(document, _GET_NODE_POOLS) if shape or is_karpenter_pool(document.data) else None


def _read_listing(path: Path, of_karpenter: list[Json] | None) -> list[Node]:
    """Return the nodes. With `of_karpenter`, add Karpenter's objects to it, and accept a listing of those alone."""
    nodes: dict[str, tuple[Node, int | None]] = {}
    others: Counter[str] = Counter()
    reader, entries = _NodeReader(), 0
    for count, document in enumerate(read_objects(path, _GET_NODES, MAX_LISTING_BYTES, _UNREAD_IN_NODES), 1):
        if (kind := _kind(document, _GET_NODES) or "Node") == "Node":
            node = reader.read(document)
            entries += len(node.labels) + len(node.taints) + len(node.capacity) + len(node.allocatable)
            first, line = nodes.setdefault(node.name, (node, document.lines.get(())))
            if first is not node and first != node:
                message = f"the node {node.name} is listed twice, and differs from the one on line {line}"
                _refuse(document, (), message, "Keep the newer one.")
        elif dig(document.data, "status", "allocatable"):
            _refuse(
                document,
                ("kind",),
                f"this object has a Node's status, but the kind {kind[:63]!r}",
                "Write kind: Node.",
            )
        elif of_karpenter is not None and (found := _karpenter_object(document)):
            of_karpenter.append(found)
        else:
            others[kind[:63]] += 1
        if count > MAX_NODES or entries > MAX_NODE_ENTRIES:
            limit = (
                f"{MAX_NODES:,} nodes" if count > MAX_NODES else f"{MAX_NODE_ENTRIES:,} labels, taints and resources"
            )
            _refuse(
                document,
                (),
                f"the listing has more than the limit of {limit}",
                "List fewer nodes, with kubectl's --selector.",
            )
    if not (nodes or of_karpenter):
        only = f", only objects of the kind {listed(list(others))}" if others else ""
        fix = f"Use `{_GET_NODES}`, with kubectl's context set to the cluster."
        raise FleetError([fault(Where(display_name(path)), f"the listing has no nodes{only}", fix)])
    return [node for node, _ in nodes.values()]


def read_manifests(path: Path) -> list[Json]:
    """Return the objects in a file. Each has a kind and a name, and contains no nulls."""
    return [_checked(document, _GET_MANIFESTS) for document in _small_objects(path, _GET_MANIFESTS)]


def read_pod(path: Path) -> Json:
    return read_pod_and_events(path)[0]


def read_pod_and_events(path: Path) -> tuple[Json, list[Json]]:
    """Return the one Pod in a file, and the Events that are there with it."""
    documents = list(_small_objects(path, _GET_POD))
    pods = [document for document in documents if _kind(document, _GET_POD) == "Pod"]
    if len(pods) != 1:
        message = f"the file has {len(pods) or 'no'} Pods, and one is needed"
        raise FleetError([fault(Where(display_name(path)), message, f"Use `{_GET_POD}`.")])
    events = [document.data for document in documents if _kind(document, _GET_POD) == "Event"]
    return _checked(pods[0], _GET_POD), events


def _small_objects(path: Path, command: str) -> Iterator[Document]:
    return read_objects(path, command, MAX_FILE_BYTES, [_MANAGED_FIELDS])


def _checked(document: Document, command: str) -> Json:
    # This import takes longer than reading a cluster's nodes, which do not need it.
    from flyte_fleet.live.object_shapes import checked_object

    if not _kind(document, command):
        _refuse(document, (), "this object has no kind", f"Use `{command}`.")
    return checked_object(document)


def _refuse(document: Document, path: KeyPath, message: str, fix: str) -> NoReturn:
    raise FleetError([fault(document.where(*path), message, fix)])


def _kind(document: Document, command: str) -> str | None:
    """Return the object's kind, or None for an item of a typed list such as NodeList. Raises FleetError."""
    data = document.data
    is_object = isinstance(data, dict) and isinstance(data.get("kind") or "", str)
    if not (is_object and (data.get("kind") or isinstance(data.get("metadata"), dict))):
        if isinstance(data, dict | str):
            top = dict.fromkeys(data) if isinstance(data, dict) else data
            raise_faults(pasted_faults(Document(top, document.file, document.lines))[:1])
        _refuse(document, (), "this is not a Kubernetes object", f"Use `{command}`.")
    for twice in document.duplicates:
        raise_faults(pasted_faults(document))
        where = Where(document.file, twice.line, (*document.prefix, *twice.path))
        message = f"{twice.path[-1]!r} is written twice: here and on line {twice.first_line}"
        raise FleetError([fault(where, message, "Remove one, or put `---` between two objects.")])
    kind: str | None = data.get("kind")
    if kind and artifact_in(kind):
        raise_faults(pasted_faults(Document({"kind": kind}, document.file, document.lines)))
    return kind


class _NodeReader:
    """Reads nodes. They share most of their strings, so each string is validated once and stored once."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._amounts: dict[tuple[Any, ...], Amounts] = {}
        self._document = Document(None)

    def read(self, document: Document) -> Node:
        self._document = document
        self._map()
        metadata, spec, status = self._map("metadata"), self._map("spec"), self._map("status")
        if not metadata.get("name"):
            self._refuse(("metadata",), "this node has no name")
        capacity, allocatable = self._resources("capacity"), self._resources("allocatable")
        if not (capacity or allocatable):
            self._refuse(("status",), "this node has no status.allocatable, so its size is unknown")
        notes = self._map("metadata", "annotations", is_checked=False)
        return Node(
            self._text(metadata["name"], "metadata", "name"),
            self._labels(),
            self._taints(spec),
            allocatable or capacity,
            capacity or allocatable,
            {key: text for key, text in notes.items() if key.startswith(DOMAIN) and isinstance(text, str)},
            self._text(str(spec.get("providerID") or "").partition(":")[0], "spec", "providerID"),
            self._text(dig(status.get("nodeInfo"), "kubeletVersion"), "status", "nodeInfo", "kubeletVersion"),
        )

    def _refuse(self, path: KeyPath, message: str, fix: str = f"Use `{_GET_NODES}`.") -> NoReturn:
        _refuse(self._document, path, message, fix)

    def _map(self, *path: str, is_checked: bool = True) -> Json:
        value = self._document.data
        for step in path:
            value = value.get(step) or {}
        if not isinstance(value, dict):
            self._text(value if isinstance(value, str) else "", *path)
            self._refuse(path, "this must be a map")
        if is_checked and not self._texts.keys() >= value.keys():
            for key in value:
                self._text(key, *path)
        return value

    def _text(self, value: object, *path: str | int) -> str:
        if not isinstance(value, str):
            if isinstance(value, dict | list):
                self._refuse(path, "this must be text")
            # kubectl quotes `true` and `1.10`, but someone who edits a listing by hand may not.
            value = "" if value is None else self._document.spellings.get(path, str(value).lower())
        if value not in self._texts:
            if artifact := artifact_in(value):
                self._refuse(path, f"this has {artifact}, as text copied from a chat or a web page often does")
            if len(value) > _LONGEST_TEXT or not value.isprintable():
                self._refuse(path, "this text is too long for Kubernetes, or has a control character")
            self._texts[value] = value
        return self._texts[value]

    def _labels(self) -> dict[str, str]:
        texts, path = self._texts, ("metadata", "labels")
        return {
            texts[key]: texts[value] if type(value) is str and value in texts else self._text(value, *path, key)
            for key, value in self._map(*path).items()
        }

    def _taints(self, spec: Json) -> tuple[Taint, ...]:
        written = spec.get("taints") or []
        if not (isinstance(written, list) and all(isinstance(item, dict) for item in written)):
            self._refuse(("spec", "taints"), "this must be a list of taints, each with a key and an effect")
        taints = []
        for position, item in enumerate(written):
            path = ("spec", "taints", position)
            for key in item:
                self._text(key, *path)
            taint = Taint(*(self._text(item.get(part), *path, part) for part in Taint._fields))
            if not taint.key or taint.effect not in EFFECTS:
                self._refuse(path, f"a taint needs a key, and the effect {listed(EFFECTS, last='or')}")
            taints.append(taint)
        return tuple(dict.fromkeys([*taints, CORDONED] if spec.get("unschedulable") is True else taints))

    def _resources(self, part: str) -> Amounts:
        written = self._map("status", part)
        try:
            return self._amounts[(*written.items(),)]
        except (KeyError, TypeError):
            amounts: dict[str, int] = {}
        for name, quantity in written.items():
            try:
                amounts |= read_amounts({name: quantity})
            except ValueError as error:
                self._text(quantity, "status", part, name)
                self._refuse(("status", part, name), str(error))
            if not 0 <= amounts[name] < 2**63:
                self._refuse(("status", part, name), "this amount is negative or too large for a node")
        self._amounts[(*written.items(),)] = amounts
        return amounts
