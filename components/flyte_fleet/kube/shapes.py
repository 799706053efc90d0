"""The types that the API server requires of the fields that decide a pod's placement. Other fields are not checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.value_types import wrong_type
from flyte_fleet.findings import Finding, InvalidValue, KeyPath, fault
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED

# A shape is a type, a list with the shape of its items, or a map from keys to shapes. The key `str` matches any key.
Shape = Any

_REQUIREMENTS = [{"key": str, "operator": str, "values": [str]}]
_TERM = {"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}
_RESOURCES = {"requests": {str: Quantity}, "limits": {str: Quantity}}
_CONTAINERS = [{"name": str, "resources": _RESOURCES, "env": [{}]}]
POD_SPEC: Shape = {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "overhead": {str: Quantity},
    "nodeSelector": {str: str},
    "tolerations": [{"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}],
    "affinity": {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [_TERM]}, PREFERRED: [{"weight": int, "preference": _TERM}]}
    },
    "volumes": [{}],
}
ANY_OBJECT: Shape = {"metadata": {"name": str, "namespace": str, "labels": {str: str}, "annotations": {str: str}}}
POD: Shape = ANY_OBJECT | {"spec": POD_SPEC}
POD_TEMPLATE: Shape = ANY_OBJECT | {"template": POD}


def shape_problems(data: Any, shape: Shape, path: KeyPath = ()) -> Iterator[tuple[KeyPath, InvalidValue]]:
    """Yield the path and the error of each value of the wrong type. A key may be null, but a list's item may not."""
    if shape is Quantity:
        try:
            Quantity.parse_amount(data)
        except InvalidValue as error:
            yield path, InvalidValue(f"is invalid: {error.message}", error.fix)
        return
    if data is None and not (path and isinstance(path[-1], int)):
        return
    wanted = shape if isinstance(shape, type) else type(shape)
    if not isinstance(data, wanted) or isinstance(data, bool):
        yield path, wrong_type(wanted, data)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from shape_problems(item, shape[0], (*path, index))
    elif isinstance(data, dict):
        for key, item in data.items():
            if (inner := shape.get(key, shape.get(str))) is not None:
                yield from shape_problems(item, inner, (*path, key))


def shape_faults(document: Document, shape: Shape) -> list[Finding]:
    """Return each value of the wrong type as a finding at its line."""
    return [
        fault(document.where(*path), f"this {error.message}", error.fix)
        for path, error in shape_problems(document.data, shape)
    ]
