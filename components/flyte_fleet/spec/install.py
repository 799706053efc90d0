"""Reading an install that was written by hand: its values, nodes and manifests, and a task to try on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.files import display_name, parse_map, parse_values, read_text
from flyte_fleet.documents.scalars import PULUMI
from flyte_fleet.findings import FleetError, Where, fault
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.installation import Installation
from flyte_fleet.platforms.kinds import PLATFORMS
from flyte_fleet.spec.listings import read_manifests, read_nodes
from flyte_fleet.spec.validation import read_section
from flyte_fleet.spec.workload import WorkloadSpec


def read_install(
    values: Sequence[Path], nodes: Path, flyte_version: str, manifests: Sequence[Path], kind: str | None
) -> Installation:
    try:
        version = FlyteVersion.parse(flyte_version)
    except ValueError as error:
        raise FleetError(
            [fault(Where("--flyte-version"), str(error), "`helm list` shows the chart's version.")]
        ) from None
    if kind not in (None, *PLATFORMS):
        raise FleetError([fault(Where("--kind"), "this is no kind of cluster", f"Give one of {', '.join(PLATFORMS)}.")])
    layers = tuple(layer for path in values for layer in parse_values(read_text(path), display_name(path)))
    return Installation(
        flyte_version=version,
        values=merge_values(*(layer.data for layer in layers)),
        manifests=tuple(manifest for path in manifests for manifest in read_manifests(path)),
        pools={node.name: (node,) for node in read_nodes(nodes)},
        kind=next((known for known in PLATFORMS if known == kind), None),
        value_sources=layers,
    )


def read_task(path: Path | None, flags: Mapping[str, object]) -> Task:
    """A task from a file with a workload's keys, under those given as flags."""
    document = parse_map(read_text(path), display_name(path), PULUMI) if path else Document({}, "the command line")
    given = {key: value for key, value in flags.items() if value is not None}
    return read_section(WorkloadSpec, replace(document, data=document.data | given)).task()
