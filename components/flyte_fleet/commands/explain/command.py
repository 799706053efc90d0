"""`flyte-fleet explain`."""

from __future__ import annotations

from typing import Annotated

import typer

from flyte_fleet.commands.common import (
    STACK_HELP,
    Format,
    FormatOption,
    assess_stack,
    finish,
    refusing_bad_input,
    stack_names,
)
from flyte_fleet.commands.install_options import (
    FlyteVersionOption,
    KindOption,
    ManifestsOption,
    NamespaceOption,
    NodesOption,
    ReleaseOption,
    TaskOption,
    ValuesOption,
)
from flyte_fleet.findings import FleetError, Where, fault


def _flag(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=help_text, show_default=False)
    return option


def explain(
    stack: Annotated[str | None, typer.Argument(metavar="[STACK]", help=STACK_HELP, autocompletion=stack_names)] = None,
    task: TaskOption = None,
    gpus: Annotated[int | None, _flag("GPUs that it asks for.")] = None,
    cpu: Annotated[str | None, _flag("Such as 4 or 500m.")] = None,
    memory: Annotated[str | None, _flag("Such as 16Gi.")] = None,
    ephemeral_storage: Annotated[str | None, _flag("Such as 50Gi.")] = None,
    accelerator: Annotated[str | None, _flag("Either SDK's name, such as L4.")] = None,
    partition: Annotated[str | None, _flag("A MIG profile, or unpartitioned.")] = None,
    interruptible: Annotated[bool | None, _flag("As the task runs.")] = None,
    pod_template_name: Annotated[str | None, _flag("A PodTemplate, such as a pool's name.")] = None,
    values: ValuesOption = None,
    nodes: NodesOption = None,
    flyte_version: FlyteVersionOption = None,
    manifests: ManifestsOption = None,
    kind: KindOption = None,
    release: ReleaseOption = None,
    namespace: NamespaceOption = None,
    format: FormatOption = Format.text,
) -> None:
    """Show one task's pod, the pools that take it, and why each other pool does not."""
    from flyte_fleet.commands.explain.report import explain_install, explain_stack
    from flyte_fleet.live.install import read_install, read_task

    flags = {
        "gpus": gpus,
        "cpu": cpu,
        "memory": memory,
        "ephemeral_storage": ephemeral_storage,
        "accelerator": accelerator,
        "partition": partition,
        "interruptible": interruptible,
        "pod_template_name": pod_template_name,
    }
    with refusing_bad_input(format):
        if stack and not (values or nodes or flyte_version or manifests or kind or release or namespace):
            report = explain_stack(assess_stack(stack), read_task(task, flags))
        elif not stack and values and nodes and flyte_version:
            install = read_install(values, nodes, flyte_version, manifests or (), kind, release, namespace)
            report = explain_install(install, read_task(task, flags))
        else:
            fix = "Give either STACK alone, or all of --values, --nodes and --flyte-version."
            raise FleetError([fault(Where(), "explain needs one install to look at", fix)])
    finish(report, format)
