"""The arguments, the output and the exit statuses that all commands share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from flyte_fleet.commands.output.json_form import as_json
from flyte_fleet.commands.output.markdown import as_markdown
from flyte_fleet.commands.output.model import Findings, Report, plural
from flyte_fleet.commands.output.streams import BAD_INPUT, wants_colour, write_error, write_output
from flyte_fleet.commands.output.text import as_text, findings_text
from flyte_fleet.findings import FleetError, Where, fault, has_errors

if TYPE_CHECKING:
    from flyte_fleet.assessment import Assessment

ERRORS_FOUND = 1


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


def stack_names(incomplete: str) -> list[str]:
    """Return the stacks whose names start with the text, for shell completion."""
    from flyte_fleet.spec.stack import stacks_here

    try:
        return [name for name in stacks_here() if name.startswith(incomplete)]
    except (FleetError, OSError):
        return []


STACK_HELP = "A stack's name, or the path of its file."
StackArgument = Annotated[str, typer.Argument(metavar="STACK", help=STACK_HELP, autocompletion=stack_names)]
FormatOption = Annotated[Format, typer.Option("--format", help="The format of the report.")]


def assess_stack(stack: str) -> Assessment:
    """Load, plan and check the stack with this name or path."""
    from flyte_fleet.assessment import assess
    from flyte_fleet.spec.stack import load_stack, locate_stack

    return assess(load_stack(locate_stack(stack)))


def finish(report: Report, format: Format) -> NoReturn:
    """Print the report, and exit with the status that it calls for."""
    write_output(_formatted(report, format) + "\n")
    failed = has_errors(report.findings) if report.failed is None else report.failed
    raise typer.Exit(ERRORS_FOUND if failed else 0)


@contextmanager
def refusing_bad_input(format: Format) -> Iterator[None]:
    """Print any bad input to standard error and exit with 2. JSON and Markdown also go to standard output."""
    try:
        with _reporting_bad_paths():
            yield
    except FleetError as error:
        write_error(findings_text(error.findings, wants_colour(sys.stderr)))
        if format != Format.text:
            verdict = f"The command stopped on bad input: {plural(len(error.findings), 'error')}."
            write_output(_formatted(Report(verdict, [Findings()], error.findings), format) + "\n")
        raise typer.Exit(BAD_INPUT) from None


@contextmanager
def _reporting_bad_paths() -> Iterator[None]:
    """Report an unusable path as bad input, whichever step of the command runs into it."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # Before Python 3.13, `Path.resolve` wraps a loop of symbolic links in a RuntimeError.
        cause = error.__context__ if type(error) is RuntimeError else error
        if not isinstance(cause, OSError):
            raise
        if cause.filename is not None:
            message = f"cannot use this path: {str(cause.strerror).lower()}"
            raise FleetError([fault(Where(str(cause.filename)), message, "Correct the path.")]) from None
        if isinstance(cause, FileNotFoundError) and not _has_working_folder():
            fix = "Change to a folder that exists, and run the command again."
            raise FleetError([fault(Where(), "the working folder has been deleted", fix)]) from None
        raise


def _has_working_folder() -> bool:
    try:
        return bool(Path.cwd())
    except FileNotFoundError:
        return False


def _formatted(report: Report, format: Format) -> str:
    if format == Format.text:
        return as_text(report, wants_colour(sys.stdout))
    return as_json(report) if format == Format.json else as_markdown(report)
