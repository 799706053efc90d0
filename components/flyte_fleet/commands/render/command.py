"""`flyte-fleet render`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from flyte_fleet.commands.common import Format, FormatOption, StackArgument, assess_stack, finish, refusing_bad_input
from flyte_fleet.commands.output.model import Findings, Report
from flyte_fleet.findings import FleetError, Where, fault, has_errors, listed, raise_faults


def render(
    stack: StackArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    format: FormatOption = Format.text,
) -> None:
    """Write a stack's Helm values, manifests and nodes to files.

    values.yaml has the Helm values that the fleet adds to yours, manifests.yaml its Kubernetes objects, and
    nodes.yaml one Node for each pool. Nothing is written if the check fails.

    Example:
        flyte-fleet render gcp-prod --out rendered
    """
    from flyte_fleet.commands.check.report import verdict
    from flyte_fleet.commands.render.own_output import may_overwrite
    from flyte_fleet.documents.dump import dump, dump_stream
    from flyte_fleet.plan.pools import stand_in
    from flyte_fleet.spec.fields import mask_deferred

    with refusing_bad_input(format):
        assessment = assess_stack(stack)
        plan = assessment.plan
        if has_errors(assessment.findings):
            finish(Report(f"{verdict(assessment)} Nothing was written.", [Findings()], assessment.findings), format)
        files = {
            out / "values.yaml": dump(mask_deferred(plan.release_overlay, names_supplied=True)),
            out / "manifests.yaml": dump_stream(mask_deferred(plan.deferred_manifests, names_supplied=True)),
            out / "nodes.yaml": dump_stream(stand_in(pool, plan.declaration).manifest() for pool in plan.pools),
        }
        inputs = {(plan.declaration.root / name).resolve() for name in plan.declaration.spec.flyte.values_files}
        for path in files:
            if path.resolve() in inputs:
                message = "this is one of the stack's values_files, and rendering would overwrite it"
                raise FleetError([fault(Where(str(path)), message, "Choose another folder for --out.")])
        raise_faults(
            fault(
                Where(str(path)),
                "this file was edited or was not written by `render`, and rendering would overwrite it",
                "Choose another folder for --out, or delete the file.",
            )
            for path, text in files.items()
            if not may_overwrite(path, text)
        )
        _write_all(out, files)
        names = list(map(str, files))
        finish(Report(f"Wrote {listed(names)}.", [Findings()], assessment.findings, {"files": names}), format)


def _write_all(folder: Path, files: Mapping[Path, str]) -> None:
    """Write each file under a temporary name first, so that a failed write replaces none of them."""
    drafts = {path: path.with_name(f".{path.name}.draft") for path in files}
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            if path.is_dir():
                raise IsADirectoryError(0, f"{path.name} is a folder")
            written.append(drafts[path])
            drafts[path].write_text(text, encoding="utf-8")
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        for draft in filter(Path.is_file, written):
            draft.unlink()
        message = f"cannot write there: {str(error.strerror).lower()}"
        raise FleetError([fault(Where(str(folder)), message, "Give --out a folder that you can write to.")]) from None
