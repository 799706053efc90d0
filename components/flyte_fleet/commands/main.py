"""The entry point. Each command imports its work when it runs, so that none pays for another's."""

from __future__ import annotations

import errno
import gc
import os
from typing import Annotated

import typer

from flyte_fleet.commands.adopt.command import import_nodes
from flyte_fleet.commands.check.command import check
from flyte_fleet.commands.diff.command import diff
from flyte_fleet.commands.doctor.command import doctor
from flyte_fleet.commands.explain.command import explain
from flyte_fleet.commands.output.streams import end_without_output, write_output
from flyte_fleet.commands.rehearse.command import rehearse
from flyte_fleet.commands.render.command import render
from flyte_fleet.commands.schema import schema

app = typer.Typer(name="flyte-fleet", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (check, render, explain, doctor, rehearse, diff, schema):
    app.command()(command)
app.command("import")(import_nodes)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        write_output(f"flyte-fleet {version('flyte-fleet')}\n")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """GPU node pools and the matching Flyte release from one stack file, with a proof of where each task runs.

    Exit status: 0 fine or warnings only, 1 errors found, 2 bad input.
    """


def main() -> None:
    # Looking for pydantic's plugins reads every installed package's metadata, and none of them should see a stack.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"
    # A run is short and makes few cycles, so frequent collections only cost time.
    gc.set_threshold(200_000)
    try:
        app()
    except OSError as error:
        # Typer writes the help and the completion script itself.
        if error.filename is not None or error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EBADF):
            raise
        end_without_output(error)
