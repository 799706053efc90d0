"""Reads the user's own Helm values: `values_files`, `values` and `secret_values`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.files import display_name, parse_values, read_text
from flyte_fleet.documents.pasted import pasted_faults
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Finding
from flyte_fleet.flyte.values import layout_faults
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.model import FlyteSpec
from flyte_fleet.spec.validation import ErrorList


def read_user_values(flyte: FlyteSpec, root: Path, faults: ErrorList) -> tuple[tuple[Document, ...], Document]:
    """Return the plain values in the order in which they merge, and the secret values with each one masked."""
    layers: list[Document] = []
    for position, name in enumerate(flyte.values_files):
        with faults.collecting():
            path = root / name
            text = read_text(path, faults.source.where("flyte", "values_files", position))
            # An empty file is kept as a layer with no lines, so that the check can warn about it.
            shown = display_name(path)
            for layer in parse_values(text, shown, may_be_empty=True) or [Document({}, shown)]:
                layers.append(layer)
                faults.found += _misread(layer)
    layers.append(replace(faults.source.under("flyte", "values"), data=flyte.values))
    secrets = {} if isinstance(flyte.secret_values, Deferred) else mask_leaves(flyte.secret_values)
    masked = replace(faults.source.under("flyte", "secret_values"), data=secrets)
    if flyte.version:
        for layer in (*layers, masked):
            faults.found += layout_faults(layer, flyte.version)
    return tuple(layers), masked


def _misread(layer: Document) -> list[Finding]:
    """Return the mistakes that Helm would silently accept: characters from a paste, or else duplicate keys."""
    twice = ErrorList(layer)
    twice.add_duplicates()
    return pasted_faults(layer) or twice.found


def mask_leaves(value: Any) -> Any:
    """Return a copy with the same maps and lists, and MASK for every other value."""
    if isinstance(value, Mapping):
        return {key: mask_leaves(item) for key, item in value.items()}
    return [mask_leaves(item) for item in value] if isinstance(value, list) else MASK
