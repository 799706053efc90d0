"""The options that describe an install written by hand."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

TaskOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A file with a workload's keys.")]
ValuesOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Flyte's Helm values. Several merge as in Helm."),
]
NodesOption = Annotated[Path | None, typer.Option(metavar="FILE", help="From `kubectl get nodes -o json`.")]
FlyteVersionOption = Annotated[str | None, typer.Option(metavar="VERSION", help="The chart's version, such as 1.16.8.")]
ManifestsOption = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="PodTemplates and DaemonSets.")]
KindOption = Annotated[
    str | None,
    typer.Option(help="gke, gke-autopilot, eks or aks. By default it is read from the nodes."),
]
ReleaseOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The Helm release, where the values refer to it."),
]
NamespaceOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Flyte's own, in which it looks for PodTemplates."),
]
