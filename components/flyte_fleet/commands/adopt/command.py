"""The command line of `flyte-fleet import`."""

from __future__ import annotations

from contextlib import suppress
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flyte_fleet.commands.common import ERRORS_FOUND, Format, refusing_bad_input
from flyte_fleet.commands.output.streams import write_error, write_output
from flyte_fleet.commands.output.text import findings_text
from flyte_fleet.findings import FleetError, Where, fault, has_errors

if TYPE_CHECKING:
    from flyte_fleet.flyte.versions import FlyteVersion


def import_nodes(
    nodes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `kubectl get nodes -o json`. It may list NodePools too.")
    ] = None,
    manifests: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Karpenter's NodePools and node classes.")
    ] = None,
    values: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Flyte's Helm values, or a GitOps file with them.")
    ] = None,
    flyte_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help=("The chart's version. By default it is guessed and marked ASSUMED.")),
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="gke, gke-autopilot, eks or aks. By default it is read from the nodes.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the stack to this new file instead of standard output.")
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="NAME", help="Flyte's release, if a GitOps file has several.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="That release's namespace, if several have its name.")
    ] = None,
) -> None:
    """Write a stack file for a cluster's existing node pools.

    The pools are marked `existing`, so deploying the stack never changes them. Notes about what was guessed or left
    out go to standard error.

    Example:

    \b
      flyte-fleet import --nodes nodes.json --values values.yaml \\
        --flyte-version 1.16.8 --out stacks/Pulumi.prod.yaml
    """
    from flyte_fleet.commands.adopt.importer import import_stack
    from flyte_fleet.commands.adopt.report import stack_text
    from flyte_fleet.flyte.versions import LAST_CHARTS
    from flyte_fleet.live.gitops.reader import read_values
    from flyte_fleet.live.install import read_kind
    from flyte_fleet.live.listings import read_nodes_and_pools
    from flyte_fleet.spec.stack import project_root

    with refusing_bad_input(Format.text):
        if not (nodes or manifests):
            fix = "Save `kubectl get nodes -o json` in a file, and pass it with --nodes."
            raise FleetError([fault(Where("--nodes"), "there is nothing to import", fix)])
        known_kind = read_kind(kind)
        version = None if flyte_version is None else _chart_version(flyte_version)
        given = read_values(values or (), version or LAST_CHARTS[-1], release, namespace)
        root = project_root(out or Path("Pulumi.imported.yaml"))
        names = _as_named_in_stack(values or [], root, is_root_sure=out is not None)
        live_nodes, of_karpenter = read_nodes_and_pools(nodes, manifests or ())
        if out:
            # The stack is checked before it is written, and its paths start at this folder. `_write` reports a failure.
            with suppress(OSError):
                out.parent.mkdir(parents=True, exist_ok=True)
        imported = import_stack(live_nodes, given, names, root, version, known_kind, of_karpenter)
        _write(stack_text(imported), out)
    if imported.findings:
        write_error(findings_text(imported.findings))
    raise typer.Exit(ERRORS_FOUND if has_errors(imported.findings) else 0)


def _chart_version(text: str) -> FlyteVersion:
    from flyte_fleet.flyte.versions import DEPLOYABLE, FlyteVersion

    where = Where("--flyte-version")
    try:
        version = FlyteVersion.parse_installed(text)[0]
    except ValueError as error:
        raise FleetError([fault(where, str(error), "`helm list -A` shows the chart's version.")]) from None
    if not version.deployable:
        raise FleetError([fault(where, f"flyte-fleet cannot deploy chart {version}", f"Give {DEPLOYABLE}.")])
    return version


def _as_named_in_stack(paths: list[Path], root: Path, is_root_sure: bool) -> list[str]:
    """Return the paths for `flyte.values_files`, relative to the project if possible, or none if one is a pipe."""
    if not all(str(path) != "-" and path.is_file() and not str(path).startswith("/dev/") for path in paths):
        return []
    root = root.resolve()
    is_root_sure = is_root_sure or any(root.glob("Pulumi.y*ml"))
    whole = (path.resolve() for path in paths)
    # A stack in a folder below the working one reaches the files beside that folder with `..`.
    top = Path.cwd().resolve() if root.is_relative_to(Path.cwd().resolve()) else root
    return [
        Path(relpath(path, root) if is_root_sure and path.is_relative_to(top) else path).as_posix() for path in whole
    ]


def _write(text: str, out: Path | None) -> None:
    if out is None or str(out) == "-":
        write_output(text, "utf-8")
        return
    try:
        file = out.open("x", encoding="utf-8", errors="backslashreplace")
        try:
            with file:
                file.write(text)
        except BaseException:
            # A partly written stack is useless, and would block the next attempt.
            out.unlink()
            raise
    except OSError as error:
        fix = "Give --out a file that does not exist yet, in a folder that you can write to."
        raise FleetError([fault(Where(str(out)), f"cannot write there: {str(error.strerror).lower()}", fix)]) from None
