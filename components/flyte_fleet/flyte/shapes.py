"""The types that the API server demands of a pod's placement fields. Unlike Flyte's config, nothing is converted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from flyte_fleet.findings import KeyPath
from flyte_fleet.flyte.decoding import kind_of
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED

# A shape is a type, a list of one shape, or a map of shapes in which `str` stands for any key.
_RULES = [{"key": str, "operator": str, "values": [str]}]
_TERM = {"matchExpressions": _RULES, "matchFields": _RULES}
_RESOURCES = {"requests": {str: Quantity}, "limits": {str: Quantity}}
_CONTAINERS = [{"name": str, "resources": _RESOURCES}]
POD_SPEC = {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "overhead": {str: Quantity},
    "nodeSelector": {str: str},
    "tolerations": [{"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}],
    "affinity": {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [_TERM]}, PREFERRED: [{"weight": int, "preference": _TERM}]}
    },
}
POD_TEMPLATE = {"template": {"metadata": {"labels": {str: str}, "annotations": {str: str}}, "spec": POD_SPEC}}

_WANTED = {dict: "a map", list: "a list", str: "text (quote it)", int: "a whole number"}


def shape_problems(data: Any, shape: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each key of the wrong type, with what is wrong. A key may be null; an item of a list may not."""
    if data is None and not (path and isinstance(path[-1], int)) and shape is not Quantity:
        return
    wanted = shape if isinstance(shape, type) else type(shape)
    if shape is Quantity:
        try:
            Quantity.parse(data)
        except ValueError as error:
            yield path, f"is wrong: {error}"
    elif not isinstance(data, wanted) or isinstance(data, bool):
        yield path, f"must be {_WANTED[wanted]}, but is {kind_of(data)}"
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from shape_problems(item, shape[0], (*path, index))
    elif isinstance(data, dict):
        for key, item in data.items():
            if (inner := shape.get(key, shape.get(str))) is not None:
                yield from shape_problems(item, inner, (*path, key))
